"""Holding one call at each of its awaits in turn, while another runs from start to end. A call that
works in a thread is also held there, before each use of its storage.

Chance seldom puts a whole write between two halves of a read.
"""

import threading
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import count, product
from typing import Any

import anyio

from conformance.core.scenario import Scenario, Step, step
from conformance.injection import storage_calls
from conformance.injection.awaits import stepped
from conformance.running.client import Abandoned
from conformance.running.setup import Setup
from conformance.sandbox.guest import Guest
from conformance.search.searching import Search, Searcher
from conformance.stores import commands, overlaps, sequences
from conformance.stores.fault import Fault
from conformance.stores.history import MAIN, SECOND, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import reads, telling, writes
from conformance.stores.spec import Call, Spec
from conformance.stores.sweeps import LOOK, lead_in, sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

_MOST_USES = 12  # of the storage, in one call
_LONGEST_HOLD = 0.05  # seconds: the other call may be waiting for a lock that the held one has

type _Calls = list[tuple[str, Call]]  # with their handles: the one to hold, then the other


class Overtake(Fault):
    name = "overtake"
    rule = "concurrent-calls-serialize"

    def run(self, step: Step, client: StoreClient) -> None:
        """The first inner step is held at await `at`, or `in_thread` at that use of its storage.
        `across` gives the other its own handle."""
        plans = client.plan(step.inner, racing=True)
        if len(plans) != 2 or not all(plans):
            raise Abandoned
        racers = [(plans[0][-1], MAIN), (plans[1][-1], SECOND if "across" in step.args else MAIN)]
        for plan, (_, handle) in zip(plans, racers, strict=True):
            client.open(handle)
            client.send(plan[:-1], handle)
        client.in_progress = "overlapping calls"
        calls, at = [(handle, planned.call) for planned, handle in racers], step.args.get("at", 1)
        hold, place = _hold_a_thread if step.args.get("in_thread") else _hold_a_task, None
        try:
            place = client.sandbox.run(hold, client.spec, calls, at)
            client.faults_landed += bool(place)
        finally:
            struck = replace(overlaps.struck_by(self, step), detail=place)
            overlaps.record(client, racers, client.sandbox.news, struck)

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        point = "storage call" if struck.step.args.get("in_thread") else "await"
        counted = f"{point} {struck.step.args.get('at', 1)}"
        return f"held at {struck.detail or counted}"

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        pair, points = (calls.any, calls.write), range(1, 7)
        holds = step_of(self.name, *pair, at=points)
        if setup.shares:
            across = partial(step_of, self.name, *pair, at=points, across=[SECOND])
            holds |= across() | across(in_thread=[True])
        return holds

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        return overlaps.simpler(step, setup)

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        if setup.spec and setup.spec.rivals and not setup.spec.is_sync:
            yield sweep("overtaking, rivals", self.rule, _sweep_rivals)
        if not setup.budget.thorough:
            return
        yield replace(sweep("overtaking", self.rule, _sweep), share=0.2)
        yield replace(sweep("overtaking, two writes", self.rule, _sweep_writes), share=0.2)
        if setup.shares:
            across = partial(_sweep, across=SECOND)
            yield replace(sweep("overtaking, two handles", "handles-agree", across, 2), share=0.2)
            threads = sweep("overtaking, two threads", "handles-agree", _sweep_threads, 2)
            yield replace(threads, share=0.4)


async def _hold_a_task(guest: Guest, spec: Spec[Any], calls: _Calls, at: int) -> str | None:
    """Where the first call was held, if it had that many awaits."""
    go = anyio.Event()

    async def held() -> Any:
        return await stepped(commands.call(guest, spec, *calls[0]), lambda *_: None, on_wake)

    def on_wake(suspension: int, thrown: BaseException | None) -> Awaitable[None] | None:
        return let_pass() if suspension == at else None

    async def let_pass() -> None:
        go.set()
        with anyio.move_on_after(_LONGEST_HOLD, shield=True):
            await overtaker.finished.wait()

    async def pass_when_told() -> None:
        await go.wait()
        await overlaps.call_timed(guest, 1, commands.call(guest, spec, *calls[1]))

    # Spawned now, or it would inherit the held call's context variables.
    overtaker = guest.spawn(pass_when_told)
    await overlaps.call_timed(guest, 0, held())
    was_held = go.is_set()
    go.set()
    await overtaker.result()
    return f"await {at}" if was_held else None


