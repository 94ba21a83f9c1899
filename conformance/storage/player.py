"""The player for storage scenarios: a step is one of the spec's operations, or one listed here."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from conformance.engine.player import Setup
from conformance.engine.scenario import Scenario, Step
from conformance.engine.signatures import Signature
from conformance.faults import blocking, leaks
from conformance.storage import (
    calming,
    crashes,
    outages,
    overtaking,
    pools,
    races,
    steps,
    subscribing,
    upkeep,
)
from conformance.storage.ledger import Ledger

_STEPS: dict[str, Callable[[Ledger, Step], None]] = {
    "look": steps.look,
    "reopen": steps.reopen,
    "renew": steps.renew,
    "other_reads": steps.other_reads,
    "repeat": steps.repeat,
    "retry": steps.retry,
    "scribble": steps.scribble,
    "second": steps.second,
    "cancel": steps.cancel,
    "together": races.together,
    "overtake": overtaking.overtake,
    "meanwhile": races.meanwhile,
    "visit": races.visit,
    "subscribe": subscribing.subscribe,
    "kill": crashes.kill_during,
    "list_lines": crashes.list_lines,
    "full_disk": crashes.fill_disk,
    "list_cuts": crashes.list_cuts,
    "power_loss": outages.power_loss,
    "backwards": calming.backwards,
    "unsent": calming.unsent,
    "unheard": calming.unheard,
    "measure_cost": upkeep.measure_cost,
    "cancel_opening": upkeep.cancel_opening,
    "leaks": leaks.repeat_and_count,
    "unblocked": blocking.watch,
}


class StoragePlayer(Ledger):
    name = "storage"
    fresh_start = (Step("renew"),)

    @classmethod
    def knows(cls, setup: Setup, op: str) -> bool:
        return op in _STEPS or any(op == each.name for each in setup.spec.ops)

    def perform(self, step: Step) -> None:
        if step.op in _STEPS:
            _STEPS[step.op](self, step)
        else:
            self.send(self.calls_for([step]))

    def perform_all(self, steps: Scenario) -> None:
        """Calls whose effect is sure go to the subject's process together, in one message."""
        for is_sure, group in groupby(_folded(steps), _is_sure):
            batch = list(group)
            while batch and not (is_sure and self.oracle.certain):
                super().perform_all([batch.pop(0)])
            self.played += batch
            self.send(self.calls_for(batch))

    def finish(self) -> None:
        if self.turned_away:  # alone, it has no excuse
            self.shut()
        self.look()
        self.shut()

    def milder(self, step: Step) -> Iterable[Scenario]:
        return calming.milder(self, step)

    def detours(self, scenario: Scenario, fault: Signature) -> Iterator[Scenario]:
        yield from super().detours(scenario, fault)
        plain = self.spec.warm_up[0].op
        kept = [s for s in scenario if s.inner or s.op == plain or s.op not in fault.needs]
        if kept and len(kept) < len(scenario):
            yield kept
        if self.spec.other_looks(self.spec.empty(), "a") and not self.other_reads:
            yield [Step("other_reads"), *scenario]


def _folded(steps: Scenario) -> Iterator[Step]:
    """A long run of one call is told, and shrunk, as a single step."""
    for step, alike in groupby(steps):
        run = list(alike)
        long = len(run) > 3 and _is_sure(step)
        yield from [Step("repeat", {"times": len(run)}, (step,))] if long else run


def _is_sure(step: Step) -> bool:
    """Whether it is a plain call that the subject has no right to refuse."""
    value = step.args.get("value", [])
    ordinary = isinstance(value, list) or value in pools.ORDINARY
    return step.op not in _STEPS and ordinary and pools.must_accept_id(step.args.get("key", "a"))
