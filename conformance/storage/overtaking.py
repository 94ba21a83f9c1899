"""Holding one call at each of its awaits in turn, while another runs from start to end.

Chance seldom puts a whole write between two halves of a read.
"""

from collections.abc import Awaitable, Iterator
from typing import Any

import anyio

from conformance.engine.exploring import Explorer
from conformance.engine.player import Abandoned
from conformance.engine.scenario import Step, step
from conformance.engine.site import Site
from conformance.faults.awaits import stepped
from conformance.storage import client, races
from conformance.storage.ledger import MAIN, SECOND, Ledger
from conformance.storage.spec import Call, Spec
from conformance.storage.sweeps import LOOK, lead_in, reads, telling, writes

_LONGEST_HOLD = 0.05  # seconds: the other call may be waiting for a lock that the held one has


def overtake(ledger: Ledger, step: Step) -> None:
    """The first inner step is held at await `at`. With `across`, the other has its own handle."""
    plans = ledger.plan(step.inner, racing=True)
    if len(plans) != 2 or not all(plans):
        raise Abandoned
    across, at = step.args.get("across"), step.args.get("at", 1)
    racers = [(plans[0][-1], MAIN), (plans[1][-1], SECOND if across else MAIN)]
    for plan, (_, handle) in zip(plans, racers, strict=True):
        ledger.open(handle)
        ledger.send(plan[:-1], handle)
    ledger.suspect("handles-agree" if across else "concurrent-calls-serialize")
    ledger.in_progress = "overlapping calls"
    try:
        calls = [(handle, planned.call) for planned, handle in racers]
        ledger.faults_landed += ledger.stage.run(_overtake, ledger.spec, calls, at)
    finally:
        races.narrate(ledger, racers, ledger.stage.news)
        ledger.lines[-2] += f"  # held at await {at}"
    races.judge(ledger, racers, ledger.stage.news, busy_is_fine=bool(across))


async def _overtake(site: Site, spec: Spec[Any], calls: list[tuple[str, Call]], at: int) -> bool:
    """Whether the first call had that many awaits."""
    go = anyio.Event()

    async def held() -> Any:
        return await stepped(client.call(site, spec, *calls[0]), lambda *_: None, on_wake)

    def on_wake(suspension: int, thrown: BaseException | None) -> Awaitable[None] | None:
        return let_pass() if suspension == at else None

    async def let_pass() -> None:
        go.set()
        with anyio.move_on_after(_LONGEST_HOLD, shield=True):
            await overtaker.finished.wait()

    async def pass_when_told() -> None:
        await go.wait()
        await races.run_lap(site, 1, client.call(site, spec, *calls[1]))

    # Spawned now, or it would inherit the held call's context variables.
    overtaker = site.spawn(pass_when_told)
    await races.run_lap(site, 0, held())
    was_held = go.is_set()
    go.set()
    await overtaker.result()
    return was_held


def _pairs(spec: Spec[Any]) -> Iterator[tuple[Step, Step]]:
    """The call to hold, and the one that overtakes it. The likeliest to find a fault lead."""
    write = spec.warm_up[0]
    read, *other_reads = (step(op.name) for op in reads(spec))
    changes = [telling(spec, op) for op in writes(spec)]
    yield from ((read, change) for change in changes)
    yield from ((write, rival) for rival in spec.contenders)
    yield from ((change, read) for change in changes)
    yield from ((other, write) for other in other_reads)
    yield from ((change, write) for change in changes[1:])


def sweep(explorer: Explorer, across: str | None = None) -> None:
    spec: Spec[Any] = explorer.setup.spec
    handles = {"across": across} if across else {}
    awaits = range(1, explorer.budget.points + 1)
    for pair in _pairs(spec):
        holds = (step("overtake", *pair, at=at, **handles) for at in awaits)
        first, each = lead_in(spec.warm_up, (spec.op(call.op) for call in pair))
        explorer.play_while_landing(([*each, hold, LOOK] for hold in holds), first=first)
