"""Calls that start together: in tasks, through two handles, or in two processes.

Threads are slowed at random lines, which widens a race a hundredfold. Or they go in lockstep,
so that both check before either acts.
"""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

import anyio
import anyio.lowlevel

from conformance.core.scenario import Scenario, Step, step
from conformance.injection import lines
from conformance.running.setup import Setup
from conformance.sandbox.guest import Guest
from conformance.search.searching import Search, Searcher
from conformance.stores import commands, overlaps, sharing
from conformance.stores.fault import Fault
from conformance.stores.history import MAIN, SECOND
from conformance.stores.plans import reads, telling, writes
from conformance.stores.spec import Call, Spec
from conformance.stores.sweeps import LOOK, restart, sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls


class Race(Fault):
    name = "together"
    rule = "concurrent-calls-serialize"

    def run(self, step: Step, client: StoreClient) -> None:
        """Every other call goes through the handle named by `across`, if there is one.

        Without a `schedule` they go in lockstep, so shrinking tends to the race that replays best.
        """
        across, struck = step.args.get("across"), overlaps.struck_by(self, step)
        plans = [plan for plan in client.plan(step.inner, racing=True) if plan]
        if not plans:
            return
        client.open()
        if across:
            sharing.open_another(client, across, struck)
        handles = [across if across and lane % 2 else MAIN for lane in range(len(plans))]
        if across:
            client.record(struck)  # the calls that lead up to the race may use that handle too
        for plan, handle in zip(plans, handles, strict=True):
            client.send(plan[:-1], handle)
        racers = [(plan[-1], handle) for plan, handle in zip(plans, handles, strict=True)]
        sandboxes = list(dict.fromkeys(map(client.sandbox_of, handles)))
        board = None if "schedule" in step.args else client.new_path(cleaned=False)
        start = time.monotonic() + 0.002 * (len(sandboxes) - 1)
        for sandbox in sandboxes:
            own = {
                n: (h, p.call) for n, (p, h) in enumerate(racers) if client.sandbox_of(h) is sandbox
            }
            seed, line = step.args.get("schedule", 0), step.args.get("line")
            sandbox.send(_race, client.spec, own, seed, start, board, line)
        client.in_progress = "overlapping calls"
        try:
            for sandbox in sandboxes:
                sandbox.wait()
        finally:
            overlaps.record(client, racers, chain(*(each.news for each in sandboxes)), struck)

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        pair, schedule = (calls.write, calls.any), range(28)
        races = step_of(self.name, *pair) | step_of(self.name, *pair, schedule=schedule)
        if handles := sharing.other_handles(setup):
            races |= step_of(self.name, *pair, schedule=schedule, across=handles)
        return races

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        yield from overlaps.simpler(step, setup)
        # Holding one call at an await fails every time, where a free race fails by chance.
        handles = {"across": SECOND} if "across" in step.args else {}
        if len(step.inner) == 2 and (setup.shares or not handles):
            for at, pair in product((1, 2, 3), (step.inner, step.inner[::-1])):
                yield [Step("overtake", {"at": at, **handles}, pair)]
            for at in range(2, 6) if setup.durable else ():
                yield [Step("overtake", {"at": at, "in_thread": True, **handles}, step.inner)]

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("races", f"{self.rule} contiguous-seq no-hang", _sweep)
        if setup.shares:
            yield sweep("races, two handles", "handles-agree", partial(_sweep, across=SECOND))
            elsewhere = partial(sharing.in_another_process, explore=_sweep)
            yield sweep("races, two processes", "handles-agree", elsewhere, wave=2)


async def _race(
    guest: Guest,
    spec: Spec[Any],
    calls: dict[int, tuple[str, Call]],
    seed: int,
    start: float,
    board: Path | None,
    line: int | None,
) -> None:
    async def run(lane: int) -> None:
        for _ in range(seed // 3 * lane % 7):
            await anyio.lowlevel.checkpoint()
        await overlaps.call_timed(guest, lane, commands.call(guest, spec, *calls[lane]))

    time.sleep(max(start - time.monotonic(), 0))
    if line:
        lines.pause(line)
    elif board:
        lines.lockstep(board)
    else:
        # Holding up the loop shifts it only against another process, or a server.
        lines.jitter(seed + min(calls) * 3, loop_too=guest.subject.durability != "none")
    try:
        for job in [guest.spawn(lambda lane=lane: run(lane)) for lane in calls]:  # type: ignore[misc]
            await job.result()
    finally:
        lines.watch(None)


def _contests(spec: Spec[Any]) -> Iterator[tuple[Scenario, Sequence[Step]]]:
    """What comes first, and the calls that then overlap. The likeliest to find a fault lead."""
    write = spec.warm_up[0]
    for rival in spec.contenders:
        yield spec.warm_up, (write, rival)
        yield (), (write, rival)
    yield spec.warm_up, (write, *[spec.contenders[0]] * 3)
    yield (), (write, write.but(key="b"))
    yield [*spec.warm_up, write.but(key="b")], (write, write.but(key="b"))
    yield from ((spec.warm_up, pair) for pair in overlaps.contests(spec))
    for read, op in product(reads(spec), writes(spec)):
        long = {"value": "past-8k"} if op.takes_value else {}
        yield spec.warm_up, (telling(spec, op).but(**long), step(read.name))


def _sweep(searcher: Searcher, across: str | None = None) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write, handles = spec.warm_up[0], {"across": across} if across else {}
    for start in (spec.warm_up, ()):
        searcher.play(*start, step("together", write, spec.contenders[0], **handles), write)
    pairs = searcher.sample(overlaps.contests(spec), searcher.budget.sweep // (20 if across else 4))
    rivals = [*spec.rivals]
    in_lockstep: list[Scenario] = [*pairs, *rivals * (searcher.budget.races // 2)]
    warm: list[Scenario] = [
        [*spec.warm_up, *before, step("together", one, other, **handles), LOOK]
        for *before, one, other in in_lockstep
    ]
    # A sync call has no await at which to be overtaken, so it is held at a line.
    pauses = spec.is_sync and searcher.budget.thorough and across in (None, SECOND)
    ways = [{}, *({"line": line} for line in range(2, 60 * pauses, 3))]
    for (*lead, one, other), way in product(rivals, ways):  # alone: a row would use up the room
        searcher.play(*spec.warm_up, *lead, step("together", one, other, **handles, **way), LOOK)
    fresh: list[Scenario] = []
    contests = list(_contests(spec))
    for turn in range(searcher.budget.races):
        chosen = contests[:3]
        if turn < searcher.budget.races // 3:
            chosen += searcher.sample(contests[3:], None if turn == 0 and not across else 10)
        for before, calls in chosen:
            schedule = searcher.random.randrange(turn * 3 + 1)
            race = step("together", *calls, schedule=schedule, **handles)
            (warm if before else fresh).append([*before, race, write, LOOK])
    reopen = restart(searcher)[1:]
    searcher.play_in_rows(warm, last=reopen)
    for turn, scenario in enumerate(fresh):
        searcher.play(*scenario, *reopen[: turn % 2])
