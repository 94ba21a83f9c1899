"""The Hypothesis machine for a recipe."""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from conformance.core.scenario import Step, step
from conformance.recipes.client import RecipeClient, is_program
from conformance.recipes.history import SEAMS
from conformance.running.setup import Setup
from conformance.search.machine import Machine, Steps, step_of

_POINT = {"seam": SEAMS, "nth": (1, 2, 3)}
_SCRIPTS = ([1], [2], [1, 1])
_CONVERSATIONS = step_of(
    "start",
    calls=_SCRIPTS,
    gated=([], ["1", "1a"], ["1b", "2"]),
    tool_fails=([], [1], [2]),
    slow_observer=(False, True),
    odd_text=(False, True),
    interleaved=(False, True),
) | step_of("start", calls=_SCRIPTS, model_fails=([1], [2]), cut_after=range(14))
_CALLS = step_of("resume") | step_of("decide") | step_of("follow_up", calls=_SCRIPTS)
_GOING_ON = _CALLS | step_of("kill", _CALLS, seam=(*SEAMS, "write"), nth=(1, 2, 3))


def _starts(widths: tuple[int, ...], fails: tuple[list[int], ...] = ([],)) -> Steps:
    calls = st.lists(st.sampled_from(widths), max_size=3)
    return step_of("start", calls=calls, slow=(False, True), observer_fails=fails)


def recipe_machine(setup: Setup) -> type[Machine]:
    resume = step("resume")
    observer_fails = ([],) if is_program(setup) else ([], [1], [2, 3])

    class RecipeMachine(Machine):
        @rule(call=_starts((1, 2, 3), observer_fails))
        def start(self, call: Step) -> None:
            self.perform(RecipeClient, call)

        @precondition(lambda _: not is_program(setup))
        @rule(fault=step_of("cancel", _starts((1,)), **_POINT, how=("scope", "task")))
        def cancel(self, fault: Step) -> None:
            self.perform(RecipeClient, fault)

        @precondition(lambda _: not setup.why_no_kill)
        @rule(
            first=step_of("kill", _starts((1, 2)), **_POINT),
            again=st.lists(step_of("kill", st.just(resume), **_POINT), max_size=1),
        )
        def kill_and_resume(self, first: Step, again: list[Step]) -> None:
            self.perform(RecipeClient, first, *again, resume)

        @precondition(lambda _: not setup.why_no_kill)
        @rule(first=_CONVERSATIONS, then=st.lists(_GOING_ON, min_size=1, max_size=3))
        def converse(self, first: Step, then: list[Step]) -> None:
            self.perform(RecipeClient, first, *then)

    return RecipeMachine
