"""A request or a reply is held back until the subject gives up, or for some seconds."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, zip_longest
from typing import Any

from conformance.core.scenario import Scenario, Step, step
from conformance.injection.relay import Hold, Relay
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores import connections
from conformance.stores.fault import Fault
from conformance.stores.history import Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import reads, telling, writes
from conformance.stores.spec import Op, Spec
from conformance.stores.sweeps import sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

_SIDES = ("reply", "request")
_SHORT = 1.2  # seconds
_LONG = 6.0  # just past five seconds, which is the commonest timeout
_LONG_STALLS = 2  # in one sweep, for each 30 points of its budget


class Stall(Fault):
    name = "stall"
    rule = connections.RULE
    mark = "failure"
    fails_calls = True

    def run(self, step: Step, client: StoreClient) -> None:
        hold = _hold_of(step)
        connections.disturb(client, Struck(self, step), partial(Relay.set, trap=hold), hold.seconds)

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        hold = _hold_of(struck.step)
        return f"{hold.side} {hold.exchange} is up to {hold.seconds:g} s late"

    def unavailable(self, setup: Setup) -> str | None:
        return connections.unavailable(setup)

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return step_of(self.name, calls.any, at=(1, 2, 3), side=_SIDES, seconds=(0.02, 0.3))

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        return connections.simpler(step, setup)

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("stalled writes", self.rule, partial(_sweep, ops=writes(setup.spec)))
        yield sweep("stalled reads", self.rule, partial(_sweep, ops=reads(setup.spec)))


def _hold_of(step: Step) -> Hold:
    return Hold(step.args.get("at", 1), step.args.get("side", "reply"), step.args.get("seconds", 0))


def _sweep(searcher: Searcher, ops: list[Op]) -> None:
    """A stall costs real time, and tells only if the subject gives up. So the sweep goes on while
    the subject does that, and makes the stalls longer when it does not."""
    warm_up, budget = searcher.setup.spec.warm_up, searcher.budget
    lengths = [(_SHORT, max(budget.points, 6)), (connections.A_FEW_SECONDS, 2)]
    if budget.thorough:
        lengths[1] = (_LONG, _LONG_STALLS * budget.points // 30)
    stalls = _stalls(searcher, ops)
    for seconds, most in lengths:
        for stall in stalls[:most]:
            client = searcher.play(*warm_up, stall.but(seconds=seconds))
            if connections.OUTLASTED in client.points:
                break
        else:
            return


def _stalls(searcher: Searcher, ops: list[Op]) -> list[Step]:
    """The operations take turns, each from its last exchange, which is usually the commit."""
    spec: Spec[Any] = searcher.setup.spec
    others = connections.other_reads(spec)
    series, later = [], cycle([others, others, [spec.warm_up[0], *others]])
    for victim in (telling(spec, op) for op in ops):
        exchanges = searcher.play(*spec.warm_up, step("list_exchanges", victim)).points
        points = [(at, side) for at in reversed(exchanges) for side in _SIDES]
        series.append([step("stall", victim, *next(later), at=at, side=s) for at, s in points])
    return [stall for turn in zip_longest(*series) for stall in turn if stall]
