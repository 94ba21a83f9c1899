"""The caller changes the lists and dictionaries that it has passed to a call, or got from one."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from conformance.core.scenario import Step, step
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores.fault import Fault
from conformance.stores.history import Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import variations
from conformance.stores.spec import Spec
from conformance.stores.sweeps import LOOK, sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls


class Scribble(Fault):
    name = "scribble"
    rule = "no-aliasing"

    def run(self, step: Step, client: StoreClient) -> None:
        for plan in client.plan(step.inner):
            client.send(plan[:-1])
            client.send(plan[-1:], scribble=True)
            client.record(Struck(self, step))

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        return "scribble()  # change each list and dict in that call's arguments and answer"

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return step_of(self.name, calls.any)

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("aliasing", self.rule, _after_each_call)


def _after_each_call(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    share, scenarios = searcher.budget.sweep // (2 * len(spec.ops)), []
    chosen = (searcher.sample(variations(op), max(share, 4)) for op in spec.ops)
    for varied in chain(*chosen):
        read_again = [] if spec.op(varied.op).writes else [varied]
        scenarios.append([*spec.warm_up, step("scribble", varied), *read_again, LOOK])
    searcher.play_in_rows(scenarios)
