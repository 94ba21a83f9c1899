"""Idle connections are closed between two calls, and new ones may be refused for a while."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from conformance.core.history import RoundBegan, RoundsAhead, RoundsEnded
from conformance.core.scenario import Scenario, Step, step
from conformance.injection.relay import Relay
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores import connections
from conformance.stores.fault import Fault
from conformance.stores.history import Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import reads, telling, writes
from conformance.stores.spec import Spec
from conformance.stores.sweeps import sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

_BRIEFLY = 0.1  # seconds


class Disconnect(Fault):
    name = "disconnect"
    rule = connections.RULE
    mark = "failure"
    fails_calls = True

    def run(self, step: Step, client: StoreClient) -> None:
        """New connections are refused until the call ends, or for `down` seconds. With `times`,
        the call is made that often before the server is back."""
        down, struck = step.args.get("down", 0), Struck(self, step)
        begin = partial(Relay.go_down, seconds=down)
        if step.args.get("times", 1) > 1:
            _keep_calling(client, struck, begin, down)
        else:
            connections.disturb(client, struck, begin, down)

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        if struck.step.args.get("down"):
            return "the server is out of reach"
        return "its connections were closed while idle"

    def unavailable(self, setup: Setup) -> str | None:
        return connections.unavailable(setup)

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return step_of(self.name, calls.any, calls.plain_write, down=(0, _BRIEFLY))

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        return connections.simpler(step, setup)

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("idle connections", self.rule, _before_each_call)
        yield sweep("outages", self.rule, _outages)
        yield sweep("a long outage", f"{self.rule} no-hang", _long_outage, wave=2)


def _keep_calling(
    client: StoreClient, struck: Struck, begin: Callable[[Relay], None], down: float
) -> None:
    """A subject that waits until the server is back would only wait again, so it is let off."""
    client.open()
    planned = client.lead_up_to(struck.step.inner[0])
    with connections.patience(client, down):
        client.record(RoundsAhead())
        for _ in range(struck.step.args["times"]):
            client.record(RoundBegan())
            connections.strike(client, planned, struck, begin)
            if connections.OUTLASTED in client.points:
                break
        client.record(RoundsEnded())
        connections.carry_on(client, struck, ())


def _before_each_call(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write, read = spec.warm_up[0], telling(spec, reads(spec)[0])
    for op in spec.ops:
        searcher.play(*spec.warm_up, step(Disconnect.name, telling(spec, op), write))
    # A new connection may lack a setting of the first, so that a read leaves a transaction open.
    searcher.play(*spec.warm_up, step(Disconnect.name, read, read, write, read, write))


def _long_outage(searcher: Searcher) -> None:
    """A pool that loses a slot with each failure to connect shows nothing until it is empty."""
    spec: Spec[Any] = searcher.setup.spec
    read, times = telling(spec, reads(spec)[0]), connections.times_to_wear(searcher)
    searcher.play(*spec.warm_up, step(Disconnect.name, read, down=_BRIEFLY, times=times))


def _outages(searcher: Searcher) -> None:
    """An outage shows what a subject does when its retries run out. One that retries for longer
    than an outage lasts would only wait again, so its later outages are brief."""
    spec: Spec[Any] = searcher.setup.spec
    write, down = spec.warm_up[0], connections.A_FEW_SECONDS

    def play(before: Scenario, fault: Step) -> None:
        nonlocal down
        if connections.OUTLASTED in searcher.play(*before, fault.but(down=down)).points:
            down = _BRIEFLY

    for op in reads(spec):
        play(spec.warm_up, step(Disconnect.name, telling(spec, op)))
    down = connections.A_FEW_SECONDS if searcher.budget.thorough else down
    for op in writes(spec):
        victim = telling(spec, op)
        play(spec.warm_up, step(Disconnect.name, victim, write))
        for last in searcher.play(*spec.warm_up, step("list_exchanges", victim)).points[-1:]:
            play(spec.warm_up, step("drop", victim, write, at=last))
    play((), step(Disconnect.name, write))
