"""What the sweeps of runs are made with, and those that belong to no one fault."""

from collections.abc import Callable
from itertools import product
from typing import Any

from conformance.core.rules import rules_for
from conformance.core.scenario import Step, step
from conformance.injection import cancel
from conformance.running.setup import Setup
from conformance.runtimes import script, settings
from conformance.runtimes.client import RunClient
from conformance.runtimes.recorder import ERRORS
from conformance.search.searching import Search, Searcher

ALWAYS = (
    "write-before-emit contiguous-seq emit-every-step intent-before-effect no-hang "
    "history-matches-log audit-trail one-terminal-record resume-completes"
)
RESUMING = f"no-reemit-on-resume snapshot-mismatch {ALWAYS}"
RESUME = step("resume")
RESTART = step("restart")
TOOL = step("run", script=["tool"])
_LONG = step("run", script=["tool"] * 26, max_steps=50)  # over 100 records and 50 messages
_AWAITS = range(2, 24, 3)
_CALLS_OF = {
    "runtime": ("append", "model", "execute", "emit"),
    "store": ("append",),
    "sink": ("append", "emit"),
    "parser": ("model", "execute"),
}


def search(
    setup: Setup, name: str, rules: str, explore: Callable[[Searcher], None], wave: int = 1
) -> Search:
    wanted = tuple(rule for rule in rules.split() if rule in rules_for(setup.kind))
    if setup.kind != "runtime":  # after its checks alone, which name a seam's fault more exactly
        name, wave = f"in place: {name}", 3
    return Search(name, wanted, RunClient, explore, wave)


def is_costly(setup: Setup) -> bool:
    """Each call of it may cost money, so it gets no sweep that would only try the host."""
    return setup.kind in ("model", "executor")


def play(searcher: Searcher, *scenario: Step) -> bool:
    """Whether the last fault landed. A seam that takes samples gets one, and a short budget."""
    samples = searcher.setup.samples
    if samples:
        sample = searcher.random.choice(samples)
        scenario = tuple(_with_sample(each, sample) for each in scenario)
    faults = sum(each.op not in ("run", "resume", "restart") for each in scenario)
    return searcher.play(*scenario).faults_landed >= faults


def _with_sample(call: Step, sample: Any) -> Step:
    if call.op in ("run", "resume"):
        return call.but(sample=sample, **({"max_steps": 2} if call.op == "run" else {}))
    return Step(call.op, call.args, tuple(_with_sample(inner, sample) for inner in call.inner))


def sweep(
    searcher: Searcher, fault: Step, before: list[Step], after: list[Step], seams: Any = None
) -> None:
    """Put `fault` at every call of each seam. For a seam in place, the host's calls are no test."""
    for seam in seams or _CALLS_OF[searcher.setup.kind]:
        for nth in range(1, 40):
            if not play(searcher, *before, fault.but(seam=seam, nth=nth), *after):
                break


