"""The connection to the server drops at one exchange of a call, or of opening the subject."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any

lazy from hypothesis import strategies as st

from conformance.core.history import RoundBegan, RoundsAhead, RoundsEnded
from conformance.core.scenario import Scenario, Step, spread, step
from conformance.injection.relay import Cut, Relay
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores import connections
from conformance.stores.fault import Fault
from conformance.stores.history import MAIN, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import telling
from conformance.stores.spec import Op, Spec
from conformance.stores.sweeps import sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

# The side that is cut and how much of it arrives, likeliest to do harm first.
_MOMENTS = {
    ("reply", "none"): "before reply {}",
    ("request", "none"): "before request {} arrives",
    ("request", "most"): "at the last byte of request {}",  # all of a pipeline but its last command
    ("reply", "half"): "in the middle of reply {}",
    ("request", "half"): "in the middle of request {}",
    ("reply", "most"): "at the last byte of reply {}",
}
_FEWEST_POINTS = 10
_MOST_STATES = 2  # more are left only if no read shows what a write did, as in a queue
_BYPASSED = (
    "no call sent anything through `server`: have the subject use that address for all its work, "
    "and not one that it learns from the server (for MongoDB, add directConnection=true)"
)


class Drop(Fault):
    name = "drop"
    rule = connections.RULE
    mark = "failure"
    fails_calls = True
    rehearsal = "list_exchanges"

    def run(self, step: Step, client: StoreClient) -> None:
        """It comes at exchange `at`, and the server then stays out of reach for `down` seconds.
        With `times`, one handle is put through it that often."""
        cut, struck = _cut_of(step), Struck(self, step)
        begin = partial(Relay.set, trap=cut)
        if step.args.get("times", 1) > 1:
            _wear_out(client, struck, cut)
        else:
            connections.disturb(client, struck, begin, cut.down)

    def rehearse(self, step: Step, client: StoreClient) -> list[int]:
        return connections.count_exchanges(step, client)

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        cut = _cut_of(struck.step)
        moment = _MOMENTS[cut.side, cut.arrives].format(cut.exchange)
        return f"the connection drops {moment}{' and stays down' if cut.down else ''}"

    def unavailable(self, setup: Setup) -> str | None:
        return connections.unavailable(setup)

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        where: dict[str, Any] = {"at": (1, 1, 2, 2, 3, 4, 6), "side": ("reply", "request")}
        where["arrives"] = ("none", "none", "most", "half")
        victim = calls.write | calls.any
        return st.one_of(
            step_of(self.name, victim, **where),
            step_of(self.name, victim, calls.plain_write, **where),
        )

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        return connections.simpler(step, setup)

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        for op in setup.spec.ops:
            yield sweep(f"drops in {op.name}", self.rule, partial(_in_a_call, op=op))
        yield sweep("drops in opening", self.rule, _in_opening)
        yield sweep("repeated drops", f"{self.rule} no-hang", _again_and_again, wave=2)


def _cut_of(step: Step) -> Cut:
    get = step.args.get
    return Cut(get("at", 1), get("side", "reply"), get("arrives", "none"), get("down", 0))


def _wear_out(client: StoreClient, struck: Struck, cut: Cut) -> None:
    """Each round ends with a look, or the states that the store may be in would double."""
    victim = struck.step.inner[0]
    client.open(MAIN)
    with connections.patience(client, cut.down):
        client.record(RoundsAhead())
        for _ in range(struck.step.args["times"]):
            client.record(RoundBegan())
            (plan,) = client.plan_from(client.state, [victim], racing=True)
            if plan and not connections.try_calls(client, plan[:-1]):
                connections.strike(client, plan[-1], struck, partial(Relay.set, trap=cut))
                connections.come_to_rest(client)
            works = connections.try_to_look(client, struck)
            if not works or len(client.checker.possible.states) > _MOST_STATES:
                break
        client.record(RoundsEnded())
        connections.carry_on(client, struck, ())


def _in_a_call(searcher: Searcher, op: Op) -> None:
    spec: Spec[Any] = searcher.setup.spec
    victim = telling(spec, op)
    rehearsal = searcher.play(*spec.warm_up, step(Drop.rehearsal, victim))
    if rehearsal.finished and not rehearsal.points and op.name == spec.warm_up[0].op:
        searcher.outcome.tally.doubts[Drop.rule] = _BYPASSED
    most = max(searcher.budget.points // (1 if op.writes else 2), _FEWEST_POINTS)
    # The last exchange comes first, as it is usually the commit.
    _at_each(searcher, spec.warm_up, victim, rehearsal.points[::-1], most)


def _in_opening(searcher: Searcher) -> None:
    """The first call is included, since many subjects connect and make their tables only then."""
    write = searcher.setup.spec.warm_up[0]
    exchanges = searcher.play(step(Drop.rehearsal, write)).points
    most = max(searcher.budget.points, _FEWEST_POINTS)
    _at_each(searcher, (), write, spread(exchanges, most), most)


def _at_each(
    searcher: Searcher, before: Scenario, victim: Step, exchanges: list[int], most: int
) -> None:
    tally, spec = searcher.outcome.tally, searcher.setup.spec
    points = [(at, *moment) for moment in _MOMENTS for at in exchanges]
    tally.points_found[Drop.rule] += len(points)
    # A read may mend what a write would trip over, so every other time a write comes first.
    aftermaths = cycle([connections.other_reads(spec), spec.warm_up[:1]])
    for (at, side, arrives), later in zip(points[:most], aftermaths, strict=False):
        fault = step(Drop.name, victim, *later, at=at, side=side, arrives=arrives)
        tally.points_tried[Drop.rule] += bool(searcher.play(*before, fault).faults_landed)


def _again_and_again(searcher: Searcher) -> None:
    """A pool that loses a slot with each connection shows nothing until it is empty."""
    warm_up, times = searcher.setup.spec.warm_up, connections.times_to_wear(searcher)
    searcher.play(*warm_up, step(Drop.name, warm_up[0], side="request", times=times))
