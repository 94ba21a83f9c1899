"""A journal event as a line of `events.jsonl`: plain JSON, which any language can read."""

from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import get_args

import orjson

from conformance.seams import JournalEvent, Json, Level
from reference_impls.line_log import DamagedLog, Entry

_LEVELS = get_args(Level)


def plain_copy(payload: Mapping[str, Json]) -> dict[str, Json]:
    """The payload as a reader will get it, or a `ValueError` if that would differ."""
    given = dict(payload)
    try:
        # Wrapped as in a line, so that too deep a value is refused here.
        copy: dict[str, Json] = orjson.loads(orjson.dumps([given], default=_as_dict))[0]
    except orjson.JSONEncodeError as error:
        raise ValueError(f"the payload is not plain JSON: {error}") from None
    if copy != given:
        raise ValueError("the payload is not plain JSON: it holds NaN, infinity or a foreign type")
    return copy


def require_valid(type: str, level: Level) -> None:
    if not isinstance(type, str):
        raise ValueError(f"an event's type is a string, not {type!r}")
    if level not in _LEVELS:
        raise ValueError(f"level is one of {', '.join(_LEVELS)}, not {level!r}")


def to_line(event: JournalEvent) -> bytes:
    envelope = {
        "seq": event.seq,
        "id": event.id,
        "runId": event.run_id,
        "timestamp": event.timestamp,
        "level": event.level,
        "type": event.type,
        "payload": event.payload,
    }
    return orjson.dumps(envelope, option=orjson.OPT_UTC_Z)


def to_event(entry: Entry) -> JournalEvent:
    """`ValueError` if the envelope is bad. Other writers put `null` for an empty payload."""
    try:
        return JournalEvent(
            seq=entry["seq"],
            id=entry["id"],
            run_id=entry["runId"],
            timestamp=datetime.fromisoformat(entry["timestamp"]),
            level=entry["level"],
            type=entry["type"],
            payload={} if entry["payload"] is None else entry["payload"],
        )
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"bad envelope ({error!r})") from None


def from_entry(
    path: Path, entry: Entry, convert: Callable[[Entry], JournalEvent] = to_event
) -> JournalEvent:
    try:
        return convert(entry)
    except ValueError as error:
        raise DamagedLog(
            f"{path}, seq {entry['seq']}: {error}. Mend that line or restore the file."
        ) from None


def concerns(event: JournalEvent, invocation_id: str) -> bool:
    scope = event.payload.get("eventScope")
    if not isinstance(scope, dict):
        return False
    related = scope.get("relatedInvocationIds")
    return scope.get("invocationId") == invocation_id or (
        isinstance(related, list) and invocation_id in related
    )


def _as_dict(value: object) -> dict[object, object]:
    if not isinstance(value, Mapping):
        raise TypeError
    return dict(value)