async def _hold_a_thread(guest: Guest, spec: Spec[Any], calls: _Calls, at: int) -> str | None:
    """Where the first call was held, if its threads used the storage that often."""
    go, passed = threading.Event(), threading.Event()
    uses, held_at = count(1), None

    def let_pass(place: str) -> None:
        nonlocal held_at
        if not go.is_set() and next(uses) == at:
            held_at = place
            go.set()
            passed.wait(_LONGEST_HOLD)

    async def pass_when_told() -> None:
        # With a limiter of its own, so that it takes no thread that the held call needs.
        await anyio.to_thread.run_sync(go.wait, limiter=anyio.CapacityLimiter(1))
        await overlaps.call_timed(guest, 1, commands.call(guest, spec, *calls[1]))
        passed.set()

    overtaker = guest.spawn(pass_when_told)
    with storage_calls.watched(let_pass):
        await overlaps.call_timed(guest, 0, commands.call(guest, spec, *calls[0]))
    go.set()
    await overtaker.result()
    return held_at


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


def _sweep(searcher: Searcher, across: str | None = None) -> None:
    _hold_everywhere(searcher, _pairs(searcher.setup.spec), {"across": across} if across else {})


def _sweep_writes(searcher: Searcher) -> None:
    """The pairs in which a write meets itself come first, as two parallel tasks make those."""
    pairs = sorted(
        overlaps.contests(searcher.setup.spec), key=lambda pair: pair[0].op != pair[1].op
    )
    _hold_everywhere(searcher, pairs, {})


def _sweep_rivals(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    for *before, one, other in spec.rivals:
        holds = (step("overtake", one, other, at=at) for at in (1, 2))
        searcher.play_while_landing([*spec.warm_up, *before, hold, LOOK] for hold in holds)


def _sweep_threads(searcher: Searcher) -> None:
    """Each write against itself first, since most check something and then act on it. Only one
    that can be held at all then meets the other writes."""
    spec: Spec[Any] = searcher.setup.spec
    changes = [telling(spec, op) for op in writes(spec)]
    twice = [[spec.warm_up[0], spec.contenders[0]], *([each, each] for each in changes[1:])]
    contests = [[*spec.warm_up, *each] for each in spec.rivals or twice]
    contests += [[*tour, tour[-1]] for tour in sequences.one_for_each_change(searcher)]
    holdable = [contest for contest in contests if _hold_threads(searcher, contest)]
    for (*before, held, _), other in product(holdable, changes):
        if other.op != held.op:
            _hold_threads(searcher, [*before, held, other])


def _hold_threads(searcher: Searcher, contest: Scenario) -> int:
    """The last two steps overlap. To hold one before its first use would only swap them."""
    *before, held, other = contest
    holds = (
        step("overtake", held, other, at=at, in_thread=True, across=SECOND)
        for at in range(2, _MOST_USES + 1)
    )
    return searcher.play_while_landing(([*before, each, LOOK] for each in holds), alone=True)


def _hold_everywhere(
    searcher: Searcher, pairs: Iterable[tuple[Step, Step]], handles: Mapping[str, str]
) -> None:
    spec: Spec[Any] = searcher.setup.spec
    awaits = range(1, searcher.budget.points + 1)
    for pair in pairs:
        holds = (step("overtake", *pair, at=at, **handles) for at in awaits)
        first, each = lead_in(spec.warm_up, (spec.op(call.op) for call in pair))
        searcher.play_while_landing(([*each, hold, LOOK] for hold in holds), first=first)
