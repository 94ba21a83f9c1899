"""The sweeps and the machine for a runtime, or for a seam in place in its host."""

from collections.abc import Callable, Iterator
from functools import partial

from conformance.engine.exploring import Explorer, Probe
from conformance.engine.player import Setup
from conformance.faults import cancel
from conformance.rules import rules_for
from conformance.runs import sweeps
from conformance.runs.player import RunPlayer

_ALWAYS = "write-before-emit contiguous-seq emit-every-step intent-before-effect no-hang"
_CONTENTS = "history-matches-log audit-trail one-terminal-record resume-completes"


def probes(setup: Setup, backend: str) -> Iterator[Probe]:
    hosted = setup.kind != "runtime"

    def probe(name: str, rules: str, explore: Callable[[Explorer], None], wave: int = 1) -> Probe:
        wanted = tuple(rule for rule in rules.split() if rule in rules_for(setup.kind))
        if hosted:  # after its checks alone, which name a seam's fault more exactly
            return Probe(f"in place: {name}", wanted, RunPlayer, explore, wave=3)
        return Probe(name, wanted, RunPlayer, explore, wave, random=name == "machine")

    yield probe("basics", f"{_ALWAYS} {_CONTENTS} snapshot-mismatch", sweeps.basics, wave=0)
    for style in cancel.styles(backend):
        if style.get("when") != "soon" and not (hosted and style.get("when") in ("tick", "end")):
            explore = partial(sweeps.cancels, style=style)
            name = " ".join(["cancel", *style.values()])
            yield probe(name, "cancel-passes-through one-terminal-record", explore)
    resuming = f"no-reemit-on-resume snapshot-mismatch {_ALWAYS} {_CONTENTS}"
    yield probe(
        "concurrency", "runs-stay-apart per-run-failure-count contiguous-seq", sweeps.concurrency
    )
    if setup.kind in ("model", "executor"):
        return  # each call may cost money, and the rest would only try the host
    yield probe("snapshots", "snapshot-mismatch", sweeps.snapshots)
    yield probe("crashes", resuming, sweeps.crashes)
    yield probe(
        "sink failures", "per-run-failure-count sink-failure-contained", sweeps.sink_failures
    )
    yield probe("rivals", "one-writer-wins", sweeps.rivals)
    if setup.kind in ("runtime", "store"):
        yield probe("kills", "survives-kill", sweeps.kills, wave=2)
    if not hosted:
        yield probe("repeated faults", "no-hang cancel-passes-through", sweeps.wear, wave=2)
        yield probe("leaks", "no-leaks", sweeps.leaks)
        yield probe("blocking", "loop-stays-free", sweeps.blocking)
        yield probe("second crashes", resuming, sweeps.second_crashes)
        yield probe("failures", f"store-failure-stops-run {resuming}", sweeps.failures)
        if setup.budget.examples:
            yield probe("machine", " ".join(rules_for(setup.kind)), _machine, wave=2)


def _machine(explorer: Explorer) -> None:
    from conformance.engine import machines
    from conformance.runs.moves import moves

    machines.explore(explorer, moves(explorer.setup), steps=explorer.budget.steps // 2)
