"""`events.jsonl`: its envelope, and the order that the loop's own event types keep."""

from collections import OrderedDict
from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec

from conformance.auditing.findings import Fault, Objection

_INTENTS = {"model_request_created", "tool_call_requested"}
_INTENT_OF = {
    "model_completed": "model_request_created",
    "tool_call_completed": "tool_call_requested",
    "tool_call_failed": "tool_call_requested",
}
_ENDS = {"run_completed", "run_partial_success", "run_failed", "run_cancelled"}
_LOOP_TYPES = {"run_started", *_INTENTS, *_INTENT_OF, *_ENDS}
_MOST_COMPARED = 1000  # open intents, when a result does not name its own exactly

_Name = Annotated[str, msgspec.Meta(min_length=1)]
_Call = tuple[str, str | None, str | None]  # the intent's type, its invocation and its call id


class _Scope(msgspec.Struct, rename="camel", gc=False):
    invocation_id: Any = None


class _Payload(msgspec.Struct, rename="camel", gc=False):
    """A payload is the application's, so no shape of these two keys is wrong."""

    call_id: Any = None
    event_scope: _Scope | list[Any] | str | float | bool | None = None


class Event(msgspec.Struct, rename="camel", gc=False):
    seq: Annotated[int, msgspec.Meta(ge=0)]
    id: _Name
    run_id: str
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)]
    level: Literal["debug", "info", "warn", "error"]
    type: str
    payload: _Payload


class Journal:
    """Follows one run, each invocation by itself. Other types may come anywhere."""

    decoder = msgspec.json.Decoder(Event)
    has_ids = True

    def __init__(self) -> None:
        self._open: OrderedDict[_Call, int] = OrderedDict()
        self._ends: dict[str | None, int] = {}  # the line, by invocation; `None` is the whole run

    def follow(self, event: Event, line: int) -> Objection | None:
        kind = event.type
        if kind not in _LOOP_TYPES:
            return None
        scope, call_id = event.payload.event_scope, event.payload.call_id
        invocation = scope.invocation_id if type(scope) is _Scope else None
        if type(invocation) is not str:
            invocation = None
        if type(call_id) is not str:
            call_id = None
        if self._ends and (end := self._ends.get(invocation) or self._ends.get(None)):
            return Fault.STEP_AFTER_END, f"{kind} comes after the end on line {end}"
        if kind in _INTENTS:
            call = (kind, invocation, call_id)
            self._open[call] = self._open.get(call, 0) + 1
        elif kind in _INTENT_OF:
            call = (_INTENT_OF[kind], invocation, call_id)
            if not (self._settle(call) or self._settle_alike(call)):
                named = f" of call {call_id!r:.80}" if call_id else ""
                return Fault.RESULT_WITHOUT_INTENT, f"{kind}{named} answers no {call[0]}"
        elif kind in _ENDS:
            self._ends[invocation] = line
        return None

    def _settle(self, call: _Call) -> bool:
        waiting = self._open.pop(call, 0)
        if waiting > 1:
            self._open[call] = waiting - 1
        return waiting > 0

    def _settle_alike(self, call: _Call) -> bool:
        """A writer may name the invocation or the call on only one event of the two."""
        kind, invocation, call_id = call
        for other in islice(reversed(self._open), _MOST_COMPARED):
            if (
                (not call_id or other[2] in (call_id, None))
                and (not invocation or other[1] in (invocation, None))
                and other[0] == kind
            ):
                return self._settle(other)
        return False
