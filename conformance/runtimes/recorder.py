"""The seams that a runtime is given. Each records its calls, and suffers the faults ordered.

Behind each is the kit's script, or the subject's own seam when that is being tried in place.
"""

import random
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import anyio.lowlevel

from conformance.core.kinds import KINDS, SEAMS
from conformance.core.values import plain
from conformance.injection import kill
from conformance.injection.cancel import is_cancel
from conformance.runtimes import script
from conformance.runtimes.history import Fact, Order, steps_in
from conformance.runtimes.settings import Settings
from conformance.sandbox.guest import Guest
from conformance.seams import (
    Action,
    ActionOutcome,
    Definition,
    Event,
    ModelReply,
    ModelRequest,
    Record,
    RunFinished,
    RunStarted,
    SeqConflict,
    StopReason,
    decode,
    encode,
)
from conformance.seams.codec import from_json


class Crash(BaseException):
    """Unwinds a process that is supposed to be dead. Nothing it does from then on has effect."""


class Abort(BaseException):
    """A `BaseException` from the sink."""


ERRORS: dict[str, Callable[[str], BaseException]] = {
    "OSError": OSError,
    "TimeoutError": TimeoutError,
    "ConnectionError": ConnectionError,
    "KeyError": KeyError,
    "ValueError": ValueError,
    "RuntimeError": RuntimeError,
    "Exception": Exception,
    "SeqConflict": SeqConflict,
    "ExceptionGroup": lambda text: ExceptionGroup(text, [ValueError(text), OSError(text)]),
    "BaseException": Abort,
}
_METHODS = {name: KINDS[name].methods for name in SEAMS}
_SLOW = {"slow-store": "append", "slow-sink": "emit", "slow-model": "model"}


class ScriptedStore:
    def __init__(self) -> None:
        self.logs: dict[str, list[bytes]] = {}

    async def append(self, run_id: str, seq: int, record: Record) -> None:
        line, log = encode(record), self.logs.setdefault(run_id, [])
        if seq != len(log) + 1:
            raise SeqConflict(f"run {run_id!r} takes seq {len(log) + 1} next, not {seq}")
        log.append(line)

    async def read(self, run_id: str) -> Sequence[Record]:
        return [decode(line) for line in self.logs.get(run_id, ())]


@dataclass
class Caller:
    """The state of one order while it is carried out."""

    order: Order
    steps_done: int
    counts: Counter[str] = field(default_factory=Counter)
    errors: dict[str, BaseException] = field(default_factory=dict)  # the last from each seam
    cancelled: bool = False
    stop: Callable[[], None] = lambda: None


