"""A seam raises, before or after its call takes effect."""

from collections.abc import Iterator
from itertools import product

from conformance.core.scenario import step
from conformance.running.setup import Setup
from conformance.runtimes.fault import POINTS, SEAMS, Fault
from conformance.runtimes.history import Fact, Order
from conformance.runtimes.recorder import ERRORS, Caller
from conformance.runtimes.sweeps import RESUME, RESUMING, TOOL, play, search, some, sweep
from conformance.search.searching import Search, Searcher
lazy from conformance.search.machine import Steps, step_of


class Fail(Fault):
    name = "fail"

    def strike(self, caller: Caller, fact: Fact, *, after: bool) -> None:
        if caller.order.aims_at(fact.seam, fact.nth, after=after):
            caller.mark(self.name)
            raise ERRORS[caller.order.fault_args.get("error", "OSError")](f"{fact.seam} down")

    def describe(self, order: Order, moment: Fact, place: str, backend: str) -> str:
        return f"{order.fault_args.get('error', 'OSError')} {place}, {order.side} it takes effect"

    def strategy(self, setup: Setup, calls: Steps) -> Steps:
        return step_of(self.name, calls, seam=SEAMS, **POINTS)

    def sweeps(self, setup: Setup, backend: str) -> Iterator[Search]:
        if setup.kind == "runtime":
            yield search(setup, "failures", f"store-failure-stops-run {RESUMING}", _failures)


def _failures(searcher: Searcher) -> None:
    errors = [("OSError", False), ("OSError", True), ("TimeoutError", True)]
    for error, after in some(searcher, [*errors, ("ConnectionError", False)]):
        failing = step("fail", TOOL, error=error, after=after)
        sweep(searcher, failing, [], [RESUME], ("append", "read", "model", "parse", "execute"))
    mistakable = ("TimeoutError", "ValueError", "ExceptionGroup")
    for error, seam in product(mistakable, ("model", "parse", "execute")):
        play(searcher, step("fail", TOOL, error=error, seam=seam), RESUME)
    for seam in some(searcher, ("execute", "emit")):
        crash = step("crash", TOOL, seam=seam)
        sweep(searcher, step("fail", RESUME), [crash], [RESUME], ("read", "append"))
