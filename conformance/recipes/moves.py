"""The recipe machine's rules. It runs in the caller's process, so none of them kills."""

from hypothesis import strategies as st

from conformance.engine.machines import Moves, step_of
from conformance.engine.scenario import Step
from conformance.recipes.history import SEAMS


def moves() -> Moves:
    def start(widths: tuple[int, ...], fails: tuple[list[int], ...]) -> st.SearchStrategy[Step]:
        calls = st.lists(st.sampled_from(widths), max_size=3)
        return step_of("start", calls=calls, slow=(False, True), observer_fails=fails)

    plain = start((1,), ([],))
    return {
        "start": start((1, 2, 3), ([], [1], [2, 3])),
        "cancel": step_of("cancel", plain, seam=SEAMS, nth=(1, 2, 3), how=("scope", "task")),
    }
