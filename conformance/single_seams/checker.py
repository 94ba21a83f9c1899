"""The entries of a single seam's history: what each means to the rules, and how it is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from conformance.core.history import Checker, Entry, Narrator
from conformance.core.kinds import KINDS
from conformance.core.tracebacks import Raised
from conformance.core.values import same, show
from conformance.core.violations import Breaches, Violation, breach
from conformance.injection.cancel import Cancel, Cancelled
from conformance.seams import Event
from conformance.single_seams import checks


class SeamChecker(Checker):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.sent: list[Event] = []
        self.has_answered = False
        self.parses: dict[str, Any] = {}  # the first of each text
        self.parameters: Any = None  # the first that were read

    def require(self, rule: str, problem: checks.Problem | None) -> Breaches:
        if problem:
            yield breach(rule, *problem)
        else:
            self.exercised(rule)


def _raised(rule: str, message: str, error: Raised, wanted: str = "an answer") -> Violation:
    return breach(rule, message, repr(error), wanted, error, is_final=True)


@dataclass(frozen=True)
class Asked(Entry):
    """A call is about to be made."""

    kind: str
    argument: Any
    together: bool = False
    cancel: Cancel | None = None

    def check(self, checker: SeamChecker) -> Breaches:
        if isinstance(self.argument, Event):
            checker.sent.append(self.argument)
        yield from ()

    def tell(self, narrator: Narrator) -> None:
        text = show(event := self.argument)
        if isinstance(event, Event):
            text = f"Event({show(event.kind)}, {event.run_id!r}, step {event.step.index})"
        line = f"{'task: ' * self.together}{self.kind}.{KINDS[self.kind].methods[0]}({text})"
        if self.cancel:
            narrator.say(f"{line}  # {self.cancel.describe(narrator.backend)}", mark="cancel")
        else:
            narrator.say(line)


@dataclass(frozen=True)
class Answered(Entry):
    argument: Any
    argument_afterwards: Any
    answer: Any  # or `Raised`

    def check(self, checker: SeamChecker) -> Breaches:
        rule, kind, answer = "answers-in-contract", checker.kind, self.answer
        checker.exercised("no-hang")
        message = "the call changed its argument"
        if changed := checks.change(message, self.argument_afterwards, self.argument):
            yield breach(rule, *changed)
        if isinstance(answer, Raised):
            if kind in ("parser", "executor") or not answer.is_exception:
                yield _raised(rule, f"the {kind} raised", answer)
            checker.tally.notes[rule] = f"every call raised, such as {answer!r}"
            if kind == "sink":  # it owes no answer, and has left its argument alone
                checker.exercised(rule)
            return
        checker.has_answered = True
        problem = checks.answer(kind, answer)
        if kind == "parser":
            first = checker.parses.setdefault(self.argument.content, answer)
            problem = (
                checks.change("the same reply was parsed in two ways", answer, first) or problem
            )
        yield from checker.require(rule, problem)


@dataclass(frozen=True)
class CancelEnded(Entry):
    ending: Cancelled

    def check(self, checker: SeamChecker) -> Breaches:
        rule, problem, outcome = "cancel-passes-through", self.ending.problem, self.ending.outcome
        if problem and isinstance(outcome, Raised):
            yield _raised(rule, problem, outcome, "a cancel")
        if self.ending.sent:
            yield from checker.require(
                rule, (problem, "a normal return", "a cancel") if problem else None
            )


@dataclass(frozen=True)
class ParametersRead(Entry):
    kind: str
    given: Any
    variant: int | None = None  # if they are not the subject's own

    def check(self, checker: SeamChecker) -> Breaches:
        if isinstance(self.given, Raised):
            yield _raised("parameters-are-plain", "parameters() raised", self.given)
        yield from checker.require("parameters-are-plain", checks.parameters(self.given))
        if checker.parameters is None:
            checker.parameters = self.given
        elif self.variant is None:
            message = "parameters() changed, so no run could resume"
            problem = checks.change(message, self.given, checker.parameters)
            yield from checker.require("snapshot-mismatch", problem)
        else:
            message = "a variant has the same parameters(), so a resume would not notice it"
            alike = same(self.given, checker.parameters)
            problem = (message, show(self.given), "a difference") if alike else None
            yield from checker.require("snapshot-mismatch", problem)

    def tell(self, narrator: Narrator) -> None:
        seam = self.kind if self.variant is None else f"variants[{self.variant}](path)"
        narrator.say(f"{seam}.parameters()")


@dataclass(frozen=True)
class ReadBack(Entry):
    arrived: Sequence[Any]

    def check(self, checker: SeamChecker) -> Breaches:
        if self.arrived:
            yield from checker.require("sink-delivers", checks.delivery(checker.sent, self.arrived))

    def tell(self, narrator: Narrator) -> None:
        narrator.say("sink.close(); read_back(path)")
