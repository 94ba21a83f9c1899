"""A full disk: a real write is cut short at a chosen byte, and the next one fails."""

from collections.abc import Iterator
from typing import Any

lazy from hypothesis import strategies as st

from conformance.core.scenario import Scenario, Step, step
from conformance.injection import disk
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores import commands
from conformance.stores.fault import Fault
from conformance.stores.history import MAIN, Called, Opened, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.spec import Spec
from conformance.stores.states import UNKNOWN
from conformance.stores.sweeps import REOPEN, aftermaths, crash_targets, sweep
from conformance.stores.wear import repeat_on_one_handle
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls


class FullDisk(Fault):
    name = "full_disk"
    rule = "survives-full-disk"
    mark = "failure"
    fails_calls = True
    rehearsal = "list_cuts"

    def run(self, step: Step, client: StoreClient) -> None:
        """Let `room` more bytes into the `file`-th file, in order of name, or into a new one."""
        planned, sandbox = client.lead_up_to(step.inner[0]), client.sandbox
        sizes = [*disk.sizes(client.path).values(), 0]
        size = sizes[min(step.args.get("file", 0), len(sizes) - 1)]
        sandbox.run(disk.limit_files, size + step.args.get("room", 0))
        outcome: Any = UNKNOWN
        error = None
        try:
            error = None if MAIN in client.open_handles else client.try_to_open(MAIN)
            if not error:
                client.in_progress = planned.call.op
                sandbox.run(commands.call_each, client.spec, MAIN, [planned.call])
                (outcome,) = sandbox.news
        finally:
            if sandbox.running:
                sandbox.run(disk.limit_files, None)
            struck = Struck(self, step)
            client.record(
                Opened(MAIN, error, struck) if error else Called(planned, outcome, struck=struck)
            )

    def rehearse(self, step: Step, client: StoreClient) -> list[tuple[int, int]]:
        """Each point is a file and its room. The files take turns, likeliest cuts first."""
        planned = client.lead_up_to(step.inner[0])
        before = disk.sizes(client.path)
        client.send([planned])
        series = []
        for name, size in disk.sizes(client.path).items():
            if size > before.get(name, 0):
                file = [*before, name].index(name)
                added = (client.path / name).read_bytes()[before.get(name, 0) :]
                series.append([(file, room) for room in disk.telling_cuts(added) if room >= 0])
        # A file that is rewritten or overwritten fails at small offsets, whatever its size.
        series.append([(len(before), room) for room in (0, 20)])
        turns = range(max(map(len, series)))
        return list(dict.fromkeys(s[turn] for turn in turns for s in series if turn < len(s)))

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        room = struck.step.args.get("room", 0)
        return f"the disk is full after {room} more byte{'s' * (room != 1)}"

    def unavailable(self, setup: Setup) -> str | None:
        return setup.why_no_restart or setup.why_no_files or setup.why_no_kill

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return step_of(self.name, calls.write, file=range(4), room=st.integers(0, 200))

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        yield [Step("unheard", inner=step.inner)]

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("full disk", self.rule, _sweep)
        yield sweep("repeated full disks", self.rule, _again_and_again, wave=2)


def _sweep(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    targets, tally = list(crash_targets(spec, "scripts")), searcher.outcome.tally
    for before, target in targets:
        points = searcher.play(*before, step("list_cuts", target)).points
        tally.points_found[FullDisk.rule] += len(points)
        for file, room in points[: max(searcher.budget.points // len(targets), 3)]:
            fault = step("full_disk", target, file=file, room=room)
            write_first, read_first = aftermaths(spec, target)
            searcher.play(*before, fault, *write_first)
            searcher.play(*before, fault, REOPEN, *(read_first if room % 2 else write_first))
            tally.points_tried[FullDisk.rule] += 1


def _again_and_again(searcher: Searcher) -> None:
    fault = step("full_disk", searcher.setup.spec.warm_up[0], file=99)
    repeat_on_one_handle(searcher, [fault], searcher.budget.wear // 2)
