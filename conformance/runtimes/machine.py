"""The Hypothesis machine for a runtime, or for a seam in place inside one."""

from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from conformance.core.scenario import Step, step
from conformance.running.setup import Setup
from conformance.runtimes import script, settings
from conformance.runtimes.client import RunClient
from conformance.search.machine import Machine, Steps, step_of

_PLACE: dict[str, Any] = {"nth": (1, 1, 2, 2, 3, 4, 5, 6, 8), "after": (False, True)}
_SEAMS = ("append", "append", "model", "execute")


def run_machine(setup: Setup) -> type[Machine]:
    either_call: dict[str, Any] = {
        "sink_fails": ([], [], [1], [2, 3]),
        "pace": ("ticks", "uneven", "instant"),
        **({"sample": setup.samples} if setup.samples else {}),
    }

    def runs(keys: str) -> Steps:
        turns = st.lists(st.sampled_from(script.TURNS), max_size=4)
        limits = {
            "max_steps": (2, 1) if setup.samples else (5, 1, 2, 3),
            "replay": ("never", "safe"),
        }
        return step_of("run", key=keys, script=turns, **limits, **either_call)

    def resumes(keys: str, **more: Any) -> Steps:
        return step_of("resume", key=keys, **either_call, **more)

    calls = runs("abc") | resumes("aabc")

    class RunMachine(Machine):
        @rule(call=runs("abc"))
        def start_a_run(self, call: Step) -> None:
            self.perform(RunClient, call)

        @rule(call=resumes("aabc") | resumes("aabc", change=settings.CHANGES))
        def resume_a_run(self, call: Step) -> None:
            self.perform(RunClient, call)

        @rule(calls=step_of("together", runs("a") | resumes("a"), runs("bc") | resumes("bc")))
        def overlap_two_runs(self, calls: Step) -> None:
            self.perform(RunClient, calls)

        @rule()
        def restart_the_runtime(self) -> None:
            self.perform(RunClient, step("restart"))

        @rule(fault=step_of("cancel", calls, at=range(1, 30), how=("scope", "task")))
        def cancel_a_run(self, fault: Step) -> None:
            self.perform(RunClient, fault)

        @rule(fault=step_of("fail", calls, seam=_SEAMS, **_PLACE))
        def fail_a_seam(self, fault: Step) -> None:
            self.perform(RunClient, fault)

        @rule(fault=step_of("crash", calls, seam=(*_SEAMS, "emit"), **_PLACE))
        def crash_a_run(self, fault: Step) -> None:
            self.perform(RunClient, fault)

        @precondition(lambda _: "survives-kill" in setup.rules)
        @rule(fault=step_of("kill", calls, seam=(*_SEAMS, "emit"), **_PLACE))
        def kill_a_run(self, fault: Step) -> None:
            self.perform(RunClient, fault)

        @rule(fault=step_of("rival", calls, nth=_PLACE["nth"], same=(True, False)))
        def let_a_rival_write(self, fault: Step) -> None:
            self.perform(RunClient, fault)

    return RunMachine
