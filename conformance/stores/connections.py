"""What the faults that break a store's connection to its server have in common.

Such a step strikes its first inner call, and makes the others on the same handle. Any of them may
raise, since a pool can hold dead connections for as long as it likes. For the same reason the step
ends by going on in a new process, after which an error has no excuse again.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import anyio

from conformance.core.history import Entry, Restarted
from conformance.core.scenario import Scenario, Step
from conformance.core.tracebacks import Raised
from conformance.core.violations import Breaches, breach
from conformance.injection.relay import Relay
from conformance.running.setup import Setup
from conformance.sandbox.guest import Guest, close_handle, ping
from conformance.sandbox.sandbox import KitError
from conformance.search.searching import Searcher
from conformance.stores import commands
from conformance.stores.checker import StoreChecker
from conformance.stores.history import MAIN, Called, Looked, Opened, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import Planned, reads, variations
from conformance.stores.spec import Call, Refused, Spec
from conformance.stores.states import UNKNOWN
from conformance.stores.sweeps import REOPEN
lazy from conformance.stores.client import StoreClient

RULE = "survives-lost-connection"
A_FEW_SECONDS = 3.0
OUTLASTED = "outlasted"  # among a client's `points` if the subject waited for the fault to end

_NO_SERVER = "pass server=URL (--server URL), and have the factory connect to its `server` argument"
_BACKOFF_SECONDS = 8  # that a subject may spend on reconnecting, before it counts as hung
_TRIES = 8  # at reading, before a handle is taken for dead: each may only use up a dead connection
_MOST_PAUSES = 20
# A model may refuse a call with one of these, but a driver raises them too.
_VAGUE_ERRORS = {"Exception", "OSError", "RuntimeError", "ValueError", "TimeoutError", "EOFError"}


@dataclass(frozen=True)
class CalledUnsteadily(Called):
    """A call while the connection breaks, or after. It may raise, but not answer wrongly."""

    def check(self, checker: StoreChecker) -> Breaches:
        if not isinstance(self.outcome, Raised):
            yield from super().check(checker)
        elif _is_a_refusal(checker, self.call, self.outcome):
            yield from self.struck.check(checker) if self.struck else ()
            yield from checker.check_call(replace(self, struck=None))
        else:
            checker.note(self.planned, self.struck)
            if checker.spec.op(self.call.op).writes:
                checker.doubt(self.call)

    def tell(self, narrator: StoreNarrator) -> None:
        """A read that raised afterwards shows nothing, and there may be many."""
        is_write = narrator.spec.op(self.call.op).writes
        if self.struck or is_write or not isinstance(self.outcome, Raised):
            super().tell(narrator)


def _is_a_refusal(checker: StoreChecker, call: Call, error: Raised) -> bool:
    """Whether it is the error by which the model says "no such thing" or "already there". The
    caller would believe that, so it is an answer, which a broken connection does not excuse."""
    spec, now = checker.spec, checker.possible.states
    states = [*now, *(spec.apply(each, call)[0] for each in now), spec.empty()]
    return any(each not in _VAGUE_ERRORS for each in _as_the_models(spec, states, call, error))


def _as_the_models(spec: Spec[Any], states: Sequence[Any], call: Call, error: Raised) -> list[str]:
    """The model's errors for a call, in these states, that the subject's could stand for."""
    found = []
    for state in states:
        # The call may make no sense in that state, and a spec need not expect an error here.
        with suppress(Exception):
            wanted = spec.apply(state, call)[1]
            if isinstance(wanted, Refused) and spec.agrees(call, error, wanted):
                found.append(wanted.error)
    return found


@dataclass(frozen=True)
class StayedBroken(Entry):
    rule: str
    read: Planned
    error: Raised

    def check(self, checker: StoreChecker) -> Breaches:
        message = "the handle does not work again once the server is back"
        found = breach(self.rule, message, repr(self.error), "a new connection", self.error)
        yield replace(found, advice="no data is lost, and no protocol promises to reconnect")

    def tell(self, narrator: StoreNarrator) -> None:
        narrator.say_call(self.read.call, MAIN, f"raises, {_TRIES} times in a row", "failure")


def unavailable(setup: Setup) -> str | None:
    return setup.why_no_restart if setup.subject.server else _NO_SERVER


def simpler(step: Step, setup: Setup) -> Iterator[Scenario]:
    """The calls that the fault may have led to, and the restart that follows it, without it."""
    yield [Step("unheard", inner=step.inner[:1]), *step.inner[1:]]
    if "survives-reopen" in setup.rules:
        yield [*step.inner, REOPEN]


def other_reads(spec: Spec[Any]) -> list[Step]:
    """Reads whose answers differ from a look's. A handle that gives each call the reply to the one
    before would seem right if it were only asked the same again."""
    elsewhere = [Step(op.name, {"key": "b"}) for op in reads(spec)[:1]]
    # Another key may have a connection of its own.
    return elsewhere + [each for op in reads(spec) for each in variations(op) if each.args][:1]


def times_to_wear(searcher: Searcher) -> int:
    return max(searcher.budget.wear // 6, 12)


def relay_of(client: StoreClient) -> Relay:
    """The relay, running. Only a replay file can ask for one that is not there."""
    if not client.sandbox.relay:
        raise KitError(f"these steps need a server: {_NO_SERVER}")
    if not client.sandbox.running:
        client.sandbox.run(ping)
    return client.sandbox.relay


def count_exchanges(step: Step, client: StoreClient) -> list[int]:
    """A rehearsal. If the subject is not open yet, opening it is part of the call."""
    planned, relay = client.lead_up_to(step.inner[0]), relay_of(client)
    relay.set(None)
    client.send([planned])
    return list(range(1, relay.exchanges + 1))


def disturb(
    client: StoreClient, struck: Struck, begin: Callable[[Relay], None], seconds: float = 0
) -> None:
    """Perform a step whose fault `begin` sets going, and which lasts for at most `seconds`."""
    first, *later = struck.step.inner
    planned = client.lead_up_to(first)
    with patience(client, seconds):
        if strike(client, planned, struck, begin):
            carry_on(client, struck, later)
            return
    for each in later:
        client.perform(each)


def strike(
    client: StoreClient, planned: Planned, struck: Struck, begin: Callable[[Relay], None]
) -> bool:
    """Make a call under the fault, opening the subject if need be. Returns whether it landed."""
    relay = relay_of(client)
    relay.set(None)
    begin(relay)
    error = None if MAIN in client.open_handles else client.try_to_open(MAIN)
    in_opening = relay.has_struck and (error or relay.exchanges)
    outcome: Any = UNKNOWN
    try:
        outcome = UNKNOWN if error else _outcome_of(client, planned)
    finally:
        relay.restore()
        landed = struck if relay.has_struck else None
        client.faults_landed += bool(landed)
        client.points += [OUTLASTED] * relay.was_outlasted
        if error or in_opening:
            client.record(Opened(MAIN, error, landed))
        if not error:
            entry = CalledUnsteadily if landed else Called
            client.record(entry(planned, outcome, struck=None if in_opening else landed))
    return bool(landed)


def carry_on(client: StoreClient, struck: Struck, later: Sequence[Step]) -> None:
    """Use the handle that was struck, read everything through it, and then through a new one."""
    if MAIN in client.open_handles:
        come_to_rest(client)
        for each in later:
            try_calls(client, client.plan_from(client.state, [each], racing=True)[0])
        try_to_look(client, struck)
    client.in_progress = "closing"
    for handle in sorted(client.open_handles, reverse=True):
        client.sandbox_of(handle).run(close_handle, handle)  # which may raise too
    client.open_handles.clear()
    client.sandbox.stop()
    client.record(Restarted(elsewhere=True))
    client.open()
    client.look(is_told=False)


def try_calls(client: StoreClient, plan: Sequence[Planned]) -> tuple[Planned, Raised] | None:
    """Make calls until one raises an error that is not the right answer, and return that one."""
    for planned in plan:
        states = client.checker.possible.states
        outcome: Any = UNKNOWN
        try:
            outcome = _outcome_of(client, planned)
        finally:
            client.record(CalledUnsteadily(planned, outcome))
        if isinstance(outcome, Raised) and not _as_the_models(
            client.spec, states, planned.call, outcome
        ):
            return planned, outcome
    return None


def try_to_look(client: StoreClient, struck: Struck) -> bool:
    """Returns whether the handle works again. Each read has tries of its own, since each key may
    have its own connections."""
    failures = Counter[tuple[str, str]]()
    while failure := try_calls(client, [Planned(call, is_look=True) for call in client.looks()]):
        read = failure[0].call.op, failure[0].call.key
        failures[read] += 1
        if failures[read] == _TRIES:
            client.record(StayedBroken(struck.fault.rule, *failure))
            return False
        client.sandbox.run(_pause, 0.002 * failures[read])
    client.record(Looked((), is_told=False))
    return True


def come_to_rest(client: StoreClient) -> None:
    """A call that gave up may have left a task or a thread to finish its write."""
    relay = relay_of(client)
    for _ in range(_MOST_PAUSES):
        exchanges = relay.exchanges
        client.sandbox.run(_pause, 0)
        relay.restore()
        if relay.exchanges == exchanges:
            return


@contextmanager
def patience(client: StoreClient, seconds: float) -> Iterator[None]:
    """Waiting for the network to come back is no hang."""
    sandbox = client.sandbox
    before = sandbox.patience, sandbox.grace
    sandbox.patience, sandbox.grace = before[0] + seconds, before[1] + _BACKOFF_SECONDS
    try:
        yield
    finally:
        sandbox.patience, sandbox.grace = before


def _outcome_of(client: StoreClient, planned: Planned) -> Any:
    client.in_progress = planned.call.op
    client.sandbox.run(commands.call_each, client.spec, MAIN, [planned.call])
    return client.sandbox.news[0]


async def _pause(guest: Guest, seconds: float) -> None:
    await anyio.sleep(seconds)
    await guest.clock.settle()