class Recorder:
    """All five seams of one process. `own` maps a seam's name to the subject, if in place."""

    def __init__(self, guest: Guest, store: Any, own: Mapping[str, Any], clock: count[int]) -> None:
        self.store = store
        self.callers: dict[str, Caller] = {}
        self.dead = False
        self.peek: Callable[[str], Awaitable[Sequence[Record]]] | None = None
        self._guest, self._own, self._clock = guest, own, clock
        self._definitions: dict[object, Definition] = {}
        self._random = random.Random(0)

    def definition(self, settings: Settings) -> Definition:
        """Runs with equal settings share one. Others get their own, as parameters never change."""
        key = settings.has_sink, frozenset(settings.values.items())
        if key not in self._definitions:
            seams: dict[str, Any] = {name: _Seam(self, name, settings) for name in _METHODS}
            seams["sink"] = seams["sink"] if settings.has_sink else None
            self._definitions[key] = Definition(**seams)
        return self._definitions[key]

    def parameters_of(self, name: str, settings: Settings) -> Mapping[str, str]:
        own = self._own[name].parameters() if name in self._own else {}
        return {**own, **settings.group(name)}

    def mark(self, caller: Caller, moment: str) -> Fact:
        fact = Fact(caller.order.number, moment, next(self._clock))
        self._guest.report(fact)
        return fact

    async def append(self, run_id: str, seq: int, record: Record) -> None:
        async with self._recorded("append", run_id, record, seq) as (caller, fact):
            await self.store.append(run_id, seq, record)
            fact.landed = True
            caller.steps_done += len(steps_in([record]))

    async def read(self, run_id: str) -> Sequence[Record]:
        async with self._recorded("read", run_id):
            records: Sequence[Record] = await self.store.read(run_id)
        return records

    async def call(self, request: ModelRequest) -> ModelReply:
        async with self._recorded("model", request.run_id, request) as (caller, fact):
            turns, sample = caller.order.script, caller.order.args.get("sample")
            if "model" in self._own:  # it may cost money, so it is given samples only
                reply: ModelReply = await self._own["model"].call(from_json(ModelRequest, sample))
            elif sample and "parser" in self._own:
                reply = from_json(ModelReply, sample)
            else:
                turn = turns[caller.steps_done] if caller.steps_done < len(turns) else "answer"
                reply = script.reply(turn, self._token(caller, "model"))
            fact.result = plain(reply)
        return reply

    def parse(self, reply: ModelReply) -> Any:
        caller = self._caller(None)
        fact = self._begin(caller, "parse", reply)
        try:
            self._strike(caller, fact, caller.counts["parse"], after=False)
            parsed = self._own.get("parser", script).parse(reply)
            fact.result = plain(parsed)
            return parsed
        except Exception as error:
            fact.failure, caller.errors["parse"] = "error", error
            raise
        finally:
            self._end(fact)

    async def execute(self, action: Action) -> ActionOutcome:
        async with self._recorded("execute", action.run_id, action) as (caller, fact):
            if "executor" in self._own:  # it may do harm, so it is given samples only
                sample = from_json(Action, caller.order.args["sample"])
                outcome: ActionOutcome = await self._own["executor"].execute(sample)
            else:
                outcome = script.execute(action, self._token(caller, "execute"))
            fact.result = plain(outcome)
        return outcome

    async def emit(self, event: Event) -> None:
        async with self._recorded("emit", event.run_id, event) as (caller, _):
            args = caller.order.args
            if caller.counts["emit"] in args.get("sink_fails", ()):
                # The same object each time, which tempts a loop to count it once.
                raise caller.errors.get("emit") or ERRORS[args.get("error", "OSError")]("sink down")
            if "sink" in self._own:
                await self._own["sink"].emit(event)

    @asynccontextmanager
    async def _recorded(
        self, seam: str, run_id: str, argument: Any = None, seq: int = 0
    ) -> AsyncIterator[tuple[Caller, Fact]]:
        caller = self._caller(run_id)
        fact = self._begin(caller, seam, argument, seq)
        nth = caller.counts[seam]
        try:
            if seam == "emit" and self.peek:
                fact.readable = plain(list(await self.peek(run_id)))
            await self._pause(caller, seam)
            await self._let_rival_in(caller, fact, nth)
            self._strike(caller, fact, nth, after=False)
            yield caller, fact
            self._strike(caller, fact, nth, after=True)
            await self._pause(caller, None)
        except BaseException as error:
            caller.errors[seam] = error
            fact.failure = _classify(error, seam)
            raise
        finally:
            self._end(fact)

    def _caller(self, run_id: str | None) -> Caller:
        if self.dead:
            raise Crash
        return self.callers.get(run_id or "") or list(self.callers.values())[-1]

    def _begin(self, caller: Caller, seam: str, argument: Any, seq: int = 0) -> Fact:
        caller.counts[seam] += 1
        fact = self.mark(caller, seam)
        fact.argument, fact.seq = plain(argument), seq
        return fact

    def _end(self, fact: Fact) -> None:
        if self.dead:
            fact.failure = None
        else:
            fact.ended = next(self._clock)
        self._guest.report(fact)

    def _token(self, caller: Caller, seam: str) -> str:
        return f"{caller.order.settings.run_id}{caller.order.number}.{caller.counts[seam]}"

    async def _pause(self, caller: Caller, seam: str | None) -> None:
        pace = caller.order.args.get("pace", "ticks")
        uneven = self._random.choice((0, 0, 1, 2, 5))
        ticks = {"instant": 0, "sparse": int(seam == "model"), "uneven": uneven}.get(pace, 1)
        if caller.cancelled and seam in ("model", "execute"):
            ticks = 12  # time enough for a cancel that is on its way down to arrive
        if seam and _SLOW.get(pace) == seam:
            await self._guest.clock.linger(64)
        began_freely = not caller.cancelled
        await _let_pass(ticks)
        if began_freely and caller.cancelled and seam == "append":
            await _let_pass(caller.order.twist("write_lags"))  # if shielded, it lands late
        if caller.cancelled and seam in ("model", "execute") and caller.order.twist("call_hangs"):
            await self._hang(caller)
        if self.dead:
            raise Crash

    async def _hang(self, caller: Caller) -> None:
        """Wait for the cancel to get through, for longer than any grace that a runtime may give."""
        clock = self._guest.clock
        for moment, seconds in (("cancel held back", 0.5), ("cancel withheld", 1000)):
            end = clock.now() + seconds
            await clock.linger(seconds)
            if clock.now() >= end:  # where time is not free, nothing has been shown
                self.mark(caller, moment)

    def _strike(self, caller: Caller, fact: Fact, nth: int, *, after: bool) -> None:
        fault = caller.order.fault
        if fault is None:
            return
        if (
            caller.order.twist("store_breaks")
            and caller.cancelled
            and fact.seam in ("append", "read")
        ):
            raise OSError("store down")
        if fault.op in ("rival", "cancel") or not _is_due(fault.args, fact, nth, after):
            return
        self.mark(caller, fault.op)
        if fault.op == "fail":
            raise ERRORS[fault.args.get("error", "OSError")](f"{fact.seam} down")
        if fault.op == "kill":
            self._guest.report(fact)  # as it stands, since it will never end
            kill.die(self._guest)
        self.dead = True
        for each in self.callers.values():
            each.stop()
        raise Crash

    async def _let_rival_in(self, caller: Caller, fact: Fact, nth: int) -> None:
        """Write what a second owner of the run might: the same next record, or a cancel."""
        fault, run_id = caller.order.fault, caller.order.settings.run_id
        if fault is None or fault.op != "rival" or not _is_due(fault.args, fact, nth, False):
            return
        log = await self.store.read(run_id)
        record = RunFinished(stop_reason=StopReason.CANCELLED)
        if fact.seam == "append" and (
            fault.args.get("same") or isinstance(fact.argument, RunStarted)
        ):
            record = fact.argument
        elif fact.seam == "model" and fault.args.get("same"):
            record = log[-1]
        await self.store.append(run_id, len(log) + 1, record)
        self.mark(caller, "rival").argument = record


class _Seam:
    """One seam's share of the recorder, so that a runtime sees five objects."""

    def __init__(self, recorder: Recorder, name: str, settings: Settings) -> None:
        self.parameters = lambda: recorder.parameters_of(name, settings)
        self.__dict__ |= {method: getattr(recorder, method) for method in _METHODS[name]}


async def _let_pass(ticks: int) -> None:
    for _ in range(ticks):
        await anyio.lowlevel.checkpoint()


def _is_due(args: Mapping[str, Any], fact: Fact, nth: int, after: bool) -> bool:
    place = args.get("seam", "append"), args.get("nth", 1), args.get("after", False)
    return place == (fact.seam, nth, after)


def _classify(error: BaseException, seam: str) -> str:
    if is_cancel(error):
        return "cancel"
    if isinstance(error, SeqConflict) and seam == "append":
        return "conflict"
    return "error" if isinstance(error, Exception) else "abort"
