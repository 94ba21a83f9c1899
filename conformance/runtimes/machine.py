"""The Hypothesis machine for a runtime, or for a seam in place inside one."""

from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import rule

from conformance.core.scenario import Step, step
from conformance.running.setup import Setup
from conformance.runtimes import script, settings
from conformance.runtimes.client import RunClient
from conformance.runtimes.faults import faults
from conformance.search.machine import Machine, Steps, fault_rule, step_of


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

    for fault in faults().values():
        if not (steps := fault.strategy(setup, calls)).is_empty:
            name = f"{fault.name}_a_run"  # a store's machine has a `cancel` and a `kill` too
            setattr(RunMachine, name, fault_rule(name, RunClient, steps))
    return RunMachine
