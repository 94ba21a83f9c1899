"""The steps that are neither calls of the protocol nor faults."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from conformance.core.history import Entry, RoundsAhead, RoundsEnded
from conformance.core.scenario import Step
from conformance.core.signatures import OTHER_READS
from conformance.core.values import source
from conformance.core.violations import Breaches
from conformance.running import blocking, leaks
from conformance.stores import commands, cost
from conformance.stores.checker import StoreChecker
from conformance.stores.history import MAIN
from conformance.stores.narration import StoreNarrator
lazy from conformance.stores.client import StoreClient


@dataclass(frozen=True)
class Renewed(Entry):
    def check(self, checker: StoreChecker) -> Breaches:
        checker.start_afresh()
        yield from ()

    def tell(self, narrator: StoreNarrator) -> None:
        narrator.say(f"{narrator.spec.noun} = factory(new_path)")


@dataclass(frozen=True)
class OwnMethodCalled(Entry):
    """A method outside the protocol, called by a user's rule. It should change no data."""

    source: str
    outcome: Any

    def tell(self, narrator: StoreNarrator) -> None:
        narrator.say(f"{narrator.spec.noun}.{self.source}")


def look(client: StoreClient, step: Step) -> None:
    """Make any inner steps, then read back everything."""
    for inner in step.inner:
        client.perform(inner)
    client.look()


def renew(client: StoreClient, step: Step) -> None:
    """Close the subject, and go on with an empty one."""
    client.shut()
    client.path, client.retryable = client.new_path(), []
    client.record(Renewed())


def other_reads(client: StoreClient, step: Step) -> None:
    """From here on, learn what is stored by other reads than the usual ones."""
    client.other_reads = True


def repeat(client: StoreClient, step: Step) -> None:
    if not all(map(client.is_sure, step.inner)):
        client.repeat(step)  # each call has to be planned from how the last one ended
        return
    plans = client.plan(step.inner * step.args.get("times", 1))
    for plan in filter(None, plans[:: len(step.inner)]):
        plan[0] = replace(plan[0], begins_round=True)
    client.record(RoundsAhead())
    client.send(list(chain(*plans)))
    client.record(RoundsEnded())


def retry(client: StoreClient, step: Step) -> None:
    """Send an earlier write again, unchanged."""
    if earlier := client.retryable:
        client.send([earlier[step.args.get("which", 0) % len(earlier)]])


def own_method(client: StoreClient, step: Step) -> None:
    name, args = step.args["name"], step.args["args"]
    client.open()
    client.in_progress = name
    outcome = client.sandbox.run(commands.call_own_method, client.spec, MAIN, name, args)
    client.record(OwnMethodCalled(source(name, *args), outcome))


# A fault may only have led to a call out of turn. If the subject fails on that alone, the fault is
# not to blame. These three make such calls with no fault.


def backwards(client: StoreClient, step: Step) -> None:
    """Make calls that were planned to overlap one at a time, the last first."""
    plans = client.plan(step.inner, racing=True)
    client.send([planned for plan in plans for planned in plan[:-1]])
    client.send([planned for plan in reversed(plans) for planned in plan[-1:]])


def unsent(client: StoreClient, step: Step) -> None:
    """Leave out the first call, and go on as if it had been made."""
    first, *later = client.plan(step.inner, racing=True)
    client.send([*first[:-1], *chain(*later)])
    if first and not later:
        client.pretended = [client.spec.apply(client.state, first[-1].call)[0]]


def unheard(client: StoreClient, step: Step) -> None:
    """Make a call, and go on as if it had not been made."""
    (plan,) = client.plan(step.inner[:1], racing=True)
    client.send(plan[:-1])
    before = client.state
    client.send(plan[-1:])
    client.pretended = [before]


STEPS: dict[str, Callable[[StoreClient, Step], None]] = {
    "look": look,
    "renew": renew,
    OTHER_READS: other_reads,
    "repeat": repeat,
    "retry": retry,
    "own_method": own_method,
    "backwards": backwards,
    "unsent": unsent,
    "unheard": unheard,
    "measure_cost": cost.measure,
    "cancel_opening": leaks.cancel_opening,
    "leaks": leaks.repeat_and_count,
    "unblocked": blocking.watch,
}
