"""A call is made in the body of a loop over another call's results."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

lazy from hypothesis import strategies as st

from conformance.core.scenario import Step, step
from conformance.running.client import Abandoned
from conformance.running.setup import Setup
from conformance.sandbox.guest import Guest
from conformance.search.searching import Search, Searcher
from conformance.stores import commands
from conformance.stores.fault import Fault
from conformance.stores.history import MAIN, Called, Overlapped, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import reads
from conformance.stores.spec import Call, Spec
from conformance.stores.states import UNKNOWN
from conformance.stores.sweeps import LOOK, sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls


@dataclass(frozen=True)
class Iterated(Overlapped):
    def tell(self, narrator: StoreNarrator) -> None:
        outer, inner = (narrator.source_of(each.call) for each in self.calls)
        narrator.say(f"for _ in {outer}:")
        narrator.say(f"    {inner}", lane="loop body")


class Meanwhile(Fault):
    name = "meanwhile"
    rule = "concurrent-calls-serialize"

    def run(self, step: Step, client: StoreClient) -> None:
        plans = client.plan(step.inner, racing=True)
        if len(plans) < 2 or not all(plans):
            raise Abandoned
        client.send([planned for plan in plans for planned in plan[:-1]])
        client.open()
        outer, inner = (plan[-1] for plan in plans)
        client.in_progress = f"{inner.call.op}, called while iterating,"
        outcomes: list[Any] = [UNKNOWN, UNKNOWN]
        try:
            outcomes = client.sandbox.run(_iterate, client.spec, outer.call, inner.call)
        finally:
            calls = (
                Called(outer, outcomes[0], start=0, end=3),
                Called(inner, outcomes[1], start=1, end=2),
            )
            client.record(Iterated(calls, Struck(self, step)))

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        loops = [Step(op.name) for op in setup.spec.ops if op.iterates]
        # No protocol says what a loop should yield once its body has deleted what it loops over.
        body = calls.read | calls.plain_write
        return step_of(self.name, st.sampled_from(loops), body) if loops else st.nothing()

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        if any(op.iterates for op in setup.spec.ops):
            yield sweep("calls in a loop", f"{self.rule} no-hang", _sweep)


async def _iterate(guest: Guest, spec: Spec[Any], outer: Call, inner: Call) -> list[Any]:
    inner_outcome = []

    async def body() -> None:
        inner_outcome.append(await guest.attempt(commands.call(guest, spec, MAIN, inner)))

    loop = commands.call(guest, spec, MAIN, outer, commands.LentCaller(body))
    outer_outcome = await guest.attempt(loop)
    if not inner_outcome:  # there was nothing to loop over
        await body()
    return [outer_outcome, *inner_outcome]


def _sweep(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write = spec.warm_up[0]
    for outer in (op for op in spec.ops if op.iterates):
        for inner in (*(step(op.name) for op in reads(spec)), write):
            searcher.play(write, write, step("meanwhile", step(outer.name), inner), LOOK)
