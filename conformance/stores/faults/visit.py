"""Calls through another handle, in this process or another, which the subject is free to refuse."""

from collections.abc import Iterator
from functools import partial
from typing import Any

lazy from hypothesis import strategies as st

from conformance.core.scenario import Scenario, Step, step
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores import sharing
from conformance.stores.fault import Fault
from conformance.stores.history import PROCESS, SECOND, Struck
from conformance.stores.plans import reads, telling, writes
from conformance.stores.spec import Spec
from conformance.stores.sweeps import LOOK, sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls


class Visit(Fault):
    name = "visit"
    rule = "handles-agree"

    def run(self, step: Step, client: StoreClient) -> None:
        handle, plans = step.args.get("across", SECOND), client.plan(step.inner)
        sharing.open_another(client, handle, Struck(self, step))
        client.record(Struck(self, step))
        for plan in plans:
            client.send(plan, handle)

    def unavailable(self, setup: Setup) -> str | None:
        return setup.why_no_restart

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        if PROCESS not in sharing.other_handles(setup):
            return st.nothing()
        return step_of(self.name, calls.any, across=[PROCESS])

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        yield [setup.spec.warm_up[0].but(key="b"), *step.inner]  # as it begins with a trial write
        yield from sharing.with_a_restart_instead(step.inner, setup)

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("two handles", self.rule, partial(_taking_turns, across=SECOND))
        elsewhere = partial(sharing.in_another_process, explore=_taking_turns)
        yield sweep("two processes", self.rule, elsewhere, wave=2)


def _taking_turns(searcher: Searcher, across: str) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write, peeks = spec.warm_up[0], [step(op.name) for op in reads(spec)]
    visit = step("visit", write, across=across)
    searcher.play(write, visit, write, visit, step("visit", *peeks, across=across))
    if searcher.setup.shares:
        # What a read remembers, even that there was nothing, must not outlive the other's write.
        searcher.play(*peeks, visit, *peeks, LOOK, visit, LOOK, write)
        for op in writes(spec):
            change = step("visit", telling(spec, op), across=across)
            searcher.play(*spec.warm_up, *peeks, change, *peeks, write, LOOK)
