"""A real SIGKILL in a seam: whatever the process remembered is gone, and nothing unwinds."""

from collections.abc import Iterator
from dataclasses import replace

from conformance.core.scenario import Scenario, Step, step
from conformance.injection import kill
from conformance.running.setup import Setup
from conformance.runtimes.fault import POINTS, SEAMS, Fault
from conformance.runtimes.history import Fact
from conformance.runtimes.recorder import Caller
from conformance.runtimes.sweeps import RESUME, TOOL, search, some, sweep
from conformance.search.searching import Search, Searcher
lazy from conformance.search.machine import Steps, step_of


class Kill(Fault):
    name, mark, kills = "kill", "crash", True

    def strike(self, caller: Caller, fact: Fact, *, after: bool) -> None:
        if caller.order.aims_at(fact.seam, fact.nth, after=after):
            caller.mark(self.name)
            caller.recorder.guest.report(fact)  # as it stands, since it will never end
            kill.die(caller.recorder.guest)

    def strategy(self, setup: Setup, calls: Steps) -> Steps:
        steps = step_of(self.name, calls, seam=(*SEAMS, "emit"), **POINTS)
        return steps if "survives-kill" in setup.rules else super().strategy(setup, calls)

    def sweeps(self, setup: Setup, backend: str) -> Iterator[Search]:
        if setup.kind in ("runtime", "store"):
            yield search(setup, "kills", "survives-kill", _kills, wave=2)

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        if "resume-completes" in setup.rules:
            yield [replace(step, op="crash")]


def _kills(searcher: Searcher) -> None:
    for replay, after in some(searcher, (("never", True), ("safe", False))):
        sweep(searcher, step("kill", TOOL.but(replay=replay), after=after), [], [RESUME])
