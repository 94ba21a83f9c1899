"""What passes through the seams. All of it is immutable, and records are what a store keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Literal

type Json = bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None
Level = Literal["debug", "info", "warn", "error"]


class EventKind(StrEnum):
    STEP_FINISHED = "step_finished"


class IntentKind(StrEnum):
    MODEL_CALL = "model_call"
    ACTION = "action"


class ReplayPolicy(StrEnum):
    """Whether a call whose result was lost in a crash may be made again."""

    NEVER = "never"
    SAFE = "safe"


class ActionStatus(StrEnum):
    OK = "ok"
    REJECTED = "rejected"
    ENV_FAULT = "env_fault"
    UNKNOWN = "unknown"


class StopReason(StrEnum):
    FINISHED = "finished"
    BUDGET_EXHAUSTED = "budget_exhausted"
    CANCELLED = "cancelled"


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelRequest:
    run_id: str
    call_id: str
    messages: tuple[Message, ...]
    model_binding: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelReply:
    content: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ToolCall:
    """`raw_output`, here and in the other two parses, is the reply's text after any repair."""

    raw_output: str
    tool_name: str
    tool_arguments: Mapping[str, Json]


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    raw_output: str
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ParseFailure:
    raw_output: str
    error: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Action:
    """`call_id` is the same when an action is replayed, so it serves as an idempotency key."""

    run_id: str
    call_id: str
    tool_name: str
    tool_arguments: Mapping[str, Json]


@dataclass(frozen=True, slots=True, kw_only=True)
class ActionOutcome:
    status: ActionStatus
    observation: str


@dataclass(frozen=True, slots=True, kw_only=True)
class StepRecord:
    """One turn of the loop. `index` counts from 1."""

    index: int
    raw_output: str
    parse_ok: bool
    parse_error: str | None = None
    tool_name: str | None = None
    tool_arguments: Mapping[str, Json] | None = None
    observation: str | None = None
    action_status: ActionStatus | None = None
    step_wall_ms: int = 0
    schema_version: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A live notice of something already stored. Dispatch on `kind`: more kinds may come."""

    kind: EventKind
    run_id: str
    model_binding: Mapping[str, str]
    step: StepRecord


@dataclass(frozen=True, slots=True, kw_only=True)
class RunRequest:
    run_id: str
    messages: tuple[Message, ...]
    model_binding: Mapping[str, str] = field(default_factory=dict)
    max_steps: int = 50
    replay: ReplayPolicy = ReplayPolicy.NEVER


@dataclass(frozen=True, slots=True, kw_only=True)
class RunResult:
    """`steps` covers the whole run; `event_delivery_failures` only the call that returned this."""

    run_id: str
    stop_reason: StopReason
    answer: str | None = None
    steps: tuple[StepRecord, ...]
    event_delivery_failures: int


@dataclass(frozen=True, slots=True, kw_only=True)
class RunStarted:
    parameters: Mapping[str, str]
    messages: tuple[Message, ...]
    schema_version: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Intent:
    """Written before a model call or an action, so that a resume knows it may have happened."""

    step_index: int
    kind: IntentKind
    call_id: str
    replay: ReplayPolicy
    schema_version: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelCallResult:
    step_index: int
    reply: ModelReply
    schema_version: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class StepCompleted:
    """`outcome` is the executor's own value, even where the step shows the model another text."""

    step: StepRecord
    outcome: ActionOutcome | None = None
    schema_version: int = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class RunFinished:
    stop_reason: StopReason
    answer: str | None = None
    schema_version: int = 1


# Not a `type` statement, so that `isinstance` takes it.
Record = RunStarted | Intent | ModelCallResult | StepCompleted | RunFinished


@dataclass(frozen=True, slots=True, kw_only=True)
class JournalEvent:
    seq: int
    id: str
    run_id: str
    timestamp: datetime
    level: Level
    type: str
    payload: Mapping[str, Json]
