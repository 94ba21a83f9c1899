"""`events.jsonl`: its envelope, and the order that the loop's own event types keep."""

from collections import defaultdict
from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec

from conformance.audit.findings import Fault, Objection

_INTENT_OF = {
    "model_completed": "model_request_created",
    "tool_call_completed": "tool_call_requested",
    "tool_call_failed": "tool_call_requested",
}
_ENDS = {
    f"{what}_{how}"
    for what in ("run", "invocation")
    for how in ("completed", "partial_success", "failed", "cancelled")
}
_STARTS = {"run_started", "run_created"}
_RESUMES = {"run_resumed", "invocation_resumed"}
_LOOP_TYPES = {*_STARTS, *_RESUMES, *_INTENT_OF, *_INTENT_OF.values(), *_ENDS}
_MOST_COMPARED = 1000  # invocations, the newest first, when a result does not name its own

_Name = Annotated[str, msgspec.Meta(min_length=1)]
_Waiting = dict[str | None, int]  # how many intents have no result yet, by call id


class _Scope(msgspec.Struct, rename="camel", gc=False):
    invocation_id: Any = None


class _Payload(msgspec.Struct, rename="camel", gc=False):
    """A payload is the application's, so no shape of these keys is wrong."""

    call_id: Any = None
    record_seq: Any = None
    event_scope: _Scope | list[Any] | str | float | bool | None = None


_EMPTY = _Payload()


class Event(msgspec.Struct, rename="camel", gc=False):
    seq: Annotated[int, msgspec.Meta(ge=0)]
    id: _Name
    run_id: str
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)]
    level: Literal["debug", "info", "warn", "error"]
    type: str
    payload: _Payload | None


class Journal:
    """Follows one run, each invocation by itself. Other types may come anywhere."""

    decoder = msgspec.json.Decoder(Event)
    has_ids = True

    def __init__(self) -> None:
        self._waiting: dict[str, dict[str | None, _Waiting]] = {  # by type and invocation
            intent: defaultdict(dict) for intent in _INTENT_OF.values()
        }
        self._starters: list[str | None] = []
        self._ends: dict[str | None, int] = {}  # the line, by invocation
        self._end_of_all = 0
        self._run_enders: set[str | None] = set()
        self._ended_without_record: set[str | None] = set()

    def follow(self, event: Event, line: int) -> Objection | None:
        kind = event.type
        if kind not in _LOOP_TYPES:
            return None
        payload = event.payload or _EMPTY
        scope, call_id = payload.event_scope, payload.call_id
        invocation = scope.invocation_id if type(scope) is _Scope else None
        if type(invocation) is not str:
            invocation = None
        if type(call_id) is not str:
            call_id = None
        if kind in _RESUMES:
            self._resume(invocation, of_run=kind == "run_resumed")
            return None
        if self._ends and (end := self._end_of_all or self._ends.get(invocation)):
            if payload.record_seq is None or invocation not in self._ended_without_record:
                return Fault.STEP_AFTER_END, f"{kind} comes after the end on line {end}"
            # The store is the truth, and it has gone on where only the journal had given up.
            self._resume(invocation, of_run=invocation in self._run_enders)
        if kind in self._waiting:
            waiting = self._waiting[kind][invocation]
            waiting[call_id] = waiting.get(call_id, 0) + 1
        elif kind in _INTENT_OF:
            everyone = self._waiting[_INTENT_OF[kind]]
            if _settle(everyone[invocation], call_id):
                return None
            # A writer may name the invocation on only one event of the two.
            others = [everyone[None]] if invocation else reversed(everyone.values())
            if not any(_settle(each, call_id) for each in islice(others, _MOST_COMPARED)):
                named = f" of call {call_id!r:.80}" if call_id else ""
                return Fault.RESULT_WITHOUT_INTENT, f"{kind}{named} answers no {_INTENT_OF[kind]}"
        elif kind in _STARTS:
            self._starters = self._starters or [invocation]
        elif invocation or kind.startswith("run_"):
            self._end(invocation, line, of_run=kind.startswith("run_"))
            if invocation and kind.endswith("_failed") and payload.record_seq is None:
                self._ended_without_record.add(invocation)
        return None

    def _end(self, invocation: str | None, line: int, *, of_run: bool) -> None:
        """An end that names an invocation leaves the others free: a sub-agent may finish late."""
        self._ends[invocation] = line
        if of_run:
            self._run_enders.add(invocation)
        if invocation is None:
            self._end_of_all = line
        elif of_run and invocation in self._starters:
            self._ends[None] = line

    def _resume(self, invocation: str | None, *, of_run: bool) -> None:
        """A run may resume in another invocation's name than it ended in."""
        resumed = {invocation}
        if of_run:
            resumed |= {None, *self._run_enders}
            self._run_enders, self._end_of_all = set(), 0
        self._ended_without_record -= resumed
        for each in resumed:
            self._ends.pop(each, None)


def _settle(waiting: _Waiting, call_id: str | None) -> bool:
    """Call ids must agree only where both events have one."""
    if call_id in waiting:
        count = waiting.pop(call_id)
    elif call_id is None and waiting:
        call_id, count = waiting.popitem()
    else:
        return None in waiting and _settle(waiting, None)
    if count > 1:
        waiting[call_id] = count - 1
    return True
