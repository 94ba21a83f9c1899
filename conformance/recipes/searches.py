"""The sweeps for a recipe. Each call costs a process, so the runs are short and few."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from conformance.core.rules import rules_for
from conformance.core.scenario import Step, step
from conformance.recipes import conversation_sweeps
from conformance.recipes.client import NEED_A_KILL, RecipeClient, is_program
from conformance.recipes.history import SEAMS, SETTINGS
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher

_RESUME = step("resume")
_TWO_STEPS = step("start", calls=[1, 1])
_LONG = step("start", calls=[1] * 11)  # so that step numbers get a second digit
_RUNS = (  # those that a small budget keeps come first
    _TWO_STEPS,
    step("start", calls=[2], slow=True),
    step("start", calls=[1], slow=True),
    step("start", calls=[2]),
    step("start", calls=[1, 3, 1], slow=True),
    step("start", calls=[2, 2]),
    _LONG,
)
_CALLS = "effect-happens-once calls-have-results"
_RESUMING = (
    f"write-before-emit no-reemit-on-resume contiguous-seq resume-completes no-hang {_CALLS}"
)
_NEED_A_RESTART = (*NEED_A_KILL, "turns-are-kept", "approval-gates-effect")
_NOT_FOR_PROGRAMS = {
    "cancel-passes-through": "a program cannot be cancelled",
    "sink-failure-contained": "a program's observer cannot raise",
    "per-run-failure-count": "a program's observer cannot raise",
}
_MOST_POINTS = 60  # for a channel that never stops


def searches(setup: Setup, backend: str) -> Iterator[Search]:
    def search(name: str, rules: str, explore: Callable[[Searcher], None], wave: int = 1) -> Search:
        return Search(name, tuple(rules.split()), RecipeClient, explore, wave)

    yield search("basics", " ".join(rules_for("recipe")), _basics, wave=0)
    yield search("observer failures", "sink-failure-contained per-run-failure-count", _failures)
    for how in ("task", "scope") if backend == "asyncio" else ("scope",):
        yield search(f"cancel {how}", "cancel-passes-through", partial(_cancels, how=how))
    if not setup.durable:
        return
    # The first sweep finds most faults, and then wave 2 need not shrink them again.
    for setting in SETTINGS:  # side by side, so that each gets a counterexample of its own
        yield search(f"new {setting}", "snapshot-mismatch", partial(_changes, setting=setting), 2)
    for number, start in enumerate(_RUNS[: 2 + setup.budget.points // 15], 1):
        yield search(f"kills {number}", _RESUMING, partial(_kills, start=start), min(number, 2))
    if setup.budget.thorough:
        yield search("second kills", _RESUMING, _second_kills, wave=2)
        yield search("a long run", _RESUMING, _long_run, wave=2)
        yield search("rival resumes", "effect-happens-once", conversation_sweeps.rival_resumes, 2)
    for name, rules, explore in (
        (
            "kills in writes",
            f"resume-completes turns-are-kept {_CALLS}",
            conversation_sweeps.kills_in_writes,
        ),
        (
            "approvals",
            f"approval-gates-effect resume-completes {_CALLS}",
            conversation_sweeps.approvals,
        ),
        ("next turns", f"turns-are-kept resume-completes {_CALLS}", conversation_sweeps.next_turns),
        ("odd replies", f"resume-completes {_CALLS}", conversation_sweeps.odd_replies),
        ("interruptions", _CALLS, conversation_sweeps.interruptions),
        ("provider failures", _CALLS, conversation_sweeps.provider_failures),
    ):
        yield search(name, rules, explore, wave=2)


def not_applicable(setup: Setup) -> dict[str, str]:
    reasons = {} if setup.durable else dict.fromkeys(_NEED_A_RESTART, "durability is none")
    return reasons | (_NOT_FOR_PROGRAMS if is_program(setup) else {})


def _basics(searcher: Searcher) -> None:
    searcher.play(_TWO_STEPS)


def _kills(searcher: Searcher, start: Step) -> None:
    """The last kill at the observer comes too late, which leaves a finished run to resume."""
    calls = start.args["calls"]
    most = {"observer": _MOST_POINTS, "tool": sum(calls), "model": len(calls) + 1}
    for seam, points in most.items():
        for nth in range(1, points + 1):
            if not searcher.play(step("kill", start, seam=seam, nth=nth), _RESUME).faults_landed:
                break


def _second_kills(searcher: Searcher) -> None:
    points = [{"seam": seam, "nth": nth} for seam in SEAMS for nth in (1, 2, 3)]
    cases = product(_RUNS[:4], points, [point for point in points if point["nth"] != 3])
    for start, first, second in searcher.sample(cases, searcher.budget.examples // 6):
        searcher.play(step("kill", start, **first), step("kill", _RESUME, **second), _RESUME)


def _long_run(searcher: Searcher) -> None:
    """The kill comes at the last request, so that the resume is asked for no longer a history."""
    searcher.play(step("kill", _LONG, seam="model", nth=len(_LONG.args["calls"]) + 1), _RESUME)


def _cancels(searcher: Searcher, how: str) -> None:
    for nth, seam in product((1, 2) if searcher.budget.thorough else (1,), SEAMS):
        searcher.play(step("cancel", _TWO_STEPS, seam=seam, nth=nth, how=how))
    if searcher.budget.thorough:  # it lands in the retry, or in whatever call follows a failure
        searcher.play(step("cancel", _TWO_STEPS.but(tool_fails=[1]), seam="tool", nth=2, how=how))


def _failures(searcher: Searcher) -> None:
    for fails in ([1], [1, 2]):
        searcher.play(_TWO_STEPS.but(observer_fails=fails))
    if searcher.budget.thorough:  # enough in a row to trip a circuit breaker
        long = step("start", calls=[1] * 7)  # alone first, to show that no step limit ends it
        searcher.play(long, long.but(observer_fails=[1, 2, 3, 4, 5]))
    if searcher.setup.durable:
        killed = step("kill", _TWO_STEPS.but(observer_fails=[1]), seam="model", nth=3)
        searcher.play(killed, _RESUME.but(observer_fails=[1]))


def _changes(searcher: Searcher, setting: str) -> None:
    """The first resume shows that there is a stored run, and the last that it is still good."""
    for seam in ("tool", "model"):
        killed = step("kill", _TWO_STEPS.but(slow=True), seam=seam, nth=2)
        peek = step("kill", _RESUME, seam=seam)
        searcher.play(killed, peek, _RESUME.but(change=setting), _RESUME)
    if searcher.budget.thorough and not searcher.violated("snapshot-mismatch"):
        paused = _TWO_STEPS.but(gated=["2"])  # a decision may restore a run by a path of its own
        searcher.play(paused, step("decide", change=setting), step("decide", again=True))
