"""What the seams saw of one call of `run` or `resume`. The rules read nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from conformance.episodes.history import BaseEpisode, BaseFact, BaseOrder, Ending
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


@dataclass(frozen=True)
class Order(BaseOrder):
    default_seam = "append"

    number: int
    settings: Settings
    script: Sequence[str]  # the model's turns before it answers

    @property
    def side(self) -> str:
        return "after" if self.fault_args.get("after") else "before"


@dataclass(kw_only=True)
class Fact(BaseFact):
    """Its times are in one order for all runs."""

    order: int
    nth: int = 0  # among the order's calls of this seam
    argument: Any = None
    result: Any = None
    seq: int = 0
    landed: bool = False
    readable: Sequence[Record] | None = None  # for an emit: what a reader found as it began

    def __str__(self) -> str:
        if isinstance(self.argument, Event):
            return f"emit(step {getattr(self.argument.step, 'index', '?')})"
        return f"append({name_of(self.argument)})" if self.seam == "append" else self.seam


@dataclass(frozen=True)
class RunEnding(Ending):
    order: int = 0
    value: Any = None  # what it returned
    source: str | None = None  # the seam whose very exception it raised, if any
    differences: Any = None  # those that its exception names
    cancel: Cancelled | None = None


@dataclass(frozen=True)
class Episode(BaseEpisode[Order, Fact, RunEnding]):
    sink = "emit"

    before: Sequence[Record]
    after: Sequence[Record]
    differences: Differences  # from the settings it started with
    parses: Mapping[str, Any] | None  # by reply text, if the parser is the subject's
    own_executor: bool

    def parsed(self, reply: ModelReply) -> Any:
        return script.parse(reply) if self.parses is None else self.parses.get(reply.content)

    @property
    def result(self) -> RunResult | None:
        value = self.ending and self.ending.value
        return value if isinstance(value, RunResult) else None

    @property
    def counts_failures(self) -> bool:
        return self.result is not None

    @property
    def cancel(self) -> Cancelled | None:
        return self.ending.cancel if self.ending else None

    def raised(self, name: str) -> bool:
        return self.error is not None and self.error.type == name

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
        return slow and (gave_up or (self.error is not None and "Time" in self.error.type))


def fault_among(order: Order, facts: Sequence[Fact]) -> Fact | None:
    """The moment at which the order's fault landed, if it did."""
    op = order.fault and order.fault.op
    return next((each for each in facts if (each.order, each.seam) == (order.number, op)), None)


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
