"""A second owner of the run writes to its log: the same next record, or a cancel."""

from collections.abc import Iterator

from conformance.core.scenario import step
from conformance.running.setup import Setup
from conformance.runtimes.fault import POINTS, Fault
from conformance.runtimes.history import Fact, Order, name_of
from conformance.runtimes.recorder import Caller
from conformance.runtimes.sweeps import RESUME, TOOL, is_costly, play, search, some, sweep
from conformance.seams import RunFinished, RunStarted, StopReason
from conformance.search.searching import Search, Searcher
lazy from conformance.search.machine import Steps, step_of


class Rival(Fault):
    name = "rival"

    async def delay(self, caller: Caller, fact: Fact) -> None:
        if not caller.order.aims_at(fact.seam, fact.nth):
            return
        store, run_id = caller.recorder.store, caller.order.settings.run_id
        log, same = await store.read(run_id), caller.order.fault_args.get("same")
        record = RunFinished(stop_reason=StopReason.CANCELLED)
        if fact.seam == "append" and (same or isinstance(fact.argument, RunStarted)):
            record = fact.argument
        elif fact.seam == "model" and same:
            record = log[-1]
        await store.append(run_id, len(log) + 1, record)
        caller.mark(self.name).argument = record

    def describe(self, order: Order, moment: Fact, place: str, backend: str) -> str:
        return f"{place}, a rival appends {name_of(moment.argument)}"

    def strategy(self, setup: Setup, calls: Steps) -> Steps:
        return step_of(self.name, calls, nth=POINTS["nth"], same=(True, False))

    def sweeps(self, setup: Setup, backend: str) -> Iterator[Search]:
        if not is_costly(setup):
            yield search(setup, "rivals", "one-writer-wins", _rivals)


def _rivals(searcher: Searcher) -> None:
    crash = step("crash", TOOL, seam="execute")
    for same in some(searcher, (True, False)):
        sweep(searcher, step("rival", TOOL, same=same), [], [])
        sweep(searcher, step("rival", RESUME, same=same), [crash], [], ("append",))
    for stop in (crash, step("crash", TOOL, after=True)):
        play(searcher, stop, step("run"), RESUME)
