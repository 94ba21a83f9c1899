"""What the world saw of one call of `start` or `resume`. The rules read nothing else."""

import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from conformance.core.scenario import Step
from conformance.core.tracebacks import Raised

SEAMS = ("observer", "model", "tool")
SETTINGS = {  # as a run starts, and after a change
    "prompt": ("You are a careful assistant.", "You are a hasty assistant."),
    "tool_name": ("look_up", "search"),
}

_TOKEN = re.compile(r"(call|result|answer)_(\d+)([a-z]?)_([0-9a-f]{8})")


@dataclass(frozen=True)
class Token:
    """A word that is made once, so wherever it turns up, it came from that call of the world."""

    kind: str  # "call", "result" or "answer"
    step: int
    branch: str = ""  # tells the parallel calls of one step apart
    mint: str = field(default_factory=lambda: secrets.token_hex(4))

    def result(self) -> Token:
        return Token("result", self.step, self.branch)

    @property
    def place(self) -> tuple[int, str]:
        return self.step, self.branch

    @property
    def text(self) -> str:
        return f"{self.kind}_{self.step}{self.branch}_{self.mint}"

    def __str__(self) -> str:
        return "the answer" if self.kind == "answer" else f"{self.kind} {self.step}{self.branch}"


def tokens_in(text: str) -> tuple[Token, ...]:
    return tuple(Token(kind, int(step), *rest) for kind, step, *rest in _TOKEN.findall(text))


def listed(tokens: Iterable[Token]) -> str:
    return ", ".join(map(str, dict.fromkeys(tokens))) or "no steps"


@dataclass(frozen=True)
class Order:
    """One call for the recipe to be given, and how the world is to treat it."""

    op: str
    calls: Sequence[int]  # how many tool calls the model makes in each turn before it answers
    args: Mapping[str, Any]
    fault: Step | None = None

    @property
    def change(self) -> str | None:
        return self.args.get("change")

    def cancels_the_task(self, backend: str) -> bool:
        """With `Task.cancel()`, and not with a cancel scope."""
        return backend == "asyncio" and bool(self.fault and self.fault.args.get("how") == "task")


@dataclass(frozen=True)
class Fact:
    """A call of one of the `SEAMS`; a "kill", "cancel" or "return"; or a setting being read."""

    what: str
    began: int  # times are counts
    shown: tuple[Token, ...] = ()
    prompts: tuple[str, ...] = ()  # those that the model was shown
    made: tuple[Token, ...] = ()
    ended: int | None = None
    ending: Literal["returned", "raised", "cancelled"] | None = None

    def but(self, **changes: Any) -> Fact:
        return replace(self, **changes)

    def __str__(self) -> str:
        verb = "is given" if self.what == "tool" else "is shown"
        return f"the {self.what} {verb} {listed(self.shown)}" if self.what in SEAMS else self.what


@dataclass(frozen=True)
class Ending:
    """How the call ended for its caller."""

    error: Raised | None = None
    cancelled: bool = False
    delivery_failures: object = None  # if what it returned has `event_delivery_failures`


@dataclass(frozen=True)
class Episode:
    order: Order
    facts: Sequence[Fact]
    ending: Ending | None  # `None` after a kill
    earlier: Sequence[Episode]  # of the same run

    def of(self, *whats: str) -> list[Fact]:
        return [fact for fact in self.facts if fact.what in whats]

    def before(self, *whats: str) -> list[Fact]:
        return [fact for episode in self.earlier for fact in episode.of(*whats)]

    @property
    def error(self) -> Raised | None:
        return self.ending.error if self.ending else None

    @property
    def returned(self) -> bool:
        return self.ending is not None and not self.ending.error and not self.ending.cancelled

    @property
    def answered(self) -> bool:
        """The model has given its answer, in this call or an earlier one."""
        replies = [*self.before("model"), *self.of("model")]
        return any(token.kind == "answer" for reply in replies for token in reply.made)

    @property
    def completed(self) -> bool:
        return self.returned and self.answered

    @property
    def carried_on(self) -> bool:
        """It had something of an earlier call's, so the run had been stored."""
        made = {token for fact in self.before("model", "tool") for token in fact.made}
        return any(token in made for fact in self.of(*SEAMS) for token in fact.shown)

    @property
    def delivered_before(self) -> list[Token]:
        events = (event for event in self.before("observer") if event.ending != "raised")
        return list(dict.fromkeys(token for event in events for token in event.shown))

    @property
    def failed_deliveries(self) -> list[Fact]:
        return [event for event in self.of("observer") if event.ending == "raised"]

    @property
    def struck(self) -> Fact | None:
        """The call of the world during which the kill or the cancel came."""
        fault = self.order.fault
        if fault is None or not self.of("kill", "cancel"):
            return None
        return self.of(fault.args.get("seam", SEAMS[0]))[int(fault.args.get("nth", 1)) - 1]
