"""A history is all that running a scenario yields: a list of entries, in the order they happened.

Two things read it, and neither does any I/O. A `Checker` finds the rules that it breaks, and a
`Narrator` tells it as numbered steps and a picture. Each kind of entry says what it means to both,
so a new kind needs no change anywhere else.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from conformance.core.results import Span
from conformance.core.signatures import Harm, Signature
from conformance.core.violations import Breaches, Violation

_ROUNDS_TOLD = 2  # more than these are folded into one line


class Entry:
    """One thing that happened. It holds only plain data."""

    def check(self, checker: Any) -> Iterable[Violation]:
        """Bring the checker up to date, and yield whatever this entry breaks."""
        return ()

    def tell(self, narrator: Any) -> None:
        """Add this entry's lines to the report, if it has any."""


type History = Sequence[Entry]


@dataclass
class Tally:
    """How far each rule was put to the test."""

    exercised: Counter[str] = field(default_factory=Counter)  # chances to break, not taken
    excuses: dict[str, str] = field(default_factory=dict)  # why a rule may never apply
    doubts: dict[str, str] = field(default_factory=dict)  # why a rule cannot be said to hold
    notes: dict[str, str] = field(default_factory=dict)  # why it may never be exercised
    blocked: dict[str, Signature] = field(default_factory=dict)  # by another fault
    untried: dict[str, str] = field(default_factory=dict)  # why a part of a rule was left out
    refused: dict[tuple[str, str], str] = field(default_factory=dict)  # by rule and cause: a call
    points_tried: Counter[str] = field(default_factory=Counter)
    points_found: Counter[str] = field(default_factory=Counter)

    def add(self, other: Tally) -> None:
        self.exercised += other.exercised
        self.excuses |= other.excuses
        self.doubts |= other.doubts
        self.notes |= other.notes
        self.blocked = other.blocked | self.blocked
        self.untried |= other.untried
        self.refused = other.refused | self.refused
        self.points_tried += other.points_tried
        self.points_found += other.points_found


class Checker:
    """What the entries so far imply. It is fed a history one entry at a time, so a machine can ask
    after each step. A family of subjects adds what its own rules need to remember."""

    def __init__(self) -> None:
        self.tally = Tally()
        self.unverified: set[str] = set()  # rules put at risk, with nothing yet read back
        self.has_lost_track = False  # nothing further can be judged

    def check(self, history: History) -> Breaches:
        for entry in history:
            yield from entry.check(self)

    def exercised(self, *rules: str) -> None:
        self.tally.exercised.update(rules)

    def blame_for_hang(self) -> tuple[str, ...]:
        return ("no-hang",)


class Narrator:
    """Builds the lines and the picture that a report shows for a history."""

    def __init__(self, backend: str, violation: Violation) -> None:
        self.backend = backend
        self.violation = violation
        self.lines: list[str] = []
        self.spans: list[Span] = []
        self.repetitions: list[list[tuple[int, int]]] = []  # under way: where each round began

    def tell(self, history: History) -> None:
        for entry in history:
            entry.tell(self)
        while self.repetitions:  # it failed in the last round, which is therefore shown
            self.fold_rounds()

    def say(
        self, line: str, remark: str = "", *, lane: str = "caller", mark: str | None = None
    ) -> None:
        line = f"{line}  # {remark}" if remark else line
        self.lines.append(line)
        self.spans.append(Span(line, lane, self.now, self.now + 1, mark))

    @property
    def now(self) -> int:
        return max((span.end for span in self.spans[-8:]), default=0)

    def begin_round(self) -> None:
        self.repetitions[-1].append((len(self.lines), len(self.spans)))

    def fold_rounds(self) -> None:
        """Put one line in place of all the rounds between the first and the one just begun."""
        rounds = self.repetitions.pop()
        if len(rounds) > _ROUNDS_TOLD + 1:
            (first_line, first_span), (last_line, last_span) = rounds[1], rounds[-1]
            self.lines[first_line:last_line] = [f"...  # the same, {len(rounds) - 1} times in all"]
            del self.spans[first_span:last_span]

    def promise(self) -> str | None:
        """For a framework's protocol, what supports the rule that was broken."""
        return None


@dataclass(frozen=True)
class RoundsAhead(Entry):
    """Some steps are about to be repeated. `RoundBegan` marks each round, then `RoundsEnded`."""

    def tell(self, narrator: Narrator) -> None:
        narrator.repetitions.append([])


@dataclass(frozen=True)
class RoundBegan(Entry):
    def tell(self, narrator: Narrator) -> None:
        narrator.begin_round()


@dataclass(frozen=True)
class RoundsEnded(RoundBegan):
    def tell(self, narrator: Narrator) -> None:
        super().tell(narrator)
        narrator.fold_rounds()


@dataclass(frozen=True)
class Restarted(Entry):
    """The subject was closed, and goes on from what it had stored."""

    elsewhere: bool = False

    def tell(self, narrator: Narrator) -> None:
        narrator.say("restart()  # in another process" if self.elsewhere else "restart()")


@dataclass(frozen=True)
class NeverEnded(Entry):
    """A call hung, or the subject's process died in it."""

    call: str
    how: str
    where: str  # the subject's stack
    died: bool
    timed_out: bool
    hasty: bool

    def check(self, checker: Checker) -> Breaches:
        gist = "death" if self.died else "hang"
        yield Violation(
            checker.blame_for_hang(),
            symptom=f"{gist} in {self.call}",
            message=f"{self.call} never ended: {self.how}",
            traceback=self.where,
            gist=gist,
            sign=gist,
            harm=Harm.HANG,
            is_final=True,
            timed_out=self.timed_out,
            hasty=self.hasty,
        )
