"""Calls through a second handle on the same `path`, for a subject that is known to allow one."""

from collections.abc import Iterator

lazy from hypothesis import strategies as st

from conformance.core.scenario import Scenario, Step
from conformance.running.setup import Setup
from conformance.stores.fault import Fault
from conformance.stores.history import SECOND, Struck
from conformance.stores.sharing import with_a_restart_instead
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls


class SecondHandle(Fault):
    name = "second"
    rule = "handles-agree"

    def run(self, step: Step, client: StoreClient) -> None:
        plans = client.plan(step.inner)
        client.open()
        client.record(Struck(self, step))
        for plan in plans:
            client.send(plan, SECOND)

    def unavailable(self, setup: Setup) -> str | None:
        return setup.why_no_restart

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return step_of(self.name, calls.any) if setup.shares else st.nothing()

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        return with_a_restart_instead(step.inner, setup)
