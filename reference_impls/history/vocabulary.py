"""Ids, event types and payload keys that writers and readers agree on.

An invocation is one run of the loop. The first has the run's own id, and the others have ids that
name the run. So the id alone says which journal a record belongs in, also after a crash.
"""

from collections.abc import Mapping

from conformance.seams import JournalEvent, Json

_INFIX = "/invocations/"
_EXCERPT_LENGTH = 160

ENDINGS = {
    f"{subject}_{status}": status
    for subject in ("run", "invocation")
    for status in ("completed", "partial_success", "failed", "cancelled")
}
TASK_KINDS = {"task_delegated": "delegation", "task_handed_off": "handoff"}
PRUNED = "content_pruned"


def invocation_for(run_id: str, task_id: str) -> str:
    return f"{run_id}{_INFIX}{task_id}"


def run_of(invocation_id: str) -> str:
    return invocation_id.partition(_INFIX)[0]


def scope(invocation_id: str, related: str | None = None) -> dict[str, Json]:
    others = [] if related is None else [related]
    return {"eventScope": {"invocationId": invocation_id, "relatedInvocationIds": others}}


def field[T](fields: Mapping[str, Json], key: str, default: T) -> T:
    """`fields[key]` if it has the default's type. Anyone may have written the payload."""
    value = fields.get(key)
    return value if isinstance(value, type(default)) else default


def author(event: JournalEvent) -> str:
    """The invocation that an event is mainly about."""
    return field(field(event.payload, "eventScope", {}), "invocationId", event.run_id)


def child_of(task_event: JournalEvent) -> str:
    return invocation_for(task_event.run_id, field(task_event.payload, "taskId", ""))


def record_seq(event: JournalEvent) -> int:
    """The place in the store of the record that an event mirrors, or 0 if it mirrors none."""
    return field(event.payload, "recordSeq", 0)


def files_of(event: JournalEvent) -> dict[str, str]:
    files: dict[str, Json] = field(event.payload, "files", {})
    return {role: name for role, name in files.items() if isinstance(name, str)}


def excerpt(text: str) -> str:
    """One short line that any journal accepts. The exact text belongs in a file."""
    line = " ".join(text[: _EXCERPT_LENGTH * 4].split()).encode(errors="replace").decode()
    return line if len(line) <= _EXCERPT_LENGTH else line[: _EXCERPT_LENGTH - 1] + "…"
