"""Store records as journal events, one for one. All of it blocks.

Each event names its record in `recordSeq`. So the journal itself says how far it has got, and there
is no separate cursor that a crash could leave behind.
"""

import hashlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import orjson

from conformance.seams import (
    ActionStatus,
    Intent,
    IntentKind,
    JournalEvent,
    Json,
    Level,
    ModelCallResult,
    ModelReply,
    Parser,
    Record,
    RunFinished,
    RunStarted,
    StepCompleted,
    StopReason,
    ToolCall,
    encode,
)
from conformance.seams.exact_json import wrap
from reference_impls.history import vocabulary as words
from reference_impls.history.folder import RunFolder
from reference_impls.history.summary import Summary
from reference_impls.history.summary_cache import SummaryCache
from reference_impls.history.vocabulary import excerpt, readable
from reference_impls.reopening import is_reopening

_ENDS_AND_RESUMES = {*words.OWN_ENDINGS, *words.RESUMES}
_LEVELS: dict[str, Level] = {"completed": "info", "failed": "error"}


class Draft(NamedTuple):
    """An event to write. `files` holds the values that go beside it."""

    type: str
    payload: Mapping[str, Json]
    level: Level = "info"
    files: Mapping[str, Json] | None = None


class Mirror:
    """The part of a run's journal that mirrors one invocation's records."""

    def __init__(
        self, folder: RunFolder, summaries: SummaryCache, invocation_id: str, parser: Parser
    ) -> None:
        self._folder = folder
        self._summaries = summaries
        self._id = invocation_id
        self._run_id = words.run_of(invocation_id)
        self._parser = parser

    def extend(self, first_seq: int, records: Sequence[Record]) -> bool:
        """Journal those of `records` that are new. False, with no change, if that leaves a gap."""
        with self._folder.locked():
            if first_seq == 1:  # as at every resume
                self._folder.remove_drafts()
            last = self._newest(up_to=first_seq + len(records) - 1)
            done = words.record_seq(last) if last else 0
            if done < first_seq - 1:
                return False
            if last and done >= first_seq:
                self._require_same(last, records[done - first_seq])
            news = records[done + 1 - first_seq :]
            if news and (end := self._giving_up()):
                self._folder.append(self._run_id, *self._resumed(end))
            for seq, record in enumerate(news, done + 1):
                draft = self._draft(record, last)
                source: dict[str, Json] = {"recordSeq": seq, "recordDigest": _digest(record)}
                payload = {**words.scope(self._id), **draft.payload, **source}
                last = self._folder.append(self._run_id, *draft._replace(payload=payload))
                if isinstance(record, RunFinished):
                    self._summaries.of(self._folder)  # saves it, ready for the run list
        return True

    def _newest(self, up_to: int) -> JournalEvent | None:
        return self._find_back(lambda event: 0 < words.record_seq(event) <= up_to)

    def _giving_up(self) -> JournalEvent | None:
        """The end that `give_up` wrote, if it still stands. The store knows nothing of it."""
        event = self._find_back(lambda e: words.record_seq(e) > 0 or e.type in _ENDS_AND_RESUMES)
        is_bare_end = event and event.type in words.OWN_ENDINGS and not words.record_seq(event)
        return event if is_bare_end else None

    def _find_back(self, matches: Callable[[JournalEvent], bool]) -> JournalEvent | None:
        """The newest of this invocation's events that matches."""
        with self._folder.events(before=sys.maxsize) as events:
            for event in events:
                if words.author(event) == self._id and matches(event):
                    return event
                if event.type in words.TASK_KINDS and words.child_of(event) == self._id:
                    break  # the task that created it, so nothing of its own is older
        return None

    def _require_same(self, event: JournalEvent, record: Record) -> None:
        if event.payload.get("recordDigest") != _digest(record):
            raise ValueError(
                f"the journal has another record {words.record_seq(event)} of {self._id!r} than "
                "the store: use the store that this journal was written with, or a new run id"
            )

    def _draft(self, record: Record, previous: JournalEvent | None) -> Draft:
        match record:
            case RunStarted() if previous and is_reopening(record):
                return self._resumed(previous)
            case RunStarted():
                return _started(record, "run" if self._id == self._run_id else "invocation")
            case Intent():
                return self._requested(record, previous)
            case ModelCallResult(step_index=step, reply=reply):
                payload = {"step": wrap(step), "text": excerpt(reply.content)}
                return Draft("model_completed", payload, files={"reply": reply.content})
            case StepCompleted():
                return _step_completed(record)
            case RunFinished():
                return self._finished(record)

    def _resumed(self, end: JournalEvent) -> Draft:
        """It has the subject and scope of the end, so it shows wherever the end does."""
        subject = "run" if end.type.startswith("run_") else "invocation"
        payload = {
            "eventScope": end.payload.get("eventScope"),
            "checkpointTerminalSeq": end.seq,
            "text": f"Carries on after event {end.seq}",
        }
        return Draft(f"{subject}_resumed", payload)

    def _requested(self, intent: Intent, previous: JournalEvent | None) -> Draft:
        if previous and previous.type in words.RESUMES:
            previous = self._find_back(
                lambda event: words.record_seq(event) > 0 and event.type not in _ENDS_AND_RESUMES
            )
        before = previous.payload if previous else {}
        payload = {"step": wrap(intent.step_index), "callId": excerpt(intent.call_id)}
        again = before.get("callId") == payload["callId"]  # a resume declares a lost call anew
        payload["attempt"] = words.field(before, "attempt", 0) + 1 if again else 1
        level: Level = "warn" if again else "info"
        if intent.kind == IntentKind.MODEL_CALL:
            return Draft("model_request_created", payload, level)
        if again:
            payload |= {key: before[key] for key in ("tool", "text", "files") if key in before}
        elif previous and (call := self._call_in(previous)):
            arguments = readable(call.tool_arguments)
            payload |= {"tool": excerpt(call.tool_name), "text": excerpt(arguments)}
            return Draft("tool_call_requested", payload, files={"arguments": call.tool_arguments})
        return Draft("tool_call_requested", payload, level)

    def _call_in(self, event: JournalEvent) -> ToolCall | None:
        """An intent does not name its tool, so the reply before it is parsed again."""
        name = words.files_of(event).get("reply")
        reply = None if name is None else self._folder.content(name)
        parsed = self._parser.parse(ModelReply(content=reply)) if isinstance(reply, str) else None
        return parsed if isinstance(parsed, ToolCall) else None

    def _finished(self, record: RunFinished) -> Draft:
        summary = self._summaries.of(self._folder) if self._folder.event(1) else None
        invocation = summary.invocations.get(self._id) if summary else None
        progressed = invocation is not None and invocation.tools_completed > 0
        status = {
            StopReason.FINISHED: "completed",
            StopReason.BUDGET_EXHAUSTED: "partial_success" if progressed else "failed",
            StopReason.CANCELLED: "cancelled",
        }[record.stop_reason]
        details: dict[str, Json] = {"stopReason": str(record.stop_reason)}
        if record.answer is None:
            return ending(summary, self._id, status, details)
        details["text"] = excerpt(record.answer)
        return ending(summary, self._id, status, details)._replace(files={"answer": record.answer})


