"""`cost-stays-flat`: compare the bytes that a call moves on a log, and on one ten times as long."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from conformance.core.history import Entry
from conformance.core.scenario import Step
from conformance.core.violations import Breaches, breach
from conformance.injection import disk
from conformance.running.client import Concluded
from conformance.sandbox.guest import Guest
from conformance.stores import commands
from conformance.stores.checker import StoreChecker
from conformance.stores.history import MAIN
from conformance.stores.narration import StoreNarrator
from conformance.stores.spec import Call, Spec
lazy from conformance.stores.client import StoreClient

_LOG_BYTES = 80_000  # in the short log: more than any block that a flat reader takes at once
_TRIES = 3  # the cheapest counts, so a rare checkpoint or index build does not


@dataclass(frozen=True)
class Cost:
    call: Call
    writes_before: int
    bytes_moved: int


@dataclass(frozen=True)
class CostsCompared(Entry):
    early: Cost
    late: Cost

    @property
    def has_grown(self) -> bool:
        return self.late.bytes_moved > 4 * self.early.bytes_moved + _LOG_BYTES

    def check(self, checker: StoreChecker) -> Breaches:
        if self.has_grown:
            message = f"the cost of {self.late.call.op} grows with the log"
            got = f"{self.late.bytes_moved:,} bytes read and written"
            wanted = f"about {self.early.bytes_moved:,}, as at first"
            yield breach("cost-stays-flat", message, got, wanted)
        else:
            checker.exercised("cost-stays-flat")

    def tell(self, narrator: StoreNarrator) -> None:
        if self.has_grown:
            for cost in (self.early, self.late):
                narrator.say_call(cost.call, MAIN, f"after {cost.writes_before} writes")
            del narrator.lines[:-2], narrator.spans[:-2]  # those writes need no telling


def measure(client: StoreClient, step: Step) -> None:
    spec, client.used_budget = client.spec, True
    # Only the newest page has to be cheap, so that is what any read here stands for.
    measured = [each if spec.op(each.op).writes else spec.newest_page for each in step.inner]
    short = 30 if client.setup.budget.thorough else 10
    filler = spec.warm_up[0].but(value=["x" * (_LOG_BYTES // short)])
    costs = []
    for written, more in ((short, short), (short * 10, short * 9)):
        client.perform(Step("repeat", {"times": more}, (filler,)))
        costs.append([_cost_of(client, each, written) for each in measured if each])
    for early, late in zip(*costs, strict=True):
        client.record(CostsCompared(early, late))
    raise Concluded  # reading so much back would prove nothing more


def _cost_of(client: StoreClient, step: Step, writes_before: int) -> Cost:
    plan = client.calls_for([step] * _TRIES)
    moved = client.sandbox.run(_cheapest, client.spec, [planned.call for planned in plan], step.op)
    client.record_calls(plan, client.sandbox.news)
    return Cost(plan[-1].call, writes_before, moved)


async def _cheapest(guest: Guest, spec: Spec[Any], calls: Sequence[Call], op: str) -> int:
    costs = []
    for call in calls:
        before = sum(disk.bytes_moved())
        await commands.call_each(guest, spec, MAIN, [call])
        costs += [sum(disk.bytes_moved()) - before] if call.op == op else []
    return min(costs, default=0)
