"""What the seams saw of one call of `run` or `resume`. The rules read nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from conformance.core.scenario import Step
from conformance.core.tracebacks import Raised
from conformance.injection.cancel import Cancelled
from conformance.runtimes import script
from conformance.runtimes.settings import Differences, Settings
from conformance.seams import (
    Event,
    Intent,
    ModelCallResult,
    ModelReply,
    Record,
    RunFinished,
    RunResult,
    StepCompleted,
    StepRecord,
)

NEVER = 1 << 60  # the time of what did not happen


@dataclass(frozen=True)
class Order:
    """One call for the runtime to be given, and how the seams are to treat it."""

    number: int
    op: str
    settings: Settings
    script: Sequence[str] = ()  # the model's turns before it answers
    args: Mapping[str, Any] = field(default_factory=dict)
    fault: Step | None = None

    def twist(self, name: str) -> int:
        """How much of this complication its fault comes with, if any."""
        return int(self.fault.args.get(name, 0)) if self.fault else 0


@dataclass
class Fact:
    """A seam call, or a moment such as "cancel". Times are counts, in one order for all runs."""

    order: int
    seam: str
    began: int
    argument: Any = None
    ended: int = NEVER
    result: Any = None
    failure: str | None = None  # "cancel", "conflict", "error" or "abort"
    seq: int = 0
    landed: bool = False
    readable: Sequence[Record] | None = None  # for an emit: what a reader found as it began

    @property
    def succeeded(self) -> bool:
        return self.ended != NEVER and self.failure is None

    def __str__(self) -> str:
        if isinstance(self.argument, Event):
            return f"emit(step {getattr(self.argument.step, 'index', '?')})"
        return f"append({name_of(self.argument)})" if self.seam == "append" else self.seam


@dataclass(frozen=True)
class Failure:
    """What a call raised. `source` is the seam whose very exception it is, if any."""

    error: Raised
    source: str | None = None
    differences: Any = None

    @property
    def type(self) -> str:
        return self.error.type


@dataclass(frozen=True)
class Episode:
    order: Order
    before: Sequence[Record]
    after: Sequence[Record]
    facts: Sequence[Fact]
    outcome: Any  # a `RunResult` or `Failure`; `None` after a crash or a cancel
    cancel: Cancelled | None = None
    differences: Differences = field(default_factory=dict)  # from the settings it started with
    parses: Mapping[str, Any] | None = None  # by reply text, if the parser is the subject's
    own_executor: bool = True

    def of(self, *seams: str) -> list[Fact]:
        return [fact for fact in self.facts if fact.seam in seams]

    def time_of(self, moment: str) -> int:
        return next((fact.began for fact in self.of(moment)), NEVER)

    def parsed(self, reply: ModelReply) -> Any:
        return script.parse(reply) if self.parses is None else self.parses.get(reply.content)

    @property
    def result(self) -> RunResult | None:
        return self.outcome if isinstance(self.outcome, RunResult) else None

    @property
    def failure(self) -> Failure | None:
        return self.outcome if isinstance(self.outcome, Failure) else None

    @cached_property
    def moves(self) -> list[Fact]:
        """Whatever changes the world, or tells it something."""
        return self.of("append", "model", "execute", "emit")

    @cached_property
    def step_writes(self) -> dict[int, Fact]:
        writes = (f for f in self.of("append") if isinstance(f.argument, StepCompleted))
        return {fact.argument.step.index: fact for fact in writes}

    @cached_property
    def first_error(self) -> Fact | None:
        """The first failure of a seam that must stop the run."""
        stopping = self.of("append", "read", "model", "parse", "execute")
        return next((fact for fact in stopping if fact.failure == "error"), None)

    @cached_property
    def timed_out(self) -> bool:
        """The runtime gave up on a slow seam, which the contract neither asks nor forbids."""
        if self.of("cancel held back") and not self.of("cancel withheld"):
            return any(call.failure == "cancel" for call in self.of("model", "execute"))
        slow = str(self.order.args.get("pace")).startswith("slow")
        gave_up = any(f.failure == "cancel" for f in self.facts) and not self.of("cancel")
        return slow and (gave_up or (self.failure is not None and "Time" in self.failure.type))


def steps_in(log: Sequence[Record]) -> list[StepRecord]:
    return [record.step for record in log if isinstance(record, StepCompleted)]


def replies_in(log: Sequence[Record]) -> dict[int, ModelReply]:
    return {each.step_index: each.reply for each in log if isinstance(each, ModelCallResult)}


def ends_in(log: Sequence[Record]) -> list[RunFinished]:
    return [record for record in log if isinstance(record, RunFinished)]


def name_of(record: object) -> str:
    match record:
        case Intent():
            return f"Intent {record.step_index} {record.kind.name} {record.replay.name}"
        case ModelCallResult():
            return f"ModelCallResult {record.step_index}"
        case StepCompleted(step=step):
            return f"StepCompleted {step.index}{' UNKNOWN' * (step.action_status == 'unknown')}"
        case RunFinished():
            return f"RunFinished {record.stop_reason.name}"
    return type(record).__name__
