"""The sweeps for a runtime, or for a seam in place in its host."""

from collections.abc import Callable, Iterator
from functools import partial

from conformance.core.rules import rules_for
from conformance.injection import cancel
from conformance.running.setup import Setup
from conformance.runtimes import sweeps
from conformance.runtimes.client import RunClient
from conformance.search.searching import Search, Searcher

_ALWAYS = "write-before-emit contiguous-seq emit-every-step intent-before-effect no-hang"
_CONTENTS = "history-matches-log audit-trail one-terminal-record resume-completes"


def searches(setup: Setup, backend: str) -> Iterator[Search]:
    hosted = setup.kind != "runtime"

    def search(name: str, rules: str, explore: Callable[[Searcher], None], wave: int = 1) -> Search:
        wanted = tuple(rule for rule in rules.split() if rule in rules_for(setup.kind))
        if hosted:  # after its checks alone, which name a seam's fault more exactly
            return Search(f"in place: {name}", wanted, RunClient, explore, wave=3)
        return Search(name, wanted, RunClient, explore, wave)

    yield search("basics", f"{_ALWAYS} {_CONTENTS} snapshot-mismatch", sweeps.basics, wave=0)
    for style in cancel.styles(backend):
        if style.get("when") != "soon" and not (hosted and style.get("when") in ("tick", "end")):
            explore = partial(sweeps.cancels, style=style)
            name = " ".join(["cancel", *style.values()])
            yield search(name, "cancel-passes-through one-terminal-record", explore)
    resuming = f"no-reemit-on-resume snapshot-mismatch {_ALWAYS} {_CONTENTS}"
    yield search(
        "concurrency", "runs-stay-apart per-run-failure-count contiguous-seq", sweeps.concurrency
    )
    if setup.kind in ("model", "executor"):
        return  # each call may cost money, and the rest would only try the host
    yield search("snapshots", "snapshot-mismatch", sweeps.snapshots)
    yield search("crashes", resuming, sweeps.crashes)
    yield search(
        "sink failures", "per-run-failure-count sink-failure-contained", sweeps.sink_failures
    )
    yield search("rivals", "one-writer-wins", sweeps.rivals)
    if setup.kind in ("runtime", "store"):
        yield search("kills", "survives-kill", sweeps.kills, wave=2)
    if not hosted:
        yield search("repeated faults", "no-hang cancel-passes-through", sweeps.wear, wave=2)
        yield search("leaks", "no-leaks", sweeps.leaks)
        yield search("blocking", "loop-stays-free", sweeps.blocking)
        yield search("second crashes", resuming, sweeps.second_crashes)
        yield search("failures", f"store-failure-stops-run {resuming}", sweeps.failures)


def not_applicable(setup: Setup) -> dict[str, str]:
    return {"survives-kill": reason} if (reason := setup.why_no_kill) else {}
