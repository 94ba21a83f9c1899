"""The sweeps for a runtime, or for a seam in place in its host."""

from collections.abc import Iterator
from functools import partial

from conformance.running.setup import Setup
from conformance.runtimes import sweeps
from conformance.runtimes.faults import faults
from conformance.search.searching import Search


def searches(setup: Setup, backend: str) -> Iterator[Search]:
    search = partial(sweeps.search, setup)
    yield search("basics", f"{sweeps.ALWAYS} snapshot-mismatch", sweeps.basics, wave=0)
    rules = "runs-stay-apart per-run-failure-count contiguous-seq"
    yield search("concurrency", rules, sweeps.concurrency)
    if not sweeps.is_costly(setup):
        yield search("snapshots", "snapshot-mismatch", sweeps.snapshots)
        rules = "per-run-failure-count sink-failure-contained"
        yield search("sink failures", rules, sweeps.sink_failures)
    for fault in faults().values():
        yield from fault.sweeps(setup, backend)
    if setup.kind == "runtime":
        yield search("repeated faults", "no-hang cancel-passes-through", sweeps.wear, wave=2)
        yield search("leaks", "no-leaks", sweeps.leaks)
        yield search("blocking", "loop-stays-free", sweeps.blocking)


def not_applicable(setup: Setup) -> dict[str, str]:
    return {"survives-kill": reason} if (reason := setup.why_no_kill) else {}