def ending(
    summary: Summary | None, invocation_id: str, status: str, details: Mapping[str, Json]
) -> Draft:
    """Only its owner ends a run. The end of any other invocation concerns its parent too."""
    owner_id = summary.owner_id if summary else words.run_of(invocation_id)
    invocation = summary.invocations.get(invocation_id) if summary else None
    scope = words.scope(invocation_id, invocation.parent_id if invocation else None)
    subject = "run" if invocation_id == owner_id else "invocation"
    return Draft(f"{subject}_{status}", {**scope, **details}, _LEVELS.get(status, "warn"))


def _started(record: RunStarted, subject: str) -> Draft:
    messages = [{"role": each.role, "content": each.content} for each in record.messages]
    title = excerpt(messages[-1]["content"]) if messages else ""
    files: dict[str, Json] = {"messages": messages, "parameters": record.parameters}
    return Draft(f"{subject}_started", {"text": title}, files=files)


def _step_completed(record: StepCompleted) -> Draft:
    step = record.step
    payload = {"step": wrap(step.index), "wallMs": wrap(step.step_wall_ms)}
    if not step.parse_ok:
        payload["text"] = excerpt(step.parse_error or "")
        return Draft("model_reply_unreadable", payload, "warn", {"error": step.parse_error})
    if step.tool_name is None:
        return Draft("model_answered", payload)
    # The executor's own words, even where the model was shown others.
    result = record.outcome.observation if record.outcome else step.observation
    payload |= {
        "tool": excerpt(step.tool_name),
        "status": step.action_status and str(step.action_status),
        "text": excerpt(result or ""),
    }
    files: dict[str, Json] = {"arguments": step.tool_arguments, "result": result}
    if step.action_status == ActionStatus.OK:
        return Draft("tool_call_completed", payload, files=files)
    level: Level = "warn" if step.action_status == ActionStatus.UNKNOWN else "error"
    return Draft("tool_call_failed", payload, level, files)


def _digest(record: Record) -> str:
    # Sorted, since a store may hand back an equal record with its keys in another order.
    canonical = orjson.dumps(orjson.loads(encode(record)), option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(canonical).hexdigest()[:16]
