"""The Hypothesis machine for a seam with no runtime round it."""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from conformance.core.scenario import Step, step
from conformance.running.setup import Setup
from conformance.search.machine import Machine, Steps, step_of
from conformance.single_seams import replies, searches
from conformance.single_seams.client import SeamClient


def _calls(setup: Setup) -> Steps:
    if setup.kind == "sink":
        return step_of("call", key="aab", shape=("tool", "answer", "garbled"))
    given = st.sampled_from(searches.calls(setup))
    if setup.kind != "parser":  # a model or an executor may do harm, so it gets only the samples
        return given
    pieces = st.sampled_from([*(text for text in replies.AWKWARD if len(text) < 60), '"', ","])
    return given | st.lists(pieces | st.text(), max_size=4).map("".join).map(searches.parse_step)


def seam_machine(setup: Setup) -> type[Machine]:
    calls = _calls(setup)

    class SeamMachine(Machine):
        @rule(call=calls, restart=st.booleans())
        def call_and_read_parameters(self, call: Step, restart: bool) -> None:
            restarting = [step("reopen")] if restart and setup.durable else []
            self.perform(SeamClient, step("parameters"), call, *restarting, step("parameters"))

        @precondition(lambda _: setup.kind not in ("parser", "store"))
        @rule(fault=step_of("cancel", calls, at=(1, 2, 3), how=("scope", "task")))
        def cancel_a_call(self, fault: Step) -> None:
            self.perform(SeamClient, fault)

    return SeamMachine
