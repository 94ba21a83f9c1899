"""What a check found. Every report format is a function of these."""

from dataclasses import dataclass
from enum import StrEnum

NOT_REACHED = "not reached: the check stopped at its first violation"


class Verdict(StrEnum):
    HOLDS = "holds"
    SKIPPED = "skipped"
    KNOWN = "known"
    VIOLATED = "violated"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Span:
    """A call or a fault in a counterexample's picture. `start` and `end` give order, not time."""

    text: str
    lane: str
    start: int
    end: int
    mark: str | None = None  # "cancel", "crash", "failure" or "offending"


@dataclass(frozen=True)
class Counterexample:
    message: str
    steps: tuple[str, ...]  # a short program
    got: str | None = None
    wanted: str | None = None
    traceback: str | None = None
    spans: tuple[Span, ...] = ()
    promise: str | None = None  # for a framework's protocol: documented where, or implied
    hit_rate: tuple[int, int] = (1, 1)  # replays that failed, of those made
    replay: str | None = None  # the file
    command: str | None = None  # what replays it
    rule: str = ""  # the one that it is blamed on first
    harm: str = "other"  # or "lost data", "wrong data" or "hang"
    blocks: tuple[str, ...] = ()  # the rules that this fault kept from being judged


@dataclass(frozen=True)
class Result:
    rule: str
    backend: str
    verdict: Verdict
    exercised: int = 0  # how many times the rule could have failed
    message: str = ""
    counterexamples: tuple[Counterexample, ...] = ()  # one for each fault, the worst first
    points: tuple[int, int] | None = None  # crash points tried, of those found

    @property
    def steps(self) -> list[str]:
        return list(self.counterexamples[0].steps) if self.counterexamples else []

    @property
    def replay(self) -> str | None:
        return self.counterexamples[0].replay if self.counterexamples else None


@dataclass(frozen=True)
class Advice:
    """A finding that no promise supports. It changes no verdict."""

    rule: str
    backend: str
    reason: str  # why it is only advice
    counterexample: Counterexample


@dataclass(frozen=True)
class Report:
    subject: str
    kind: str
    seed: int
    profile: str
    durability: str
    results: tuple[Result, ...]
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    advice: tuple[Advice, ...] = ()
    packages: tuple[str, ...] = ()  # those that the subject is built on, as they are imported

    @property
    def ok(self) -> bool:
        return self.exit_status == 0

    @property
    def exit_status(self) -> int:
        verdicts = {result.verdict for result in self.results}
        if Verdict.VIOLATED in verdicts:
            return 1
        return 3 if Verdict.INCONCLUSIVE in verdicts or self.checked_nothing else 0

    @property
    def checked_nothing(self) -> bool:
        return {result.verdict for result in self.results} == {Verdict.SKIPPED}
