"""A real SIGKILL in the middle of a write, or of opening the subject, or straight after a write."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

from conformance.core.scenario import Scenario, Step, step
from conformance.injection import kill, lines
from conformance.running.setup import Setup
from conformance.sandbox.guest import Guest
from conformance.sandbox.sandbox import Died
from conformance.search.searching import Search, Searcher
from conformance.stores import commands, leases, sequences
from conformance.stores.fault import Fault
from conformance.stores.history import MAIN, Called, Opened, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.spec import Call, Spec
from conformance.stores.states import UNKNOWN
from conformance.stores.sweeps import LOOK, REOPEN, aftermaths, crash_targets, sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

_OTHER_POINTS = 30


class Kill(Fault):
    name = "kill"
    rule = "survives-kill"
    mark = "crash"
    rehearsal = "list_lines"

    def run(self, step: Step, client: StoreClient) -> None:
        """It comes at the line that `point` names, or once the files have changed `changes` times.
        With neither, or if that is never reached, it comes straight after the answer."""
        planned, sandbox = client.lead_up_to(step.inner[0]), client.sandbox
        sandbox.expect_death()
        try:
            if point := step.args.get("point"):
                sandbox.run(kill.arm, point)
            elif changes := step.args.get("changes"):
                sandbox.run(kill.arm_after_change, client.path, changes)
            client.open()
            client.in_progress = planned.call.op
            sandbox.run(_call_and_die, client.spec, planned.call)
        except Died as death:
            if "SIGKILL" not in str(death):
                raise
        places = [each for each in sandbox.news if isinstance(each, kill.Killed)]
        answers = [each for each in sandbox.news if not isinstance(each, kill.Killed)]
        client.faults_landed += bool(places)
        struck, was_open = Struck(self, step, next(iter(places), None)), MAIN in client.open_handles
        client.open_handles.clear()
        if answers:
            client.record(Called(planned, answers[0]))
            client.record(replace(struck, detail=None))
        elif was_open:
            client.record(Called(planned, UNKNOWN, struck=struck))
        else:
            client.record(Opened(MAIN, None, struck))
        if not client.setup.keeps_files:
            time.sleep(0.03)  # a server may still be carrying out what the dead client sent
            client.allow_a_wait(leases.LONGEST, leases.Outwaited())

    def rehearse(self, step: Step, client: StoreClient) -> list[kill.Visit]:
        planned, sandbox = client.lead_up_to(step.inner[0]), client.sandbox
        sandbox.patience *= 10  # looking at the files after each line is slow
        try:
            sandbox.run(kill.start_listing, client.path)
            client.send([planned])
        finally:
            sandbox.patience /= 10
            visits = sandbox.run(kill.stop_listing) if sandbox.running else []
        return visits

    def at_other_points(self, step: Step, rehearse: Callable[[], list[Any]]) -> Iterator[Step]:
        for point in kill.choose(rehearse(), _OTHER_POINTS) if "point" in step.args else ():
            yield step.but(point=list(point))

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        return (
            f"SIGKILL at {struck.detail.where}"
            if struck.detail
            else "SIGKILL  # straight afterwards"
        )

    def unavailable(self, setup: Setup) -> str | None:
        return setup.why_no_kill

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return step_of(self.name, calls.write, changes=range(5))

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        yield [Step("unheard", inner=step.inner)]
        if "survives-reopen" in setup.rules:
            yield [*step.inner, REOPEN]

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield replace(sweep("kills", self.rule, _sweep), long=True)
        if setup.spec.is_learnt and setup.keeps_files:
            yield sweep("kills in rarer cases", self.rule, _sweep_tours, wave=2)


async def _call_and_die(guest: Guest, spec: Spec[Any], call: Call) -> None:
    await commands.call_each(guest, spec, MAIN, [call])
    lines.halt_other_threads()  # or one could finish a write while the answer is sent
    kill.die(guest)


def _sweep(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write, long_write = spec.warm_up[0], spec.warm_up[0].but(value="past-8k")
    targets = [*crash_targets(spec), (spec.warm_up, long_write)]
    most = searcher.budget.points * 3 // (len(targets) + 1) + 1
    for before, target in targets[:-1]:
        searcher.play(*before, step("kill", target), LOOK)
    for before, target in targets:
        kills = _kill_at_lines(searcher, before, target, most, aftermaths(spec, target))
    # Then during recovery: after a clean kill, and after one that left the long write half done.
    for first in [step("kill", write), *kills[:1]]:
        _kill_at_lines(
            searcher, [*spec.warm_up, first], write, most // 2, aftermaths(spec, write)[1:]
        )


def _sweep_tours(searcher: Searcher) -> None:
    """A write may commit twice only in some case, such as when it has something to replace."""
    for *before, target in sequences.one_for_each_change(searcher):
        _kill_at_lines(searcher, before, target, 3, [[LOOK]])


def _kill_at_lines(
    searcher: Searcher, before: Scenario, target: Step, most: int, endings: Sequence[Scenario]
) -> list[Step]:
    visits = searcher.play(*before, step("list_lines", target)).points
    kills = [step("kill", target, point=list(point)) for point in kill.choose(visits, most)]
    searcher.outcome.tally.points_found[Kill.rule] += len(visits)
    for each, ending in zip(kills, cycle(endings)):
        searcher.play(*before, each, *ending)
        searcher.outcome.tally.points_tried[Kill.rule] += 1
    return kills
