"""The run machine's rules."""

from typing import Any

from hypothesis import strategies as st

from conformance.engine.machines import Moves, step_of
from conformance.engine.player import Setup
from conformance.engine.scenario import step
from conformance.runs import script, settings


def moves(setup: Setup) -> Moves:
    common: dict[str, Any] = {
        "sink_fails": ([], [], [1], [2, 3]),
        "pace": ("ticks", "uneven", "instant"),
        **({"sample": setup.samples} if setup.samples else {}),
    }

    def run(keys: str) -> Any:
        turns = st.lists(st.sampled_from(script.TURNS), max_size=4)
        return step_of(
            "run",
            key=keys,
            script=turns,
            max_steps=(5, 1, 2, 3),
            replay=("never", "safe"),
            **common,
        )

    def resume(keys: str) -> Any:
        return step_of("resume", key=keys, **common)

    call = run("abc") | resume("abc")
    seams = ("append", "append", "model", "execute")
    place: dict[str, Any] = {"nth": (1, 1, 2, 2, 3, 4, 5, 6, 8), "after": (False, True)}
    return {
        "call": call | st.just(step("restart")),
        "interrupt": step_of("crash", call, seam=(*seams, "emit"), **place)
        | step_of("fail", call, seam=seams, **place)
        | step_of("cancel", call, at=range(1, 30), how=("scope", "task")),
        "resume": resume("abc") | step_of("resume", key="abc", change=settings.CHANGES, **common),
        "overlap": step_of("together", run("a") | resume("a"), run("bc") | resume("bc")),
    }
