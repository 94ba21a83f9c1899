"""Ids, event types and payload keys that writers and readers agree on.

An invocation is one run of the loop. The first has the run's own id, and the others have ids that
name the run. So the id alone says which journal a record belongs in, also after a crash.
"""

import json
from collections.abc import Mapping
from functools import partial

from conformance.seams import ActionStatus, JournalEvent, Json
from conformance.seams.exact_json import wrap
from reference_impls.journal import envelope

_INFIX = "/invocations/"
_EXCERPT_LENGTH = 160

OWN_ENDINGS = {
    f"{subject}_{status}": status
    for subject in ("run", "invocation")
    for status in ("completed", "partial_success", "failed", "cancelled")
}
# The `agent_invocation_*` types and `run_created` are TauriTavern's, whose envelope is the same.
ENDINGS = OWN_ENDINGS | {
    "agent_invocation_completed": "completed",
    "agent_invocation_transferred": "completed",
    "agent_invocation_failed": "failed",
    "agent_invocation_cancelled": "cancelled",
}
AGENT_CREATED, AGENT_STARTED = "agent_invocation_created", "agent_invocation_started"
RUN_STARTS = {"run_started", "run_created"}
RESUMES = {"run_resumed", "invocation_resumed"}
REQUESTS = {"model_request_created": "model", "tool_call_requested": "tool"}
RESULTS = {"model_completed": "model", "tool_call_completed": "tool", "tool_call_failed": "tool"}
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


def author(event: JournalEvent, root_id: str | None = None) -> str:
    """The invocation that an event is mainly about. One that names none is the root's."""
    default = event.run_id if root_id is None else root_id
    return field(field(event.payload, "eventScope", {}), "invocationId", default)


def concerns(event: JournalEvent, invocation_id: str, root_id: str | None) -> bool:
    is_own = event.type != PRUNED and author(event, root_id) == invocation_id
    return is_own or envelope.concerns(event, invocation_id)


def has_unknown_outcome(event: JournalEvent) -> bool:
    return event.type == "tool_call_failed" and event.payload.get("status") == ActionStatus.UNKNOWN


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


def readable(value: object, indent: int | None = None) -> str:
    """As JSON for people, with every integer in full."""
    separators = (",", ": " if indent else ":")
    dump = partial(
        json.dumps, indent=indent, separators=separators, ensure_ascii=False, default=dict
    )
    try:
        return dump(value)
    except ValueError:  # an integer with more digits than Python will print
        return dump(wrap(value))
