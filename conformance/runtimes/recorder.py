"""The seams that a runtime is given. Each records its calls, and lets the order's fault act.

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
from conformance.injection.cancel import is_cancel
from conformance.runtimes import script
from conformance.runtimes.fault import Fault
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
    SeqConflict,
    decode,
    encode,
)
from conformance.seams.codec import from_json


class Crashed(BaseException):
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

    async def read(self, run_id: str, start: int = 0) -> Sequence[Record]:
        return [decode(line) for line in self.logs.get(run_id, [])[start:]]


@dataclass
class Caller:
    """The state of one order while it is carried out."""

    recorder: Recorder
    order: Order
    fault: Fault
    steps_done: int
    stop: Callable[[], None]
    counts: Counter[str] = field(default_factory=Counter)
    errors: dict[str, BaseException] = field(default_factory=dict)  # the last from each seam
    cancel: Fact | None = None

    def mark(self, moment: str) -> Fact:
        fact = Fact(moment, next(self.recorder.clock), order=self.order.number)
        self.recorder.guest.report(fact)
        return fact


class Recorder:
    """All five seams of one process. `own` maps a seam's name to the subject, if in place."""

    def __init__(self, guest: Guest, store: Any, own: Mapping[str, Any], clock: count[int]) -> None:
        self.store = store
        self.callers: dict[str, Caller] = {}
        self.dead = False
        self.peek: Callable[[str], Awaitable[Sequence[Record]]] | None = None
        self.guest, self.clock, self._own = guest, clock, own
        self._definitions: dict[object, Definition] = {}
        self._random = random.Random(0)

    def definition(self, settings: Settings) -> Definition:
        """Runs with equal settings share one. Others get their own, as parameters never change."""
        key = settings.has_sink, settings.edit
        if key not in self._definitions:
            seams: dict[str, Any] = {name: _Seam(self, name, settings) for name in _METHODS}
            seams["sink"] = seams["sink"] if settings.has_sink else None
            self._definitions[key] = Definition(**seams)
        return self._definitions[key]

    def parameters_of(self, name: str, settings: Settings) -> Mapping[str, str]:
        own = self._own[name].parameters() if name in self._own else {}
        return {**own, **settings.group(name)}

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
            caller.fault.strike(caller, fact, after=False)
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
        try:
            if seam == "emit" and self.peek:
                fact.readable = plain(list(await self.peek(run_id)))
            await self._pause(caller, seam)
            await caller.fault.delay(caller, fact)
            caller.fault.strike(caller, fact, after=False)
            yield caller, fact
            caller.fault.strike(caller, fact, after=True)
            await self._pause(caller, None)
        except BaseException as error:
            caller.errors[seam] = error
            fact.failure = _classify(error, seam)
            raise
        finally:
            self._end(fact)

    def _caller(self, run_id: str | None) -> Caller:
        if self.dead:
            raise Crashed
        return self.callers.get(run_id or "") or list(self.callers.values())[-1]

    def _begin(self, caller: Caller, seam: str, argument: Any, seq: int = 0) -> Fact:
        caller.counts[seam] += 1
        fact = caller.mark(seam)
        fact.argument, fact.seq, fact.nth = plain(argument), seq, caller.counts[seam]
        return fact

    def _end(self, fact: Fact) -> None:
        if self.dead:
            fact.failure = None
        else:
            fact.ended = next(self.clock)
        self.guest.report(fact)

    def _token(self, caller: Caller, seam: str) -> str:
        return f"{caller.order.settings.run_id}{caller.order.number}.{caller.counts[seam]}"

    async def _pause(self, caller: Caller, seam: str | None) -> None:
        pace = caller.order.args.get("pace", "ticks")
        uneven = self._random.choice((0, 0, 1, 2, 5))
        ticks = {"instant": 0, "sparse": int(seam == "model"), "uneven": uneven}.get(pace, 1)
        if caller.cancel and seam in ("model", "execute"):
            ticks = 12  # time enough for a cancel that is on its way down to arrive
        if seam and _SLOW.get(pace) == seam:
            await self.guest.clock.linger(64)
        await let_pass(ticks)
        if self.dead:
            raise Crashed


class _Seam:
    """One seam's share of the recorder, so that a runtime sees five objects."""

    def __init__(self, recorder: Recorder, name: str, settings: Settings) -> None:
        self.parameters = lambda: recorder.parameters_of(name, settings)
        self.__dict__ |= {method: getattr(recorder, method) for method in _METHODS[name]}


async def let_pass(ticks: int) -> None:
    for _ in range(ticks):
        await anyio.lowlevel.checkpoint()


def _classify(error: BaseException, seam: str) -> str:
    if is_cancel(error):
        return "cancel"
    if isinstance(error, SeqConflict) and seam == "append":
        return "conflict"
    return "error" if isinstance(error, Exception) else "abort"
