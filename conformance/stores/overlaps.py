"""What the faults that make calls overlap have in common."""

import math
import time
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

from conformance.core.scenario import Scenario, Step
from conformance.running.setup import Setup
from conformance.sandbox.guest import Guest
from conformance.stores import sharing
from conformance.stores.fault import Fault
from conformance.stores.history import Called, Overlapped, Struck
from conformance.stores.plans import Planned, telling, writes
from conformance.stores.spec import Spec
from conformance.stores.states import UNKNOWN
lazy from conformance.stores.client import StoreClient

type Racer = tuple[Planned, str]  # a call, and its handle


@dataclass(frozen=True)
class Timed:
    """How one of the calls ended. The clock is the same in every process."""

    lane: int
    outcome: Any
    start: float
    end: float


async def call_timed(guest: Guest, lane: int, call: Coroutine[Any, Any, Any]) -> None:
    began = time.monotonic()
    outcome = await guest.attempt(call)
    guest.report(Timed(lane, outcome, began, time.monotonic()))


def struck_by(fault: Fault, step: Step) -> Struck:
    return Struck(fault, step, rule="handles-agree" if "across" in step.args else None)


def record(
    client: StoreClient, racers: Sequence[Racer], timings: Iterable[Timed], struck: Struck
) -> None:
    """A call with no timing never ended."""
    by_lane, across = {each.lane: each for each in timings}, "across" in struck.step.args
    calls = []
    for lane, (planned, handle) in enumerate(racers):
        timed = by_lane.get(lane, Timed(lane, UNKNOWN, 0, math.inf))
        calls.append(Called(planned, timed.outcome, handle, None, across, timed.start, timed.end))
    client.record(Overlapped(calls, struck))


def simpler(step: Step, setup: Setup) -> Iterator[Scenario]:
    """The same calls through one handle, or one at a time."""
    if "across" in step.args:
        yield [replace(step, args={n: value for n, value in step.args.items() if n != "across"})]
    yield [Step("backwards", inner=step.inner)]
    if "across" in step.args:
        yield [setup.spec.warm_up[0].but(key="b"), *step.inner]  # as it begins with a trial write
        yield from sharing.with_a_restart_instead(step.inner, setup)


def contests(spec: Spec[Any]) -> Iterator[tuple[Step, Step]]:
    """Any two writes on one target, then each write against itself with another argument."""
    changes = [telling(spec, op) for op in writes(spec)]
    yield from combinations_with_replacement(changes, 2)
    for change in changes:
        op = spec.op(change.op)
        for name, pool in op.pools.items():
            others = [value for value in pool if value != change.args.get(name, pool[0])]
            if others and name not in op.solo:
                yield change, change.but(**{name: others[0]})