def some(searcher: Searcher, choices: Any) -> list[Any]:
    """A runtime gets all of them. A seam in place gets the first few: the host is not on trial."""
    every = list(choices)
    thorough = searcher.setup.kind == "runtime" and searcher.budget.thorough
    return every if thorough or searcher.budget.sweep > 1000 else every[: 1 + len(every) // 8]


def cheap(searcher: Searcher, choices: Any) -> list[Any]:
    """Like `some`, for choices that cost one call each: a runtime gets all in any profile."""
    return list(choices) if searcher.setup.kind == "runtime" else some(searcher, choices)


def basics(searcher: Searcher) -> None:
    scripts = [["tool", "garbled", "rejected"], ["awkward"], [], *([turn] for turn in script.TURNS)]
    scripts += [["same", "same", "same"], ["garbled"] * 4, list(script.PLAIN_TURNS)]
    for turns in cheap(searcher, scripts):
        play(searcher, step("run", script=turns), RESUME, RESTART, RESUME, step("run"))
    for turns, max_steps in cheap(searcher, product((["tool"], ["garbled", "tool"], []), (1, 2))):
        play(searcher, step("run", script=turns, max_steps=max_steps), RESUME)
    for pace in cheap(searcher, ("slow-store", "instant", "slow-sink", "slow-model")):
        play(searcher, TOOL.but(pace=pace))
    play(searcher, RESUME, TOOL.but(sink=False), RESUME, TOOL.but(key="b"))
    play(searcher, step("run", script=["tool"] * 12, max_steps=50), RESUME)
    if searcher.setup.kind == "runtime":
        for at in range(10, 20, 2):  # round the first event
            play(searcher, step("cancel", TOOL, at=at), RESUME)
        play(searcher, step("crash", TOOL, seam="execute"), RESUME)
        play(searcher, step("crash", step("run", script=["huge"]), seam="emit"), RESUME)
        play(searcher, step("crash", _LONG, seam="execute", nth=26), RESUME, RESUME)


def sink_failures(searcher: Searcher) -> None:
    run = step("run", script=["tool", "garbled"])
    failing = run.but(sink_fails=[1, 3])
    play(searcher, failing, RESUME, run.but(key="b"), failing.but(key="c"))
    for fails in some(searcher, ([1], [2], [3], [1, 2, 3])):
        play(searcher, run.but(sink_fails=fails), RESTART, RESUME)
        play(searcher, run.but(sink_fails=fails, pace="instant", max_steps=2))
        for fault in ("crash", "fail"):
            stopped = step(fault, failing, seam="model", nth=2)
            play(searcher, stopped, RESUME.but(sink_fails=fails), RESUME)
    for replay in some(searcher, ("never", "safe")):  # the step that a resume settles
        crash = step("crash", run.but(replay=replay), seam="execute")
        play(searcher, crash, RESUME.but(sink_fails=[1]))
    for error in cheap(searcher, ERRORS):
        play(searcher, failing.but(error=error))
    play(searcher, step("run", script=["tool"] * 12, max_steps=50, sink_fails=list(range(1, 13))))


def snapshots(searcher: Searcher) -> None:
    starts = [[TOOL], [step("crash", TOOL, seam="execute")], [step("fail", TOOL, seam="model")]]
    starts += [[step("crash", TOOL, after=True)], [step("cancel", TOOL, at=7), RESTART]]
    for start in some(searcher, starts):
        changed = [RESUME.but(change=change) for change in cheap(searcher, settings.CHANGES)]
        play(searcher, *start, *changed, RESUME)
    if searcher.setup.kind == "runtime" and searcher.budget.thorough:
        searcher.play(*starts[1], step("elsewhere"), RESUME)


def concurrency(searcher: Searcher) -> None:
    one = step("run", script=["tool", "rejected"])
    other = step("run", key="b", script=["garbled"], replay="safe")
    longer, longest = (other.but(script=["tool"] * steps) for steps in (2, 3))
    third = one.but(key="c", max_steps=1)
    for pace in some(searcher, ("ticks", "uneven", "slow-model", "slow-sink", "slow-store")):
        first = one.but(pace=pace)
        play(searcher, step("together", first, other), RESUME)
        play(searcher, step("together", first.but(sink_fails=[1, 2]), longest))
        play(searcher, step("together", first, other.but(sink_fails=[1]), third))
    if searcher.setup.kind == "runtime":
        crashed = [step("crash", run, seam="execute") for run in (one, other.but(script=["tool"]))]
        play(searcher, *crashed, step("together", RESUME.but(sink_fails=[1]), RESUME.but(key="b")))
    for at in some(searcher, range(5, 30, 3)):
        play(searcher, step("together", step("cancel", one, at=at, how="task"), longer))
        play(searcher, step("together", step("fail", one, nth=at // 3), longer))


def wear(searcher: Searcher) -> None:
    """A slot or a lock that each interrupted run loses shows only when none is left."""
    cancels = [
        step("cancel", TOOL.but(key=f"{style.get('how', 'r')}{at}-"), **style, at=at)
        for style in cancel.means(searcher.backend)
        for at in _AWAITS
    ]
    failures = [step("fail", TOOL.but(key=seam), seam=seam) for seam in _CALLS_OF["runtime"][:3]]
    for faults in (cancels, [*failures, TOOL.but(sink_fails=[1])]):
        times = searcher.budget.wear // len(faults)
        searcher.play(step("repeat", *faults, times=times), TOOL.but(key="last"))


def leaks(searcher: Searcher) -> None:
    failing = TOOL.but(sink_fails=[1])
    play(searcher, step("leaks", failing, RESUME, step("fail", TOOL.but(key="b"), seam="model")))
    for how in ("task", "scope") if searcher.backend == "asyncio" else ("scope",):
        cancels = [step("cancel", TOOL.but(key=f"r{at}-"), at=at, how=how) for at in _AWAITS]
        play(searcher, step("leaks", *cancels[::2]))
        play(searcher, step("leaks", *cancels[1::2], RESTART))


def blocking(searcher: Searcher) -> None:
    play(searcher, step("unblocked", TOOL, RESUME))
    play(searcher, step("unblocked", TOOL.but(sink_fails=[1])))
