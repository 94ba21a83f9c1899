"""A real cancel at a chosen await of a call. Any further call follows at once."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

lazy from hypothesis import strategies as st

from conformance.core.history import Entry
from conformance.core.scenario import Scenario, Step
from conformance.core.tracebacks import Raised
from conformance.core.violations import Breaches, breach
from conformance.injection.cancel import Cancel, Cancelled
from conformance.running.setup import Setup
from conformance.sandbox.sandbox import Halted
from conformance.search.searching import Search
from conformance.stores import cancel_sweeps, commands
from conformance.stores.checker import StoreChecker
from conformance.stores.fault import Fault
from conformance.stores.history import MAIN, Called, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import Planned, reads, writes
from conformance.stores.spec import Call
from conformance.stores.states import UNKNOWN, Seen
from conformance.stores.sweeps import sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

_OTHER_POINTS = 12
_PASSES = "cancel-passes-through"


@dataclass(frozen=True)
class CancelEnded(Entry):
    """Whether the cancel came out of the call. It follows the entry for that call."""

    victim: Planned
    ending: Cancelled

    def check(self, checker: StoreChecker) -> Breaches:
        problem, outcome = self.ending.problem, self.ending.outcome
        error = outcome if isinstance(outcome, Raised) else None
        if not problem:
            checker.exercised(_PASSES)
        elif error and checker.may_refuse(self.victim):
            checker.has_lost_track = True
        else:
            yield breach(
                _PASSES, problem, repr(error) if error else "a normal return", "a cancel", error
            )


@dataclass(frozen=True)
class Interrupted(Called):
    """A call that gave no answer. Its effect is judged with the calls that follow it at once."""

    def check(self, checker: StoreChecker) -> Breaches:
        checker.note(self.planned, self.struck)
        yield from ()


@dataclass(frozen=True)
class FollowedAtOnce(Entry):
    victim: Call
    calls: Sequence[Called]

    def check(self, checker: StoreChecker) -> Breaches:
        # A write may land behind later ones, so long as that takes nothing away from them.
        victim = Seen(
            self.victim, end=0 if checker.spec.op(self.victim.op).overwrites else math.inf
        )
        later = [
            Seen(each.call, each.outcome, turn, turn) for turn, each in enumerate(self.calls, 1)
        ]
        if checker.possible.admit(victim, *later):
            for each in self.calls:
                checker.note(each.planned)
        else:
            checker.possible.admit(victim)
            yield from checker.check(self.calls)

    def tell(self, narrator: StoreNarrator) -> None:
        for each in self.calls:
            remarks = filter(None, ["at once", narrator.remark_on(None, each.outcome)])
            narrator.say_call(each.call, MAIN, ", and ".join(remarks))


def open_for_cancel(step: Step, client: StoreClient) -> list[Planned]:
    """Make the calls that lead up to the one to cancel. Returns that one, and those that follow
    it at once, or nothing if the step means no call in this state."""
    first, *later = client.plan(step.inner, racing=True)
    if not first:
        return []
    client.send(first[:-1])
    client.open()
    return [first[-1], *chain(*later)]


class CancelCall(Fault):
    name = "cancel"
    rule = "cancel-is-atomic"
    mark = "cancel"

    def run(self, step: Step, client: StoreClient) -> None:
        if not (plan := open_for_cancel(step, client)):
            return
        victim, *after = plan
        how, calls = Cancel.from_args(step.args), [planned.call for planned in after]
        client.in_progress = victim.call.op
        try:
            client.sandbox.run(
                commands.cancel_then_call, client.spec, MAIN, victim.call, how, calls
            )
        except Halted:
            self.record(client, victim, step, after)
            if waiting := client.sandbox.news and after[len(client.sandbox.news) - 1 :]:
                client.record_calls(waiting, [UNKNOWN])
            raise
        self.record(client, victim, step, after)

    def record(
        self, client: StoreClient, victim: Planned, step: Step, after: Sequence[Planned]
    ) -> None:
        """Record what `cancel_then_call` has just reported."""
        ending, *outcomes = client.sandbox.news or [Cancelled(True, False, True, None)]
        client.faults_landed += ending.sent
        struck = Struck(self, step, ending.where) if ending.sent else None
        interrupted = ending.came_out or ending.problem
        if interrupted:
            client.record(Interrupted(victim, UNKNOWN, struck=struck))
        else:
            client.record(Called(victim, ending.outcome, struck=struck))
        if struck:
            client.record(CancelEnded(victim, ending))
        if interrupted:
            client.record(
                FollowedAtOnce(victim.call, list(map(Called, after, outcomes, strict=False)))
            )
        else:
            client.record_calls(after, outcomes)

    def at_other_points(self, step: Step, rehearse: Callable[[], list[Any]]) -> Iterator[Step]:
        return (step.but(at=at) for at in range(1, _OTHER_POINTS + 1))

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        how = Cancel.from_args(struck.step.args).describe(narrator.backend)
        return f"{how} ({struck.detail})" if struck.detail else how

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        if self.rule in setup.spec.not_applicable:
            return st.nothing()
        return step_of(self.name, calls.write | calls.any, at=range(1, 7), how=("task", "scope"))

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        yield [Step("unsent", inner=step.inner)]

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        rules = f"{self.rule} {_PASSES}"
        if setup.shares:
            yield sweep("cancel and share", self.rule, cancel_sweeps.beside_a_second_handle)
        for op in writes(setup.spec):
            yield sweep(f"cancel {op.name}", rules, partial(cancel_sweeps.at_each_await, ops=[op]))
        yield sweep(
            "cancel reads", rules, partial(cancel_sweeps.at_each_await, ops=reads(setup.spec))
        )
        if self.rule not in setup.spec.not_applicable:
            yield sweep(
                "repeated cancels", f"{self.rule} no-hang", cancel_sweeps.again_and_again, 2
            )
