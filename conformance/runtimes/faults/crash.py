"""A simulated crash: every call unwinds, and nothing that the runtime then does has effect."""

from collections.abc import Iterator
from itertools import product

from conformance.core.scenario import step
from conformance.running.setup import Setup
from conformance.runtimes.fault import POINTS, SEAMS, Fault
from conformance.runtimes.history import Fact
from conformance.runtimes.recorder import Caller, Crashed
from conformance.runtimes.sweeps import (
    RESUME,
    RESUMING,
    TOOL,
    cheap,
    is_costly,
    play,
    search,
    some,
    sweep,
)
from conformance.search.searching import Search, Searcher
lazy from conformance.search.machine import Steps, step_of


class Crash(Fault):
    name = mark = "crash"

    def strike(self, caller: Caller, fact: Fact, *, after: bool) -> None:
        if caller.order.aims_at(fact.seam, fact.nth, after=after):
            caller.mark(self.name)
            caller.recorder.dead = True
            for each in caller.recorder.callers.values():
                each.stop()
            raise Crashed

    def strategy(self, setup: Setup, calls: Steps) -> Steps:
        return step_of(self.name, calls, seam=(*SEAMS, "emit"), **POINTS)

    def sweeps(self, setup: Setup, backend: str) -> Iterator[Search]:
        if not is_costly(setup):
            yield search(setup, "crashes", RESUMING, _crashes)
        if setup.kind == "runtime":
            yield search(setup, "second crashes", RESUMING, _second_crashes)


def _crashes(searcher: Searcher) -> None:
    runs = [TOOL, TOOL.but(replay="safe"), step("run", script=["garbled", "rejected"], max_steps=2)]
    falsy = ["env_fault", "blank", "silent", "blank-answer"]
    runs += [step("run", script=falsy, replay="safe", max_steps=len(falsy))]  # with none to spare
    runs += [step("run", script=["awkward", "same", "same"])]
    play(searcher, step("crash", TOOL, seam="emit"), RESUME)
    play(searcher, step("crash", TOOL.but(sink=False), seam="execute"), RESUME)
    for turn in some(searcher, ("garbled", "rejected", "env_fault", "blank")):
        late = step("run", script=[turn, "tool", "tool"])
        play(searcher, step("crash", late, seam="execute", nth=2), RESUME)
    for run, after in product(some(searcher, runs), cheap(searcher, (True, False))):
        sweep(searcher, step("crash", run, after=after), [], [RESUME, RESUME])


def _second_crashes(searcher: Searcher) -> None:
    for replay in ("never", "safe"):
        first = step("crash", TOOL.but(replay=replay))
        places = [first.but(seam=seam) for seam in ("model", "execute", "emit")]
        places += [first.but(nth=nth) for nth in (2, 4, 9)]
        for crash in some(searcher, places):
            sweep(searcher, step("crash", RESUME, after=True), [crash], [RESUME])
