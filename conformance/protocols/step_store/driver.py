"""Makes the calls, with the harness' own types. It is imported once its version is known to fit."""

from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from pydantic_ai import messages
from pydantic_ai_harness import step_persistence

from conformance.protocols.step_store.model import Record
from conformance.stores.spec import Call, Caller

_EPOCH = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
_TIMES = ("timestamp", "started_at", "ended_at")
_RECORDS: dict[str, type] = {
    "register_run": step_persistence.RunRecord,
    "append_event": step_persistence.StepEvent,
    "save_snapshot": step_persistence.ContinuableSnapshot,
    "record_tool_effect": step_persistence.ToolEffectRecord,
}
_PARTS: dict[str, type] = {
    "user-prompt": messages.UserPromptPart,
    "text": messages.TextPart,
    "tool-call": messages.ToolCallPart,
    "tool-return": messages.ToolReturnPart,
}
_RECORD_FIELDS = (
    *("run_id", "conversation_id", "parent_run_id", "agent_name", "registration_id", "metadata"),
    *("kind", "step_index", "error", "state", "messages", "idempotency_key", *_TIMES),
    *("tool_call_id", "tool_name", "status", "effect_summary"),
)
_PART_FIELDS = ("part_kind", "content", "tool_name", "tool_call_id", "args")

# pydantic builds this on first use, which every fork would otherwise pay for.
messages.ModelMessagesTypeAdapter.rebuild()


async def perform(store: Any, call: Call, caller: Caller) -> Any:
    method = getattr(store, call.op)
    if "record" not in call.args:
        found = await method(**call.args)
        if call.op != "list_events":  # `EventKind` forbids changing an event
            caller.owns(found)
        return [*map(_view, found)] if isinstance(found, list | tuple) else found and _view(found)
    if "unless_there" in call.args and await store.get_run(run_id=call.key):
        return None  # as `StepPersistence` does, when an earlier try may have landed
    record = _native(_RECORDS[call.op], call.args["record"], call.args.get("utc_offset", 0))
    await method(record if call.op == "append_event" else caller.owns(record))
    return None


def _native(cls: type, record: Record, utc_offset: int) -> Any:
    fields, zone = dict(record), timezone(timedelta(hours=utc_offset))
    for name in fields.keys() & _TIMES:
        fields[name] = (_EPOCH + timedelta(seconds=fields[name])).astimezone(zone)
    if "messages" in fields:
        fields["messages"] = [*map(_message, fields["messages"])]
    return cls(**fields)


def _message(message: Record) -> Any:
    parts = [*map(_part, message["parts"])]
    if message["kind"] == "response":
        return messages.ModelResponse(parts, timestamp=_EPOCH)
    return messages.ModelRequest(parts, instructions=message.get("instructions"))


def _part(part: Record) -> Any:
    fields = dict(part)
    if part["part_kind"] in ("user-prompt", "tool-return"):
        fields["timestamp"] = _EPOCH  # so that a turn is the same in each snapshot that has it
    if isinstance(part.get("content"), list):
        text, image = part["content"]
        fields["content"] = [text, messages.BinaryContent(image["data"], media_type="image/png")]
    return _PARTS[part["part_kind"]](**fields)


def _view(record: Any) -> dict[str, Any]:
    view = _fields(record, *_RECORD_FIELDS)
    for name in view.keys() & _TIMES:
        moment = view[name]
        view[name] = (moment - _EPOCH).total_seconds() if moment.tzinfo else f"naive {moment}"
    if "messages" in view:
        view["messages"] = [
            _fields(message, "kind", "instructions") | {"parts": [*map(_part_view, message.parts)]}
            for message in view["messages"]
        ]
    return view


def _part_view(part: Any) -> dict[str, Any]:
    view = _fields(part, *_PART_FIELDS)
    if isinstance(view.get("content"), list):
        view["content"] = [_fields(each, "data") or each for each in view["content"]]
    return view


def _fields(value: Any, *names: str) -> dict[str, Any]:
    return {name: found for name in names if (found := getattr(value, name, None)) is not None}
