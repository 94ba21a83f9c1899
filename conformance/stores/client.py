"""The client for a store. A step is an operation of the protocol, a fault, or one of `steps`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, Self

from conformance.core.history import RoundBegan
from conformance.core.scenario import Scenario, Step
from conformance.core.signatures import OTHER_READS, Signature
from conformance.core.tracebacks import Raised
from conformance.core.violations import Violation
from conformance.running.client import Abandoned, Client
from conformance.running.setup import Setup
from conformance.sandbox import scratch
from conformance.sandbox.guest import close_handle
from conformance.sandbox.sandbox import Halted, Sandbox
from conformance.stores import commands, pools
from conformance.stores.checker import StoreChecker
from conformance.stores.faults import faults
from conformance.stores.history import MAIN, PROCESS, Called, Closed, Looked, Opened, Overlapped
from conformance.stores.marks import marks_of
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import Planned, plan_step, state_after
from conformance.stores.spec import Call, Serials, Spec
from conformance.stores.states import UNKNOWN
lazy from conformance.stores.steps import STEPS

_MOST_STATES = 8


class StoreClient(Client):
    name = "storage"
    fresh_start = (Step("renew"),)
    reveals_at_the_end = True  # by making the writes that empty a queue, say

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.spec: Spec[Any] = self.setup.spec
        self.checker: StoreChecker = StoreChecker(self.spec, self.setup.kind)
        self.path = self.new_path()
        self.open_handles: set[str] = set()
        self.retryable: list[Planned] = []
        self.pretended: list[Any] = []  # a state to plan the next plain step from, though untrue
        self.may_be_exclusive = False  # it has a second handle that it was free to refuse
        self.other_reads = False  # whether looks avoid the usual reads, which are broken
        self._serials = Serials()

    @classmethod
    def knows(cls, setup: Setup, op: str) -> bool:
        rehearsals = (fault.rehearsal for fault in faults().values())
        return op in (*STEPS, *faults(), *rehearsals, *(each.name for each in setup.spec.ops))

    @property
    def plainest(self) -> Scenario:
        return self.spec.warm_up[:1]

    def perform(self, step: Step) -> None:
        if step.op in faults():
            faults()[step.op].run(step, self)
        elif step.op in STEPS:
            STEPS[step.op](self, step)
        elif fault := next((f for f in faults().values() if f.rehearsal == step.op), None):
            self.points = fault.rehearse(step, self)
        else:
            self.send(self.calls_for([step]))

    def perform_all(self, steps: Scenario) -> None:
        """Calls whose effect is sure go to the subject's process together, in one message."""
        for is_sure, group in groupby(self._folded(steps), self.is_sure):
            batch = list(group)
            while batch and not (is_sure and self.checker.possible.certain):
                super().perform_all([batch.pop(0)])
            if batch:
                self._perform_together(batch)

    def _perform_together(self, batch: Scenario) -> None:
        before = len(self.played)
        self.played += batch
        plans = self.plan(batch)
        try:
            self.send([planned for plan in plans for planned in plan])
        except Violation:
            # The steps after the wrong answer had no part in it, and would slow the shrinker.
            wrong = getattr(self.history[-1], "planned", None)
            for count, plan in enumerate(plans, 1):
                if any(planned is wrong for planned in plan):
                    del self.played[before + count :]
            raise

    def is_sure(self, step: Step) -> bool:
        """Whether it is a plain call that the subject has no right to refuse."""
        is_call = any(step.op == op.name for op in self.spec.ops)
        awkward = "value" in step.args and pools.is_awkward(step.args["value"])
        is_call &= not self.spec.is_learnt  # its arguments may come from the last answer
        return is_call and not awkward and pools.must_accept_id(step.args.get("key", "a"))

    def _folded(self, steps: Scenario) -> Iterator[Step]:
        """A long run of one call is told, and shrunk, as a single step."""
        for one, alike in groupby(steps):
            run = list(alike)
            long = len(run) > 3 and self.is_sure(one)
            yield from [Step("repeat", {"times": len(run)}, (one,))] if long else run

    def finish(self) -> None:
        if self.checker.was_turned_away:  # alone, it has no excuse
            self.shut()
        self.look(is_told=False, reveal=self.reveals_at_the_end)
        self.shut()

    # From steps to calls.

    def plan(self, steps: Scenario, *, racing: bool = False) -> list[list[Planned]]:
        """The calls that each step stands for, supposing that those before it succeed."""
        # A needless look could mend what a fault left behind, so plain steps go without one.
        plain = all(s.op == self.spec.warm_up[0].op and s.args.keys() <= {"key"} for s in steps)
        if len(self.checker.possible.states) > (2 if plain else 1):
            self.look()
        state = self.pretended.pop() if plain and self.pretended else self.state
        return self.plan_from(state, steps, racing=racing)

    def plan_from(
        self, state: Any, steps: Scenario, *, racing: bool = False
    ) -> list[list[Planned]]:
        plans = []
        for each in steps:
            plans.append(plan_step(self.spec, state, each, self._serials, racing=racing))
            state = state_after(self.spec, state, plans[-1]) if len(steps) > 1 else state
            if self.spec.op(each.op).retryable and each.args.keys() <= {"key"}:
                self.retryable += plans[-1][-1:]
        return plans

    def calls_for(self, steps: Scenario) -> list[Planned]:
        return [planned for plan in self.plan(steps) for planned in plan] if steps else []

    def lead_up_to(self, step: Step) -> Planned:
        """Make the calls that a step needs first, and return the one for a fault to strike."""
        (plan,) = self.plan([step], racing=True)
        if not plan:
            raise Abandoned
        if MAIN not in self.open_handles:
            return plan[0]  # whatever comes first meets the fault, along with the opening
        self.send(plan[:-1])
        return plan[-1]

    @property
    def state(self) -> Any:
        """The likeliest of the states that the subject may be in."""
        return self.checker.possible.states[0]

    @property
    def is_in_doubt(self) -> bool:
        return self.spec.is_learnt and not self.checker.possible.certain

    # Calling the subject.

    def open(self, handle: str = MAIN) -> None:
        if handle not in self.open_handles:
            self.record(Opened(handle, self.try_to_open(handle)))

    def try_to_open(self, handle: str) -> Raised | None:
        self.in_progress = "the factory"
        error = self.sandbox_of(handle).run(commands.open_handle, self.spec, handle, self.path)
        if not error:
            self.open_handles.add(handle)
        return error

    def shut(self, *handles: str) -> None:
        """Close these handles, or else all."""
        self.in_progress = "closing"
        for handle in handles or sorted(self.open_handles, reverse=True):
            self.open_handles.remove(handle)
            self.record(Closed(handle, self.sandbox_of(handle).run(close_handle, handle)))

    def send(self, plan: Sequence[Planned], handle: str = MAIN, *, scribble: bool = False) -> None:
        if not plan:
            return
        self.open(handle)
        sandbox, calls = self.sandbox_of(handle), [planned.call for planned in plan]
        try:
            sandbox.run(commands.call_each, self.spec, handle, calls, scribble, self.is_replay)
        except Halted:
            self.record_calls(plan, [*sandbox.news[: len(plan) - 1], UNKNOWN], handle)
            raise
        self.record_calls(plan, sandbox.news, handle)

    def record_calls(
        self, plan: Sequence[Planned], outcomes: Sequence[Any], handle: str = MAIN
    ) -> None:
        exclusive = PROCESS in self.open_handles or self.may_be_exclusive
        may_be_busy = exclusive and len(self.open_handles) > 1
        for place, (planned, outcome) in enumerate(zip(plan, outcomes, strict=False)):
            if planned.begins_round:
                self.record(RoundBegan())
            if outcome is not UNKNOWN and self._is_wrong_page(planned, outcome, plan[place:]):
                self.look(handle, is_told=False)  # if the data is wrong, paging is not to blame
            self.in_progress = planned.call.op
            self.record(Called(planned, outcome, handle, may_be_busy=may_be_busy))

    def _is_wrong_page(self, planned: Planned, got: Any, also_made: Sequence[Planned]) -> bool:
        if not planned.call.paged or planned.is_look or isinstance(got, Raised):
            return False
        unchanged = not any(self.spec.op(each.call.op).writes for each in also_made)
        return unchanged and self.sandbox.running and not self.checker.fits(planned.call, got)

    def looks(self) -> list[Call]:
        keys = list(self.checker.keys)
        if self.other_reads:
            return [call for key in keys for call in self.spec.other_looks(self.state, key)]
        return self.spec.every_look(self.checker.possible.states, keys)

    def revealing(self) -> list[Call]:
        """The writes that would show the rest, in whichever state has the most to show."""
        plans = (self.spec.revealing(each, self._serials) for each in self.checker.possible.states)
        return max(plans, key=len)

    def look(self, handle: str = MAIN, *, is_told: bool = True, reveal: bool = False) -> None:
        """Read back everything."""
        self.send([Planned(call, is_look=True) for call in self.looks()], handle)
        if reveal or len(self.checker.possible.states) > 2:
            self.send([Planned(call, is_look=True) for call in self.revealing()], handle)
        if self.spec.is_learnt and len(self.checker.possible.states) > _MOST_STATES:
            raise Abandoned  # no call tells them apart, and each fault would double them
        odd_ids = "ids-stay-apart" in self.checker.suspects
        self.record(Looked(scratch.strays(self.path) if odd_ids else (), is_told))

    def sandbox_of(self, handle: str) -> Sandbox:
        return self.sandbox.second_process if handle == PROCESS else self.sandbox

    def successor(self, states: Sequence[Any]) -> Self:
        """A client that carries on from one of these states, on a new path."""
        other = type(self)(self.setup, self.sandbox)
        other.checker.possible.states = list(reversed(states))
        other.checker.keys, other._serials = dict(self.checker.keys), Serials(self._serials)
        other.other_reads = self.other_reads
        return other

    def close(self) -> None:
        if PROCESS in self.open_handles:
            self.sandbox.second_process.stop()
        super().close()

    # For reports, the shrinker and the search.

    def narrator(self, violation: Violation) -> StoreNarrator:
        return StoreNarrator(self.sandbox.backend, violation, self.spec)

    def simpler_than(self, step: Step) -> Iterable[Scenario]:
        if step.op == "measure_cost":
            return [[Step("repeat", {"times": 12}, step.inner)]]
        return faults()[step.op].simpler(step, self.setup) if step.op in faults() else ()

    @classmethod
    def at_other_points(
        cls, scenario: Scenario, play: Callable[[Scenario], Client]
    ) -> Iterator[Scenario]:
        for place, step in enumerate(scenario):
            if fault := faults().get(step.op):
                before, after = scenario[:place], scenario[place + 1 :]
                rehearsal = [*before, Step(fault.rehearsal or "", inner=step.inner)]
                for moved in fault.at_other_points(step, partial(_points, play, rehearsal)):
                    yield [*before, moved, *after]

    def why_only_advice(self, violation: Violation) -> str | None:
        last = self.history[-1]
        made = last.calls if isinstance(last, Overlapped) else [last]
        unused = (self.spec.why_unused(each.call) for each in made if isinstance(each, Called))
        return next(filter(None, unused), None) or self.spec.why_only_advice(violation, self.played)

    def needs(self) -> Counter[str]:
        return super().needs() | self.checker.writes  # a step may stand for several writes

    def marks(self, violation: Violation) -> set[str]:
        return marks_of(violation, self.played, self.needs(), self.checker.writes)

    def detours(self, scenario: Scenario, fault: Signature) -> Iterator[Scenario]:
        yield from super().detours(scenario, fault)
        plain = self.spec.warm_up[0].op
        kept = [s for s in scenario if s.inner or s.op == plain or s.op not in fault.needs]
        if kept and len(kept) < len(scenario):
            yield kept
        if self.spec.other_looks(self.spec.empty(), "a") and not self.other_reads:
            yield [Step(OTHER_READS), *scenario]


def _points(play: Callable[[Scenario], Client], rehearsal: Scenario) -> list[Any]:
    return play(rehearsal).points
