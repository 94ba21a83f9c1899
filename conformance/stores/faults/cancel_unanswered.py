"""A call is cancelled while the server's reply is withheld. The next call follows at once.

The reply then arrives on a connection that nobody is reading, which is how a pool is poisoned.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from conformance.core.scenario import Scenario, Step, spread, step
from conformance.injection import cancel
from conformance.injection.relay import Hold
from conformance.running.setup import Setup
from conformance.sandbox.guest import Guest
from conformance.search.searching import Search, Searcher
from conformance.stores import commands, connections
from conformance.stores.fault import Fault
from conformance.stores.faults.cancel import (
    CancelCall,
    CancelEnded,
    FollowedAtOnce,
    Interrupted,
    open_for_cancel,
)
from conformance.stores.history import MAIN, Called, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import Planned, telling
from conformance.stores.spec import Call, Spec
from conformance.stores.states import UNKNOWN
from conformance.stores.sweeps import sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

_WITHHELD = 0.05  # seconds: time enough to cancel, and to send the next request
_AWAITS_TRIED = 6


class CancelUnanswered(Fault):
    name = "cancel_unanswered"
    rule = connections.RULE
    mark = "cancel"
    fails_calls = True

    def run(self, step: Step, client: StoreClient) -> None:
        """The reply is that of exchange `at`."""
        if not (plan := open_for_cancel(step, client)):
            return
        victim, *after = plan
        flag, relay = client.new_path(cleaned=False) / "withheld", connections.relay_of(client)
        relay.set(Hold(step.args.get("at", 1), "reply", _WITHHELD, flag))
        how, calls = _cancel_of(step), [planned.call for planned in after]
        client.in_progress = victim.call.op
        with connections.patience(client, _WITHHELD):
            try:
                client.sandbox.run(_cancel_then_call, client.spec, victim.call, how, flag, calls)
            finally:
                relay.restore()
                struck = self._record(client, step, victim, after)
            if struck:
                connections.carry_on(client, struck, connections.other_reads(client.spec))

    def _record(
        self, client: StoreClient, step: Step, victim: Planned, after: Sequence[Planned]
    ) -> Struck | None:
        """Closing the connection is a right way to deal with a cancel, so later calls may raise."""
        ending, *outcomes = client.sandbox.news or [cancel.Cancelled(True, False, True, None)]
        struck = Struck(self, step) if ending.sent else None
        client.faults_landed += ending.sent
        entry = connections.CalledUnsteadily if struck else Called
        later = list(map(entry, after, outcomes, strict=False))
        if ending.came_out or ending.problem:
            client.record(Interrupted(victim, UNKNOWN, struck=struck))
            client.record(CancelEnded(victim, ending))
            client.record(FollowedAtOnce(victim.call, later))
        else:
            for called in (Called(victim, ending.outcome, struck=struck), *later):
                client.record(called)
        for unended in after[len(later) :][:1] if client.sandbox.news else ():
            client.in_progress = unended.call.op
            client.record(entry(unended, UNKNOWN))
        return struck

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        means = _cancel_of(struck.step).describe(narrator.backend).split()[0]
        return f"{means} while reply {struck.step.args.get('at', 1)} is on its way"

    def unavailable(self, setup: Setup) -> str | None:
        return connections.unavailable(setup) or setup.spec.not_applicable.get(CancelCall.rule)

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return step_of(
            self.name,
            calls.any,
            calls.read | calls.plain_write,
            at=(1, 2, 3),
            how=("task", "scope"),
        )

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        """If a plain cancel does the same harm, the network is not to blame."""
        yield [Step("unsent", inner=step.inner)]
        for at in range(1, _AWAITS_TRIED + 1) if CancelCall.rule in setup.rules else ():
            yield [Step(CancelCall.name, {**step.args, "at": at}, step.inner)]

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("cancel before the reply", f"{CancelCall.rule} {self.rule}", _sweep)


def _cancel_of(step: Step) -> cancel.Cancel:
    return cancel.Cancel(how=step.args.get("how", "scope"))


async def _cancel_then_call(
    guest: Guest,
    spec: Spec[Any],
    victim: Call,
    how: cancel.Cancel,
    flag: Path,
    after: Sequence[Call],
) -> None:
    call = partial(commands.call, guest, spec, MAIN, victim)
    guest.report(await cancel.call_and_cancel(guest, call, how, is_due=flag.exists))
    await commands.call_each(guest, spec, MAIN, after)


def _sweep(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write, most = spec.warm_up[0], max(searcher.budget.points // 5, 2)
    styles = cancel.means(searcher.backend)
    for victim in (telling(spec, op) for op in spec.ops):
        exchanges = searcher.play(*spec.warm_up, step("list_exchanges", victim)).points
        for at in [*spread(exchanges[:-1], most - 1), *exchanges[-1:]]:
            for turn, follower in enumerate([write, *connections.other_reads(spec)[-1:]]):
                style = styles[(at + turn) % len(styles)]
                fault = Step(CancelUnanswered.name, {"at": at, **style}, (victim, follower))
                searcher.play(*spec.warm_up, fault)
