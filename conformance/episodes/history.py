"""The parts of an episode that runtimes and recipes have in common.

A runtime is given all five seams, so its family adds the records that it wrote. A recipe keeps its
store to itself, so its family adds the tokens that show what was stored.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from conformance.core.scenario import Step
from conformance.core.tracebacks import Raised

NEVER = 1 << 60  # the time of what did not happen


@dataclass(frozen=True)
class BaseOrder:
    """One call for the subject to be given, and how the seams are to treat it."""

    default_seam: ClassVar[str]  # where a fault lands if its step names no seam

    op: str
    args: Mapping[str, Any]
    fault: Step | None

    @property
    def fault_args(self) -> Mapping[str, Any]:
        return self.fault.args if self.fault else {}

    def has_fault_in(self, seam: str) -> bool:
        return bool(self.fault) and self.fault_args.get("seam", self.default_seam) == seam

    def aims_at(self, seam: str, nth: int, *, after: bool = False) -> bool:
        """Whether its fault is due in this call of a seam, before or `after` that takes effect."""
        point = self.fault_args.get("nth", 1), self.fault_args.get("after", False)
        return self.has_fault_in(seam) and point == (nth, after)


@dataclass
class BaseFact:
    """A call of a seam, or a moment such as "cancel" or "return". Times are counts."""

    seam: str
    began: int
    ended: int = NEVER
    failure: str | None = None  # "cancel", "error", "conflict" or "abort"

    @property
    def succeeded(self) -> bool:
        return self.ended != NEVER and self.failure is None


def facts_in[F: BaseFact](news: Sequence[object], cls: type[F]) -> list[F]:
    """A call is reported as it begins and again as it ends. This gives the last word on each."""
    return list({each.began: each for each in news if isinstance(each, cls)}.values())


@dataclass(frozen=True)
class Ending:
    """How a call ended for its caller."""

    error: Raised | None = None
    cancelled: bool = False
    delivery_failures: object = None  # the `event_delivery_failures` of what it returned


@dataclass(frozen=True)
class BaseEpisode[O: BaseOrder, F: BaseFact, E: Ending]:
    """The rules read nothing else."""

    sink: ClassVar[str]  # the seam that is given events

    order: O
    facts: Sequence[F]
    ending: E | None  # `None` after a crash

    def of(self, *seams: str) -> list[F]:
        return [fact for fact in self.facts if fact.seam in seams]

    def time_of(self, moment: str) -> int:
        return next((fact.began for fact in self.facts if fact.seam == moment), NEVER)

    @property
    def error(self) -> Raised | None:
        return self.ending.error if self.ending else None

    @property
    def counts_failures(self) -> bool:
        return self.ending is not None and self.ending.delivery_failures is not None

    @property
    def failed_deliveries(self) -> list[F]:
        return [event for event in self.of(self.sink) if event.failure == "error"]
