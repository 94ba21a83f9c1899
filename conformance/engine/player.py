"""What all players share. A player performs one scenario on a stage, and judges it."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from conformance.engine import scratch, site
from conformance.engine.scenario import Scenario, Step
from conformance.engine.signatures import Harm, Signature, needs_of, trigger
from conformance.engine.stage import Halted, KitError, Stage, Stuck, TimedOut
from conformance.profiles import PROFILES, Budget
from conformance.results import Counterexample, Span
from conformance.subject import Subject

_CLEANUP_PATIENCE = 10  # seconds: a server may first wait out a killed client's locks
_GRACE = 7  # seconds: longer than SQLite's default wait for a lock, so that its error is seen
_DEFERRED = re.compile("\0(\\d+)\0")


@dataclass(frozen=True)
class Setup:
    """The subject, and what a first look at it showed."""

    subject: Subject
    kind: str
    scratch: Path
    seed: int = 0
    spec: Any = None  # for storage, fitted to this subject
    samples: tuple[Any, ...] = ()  # as JSON
    target: str | None = None  # loads the subject in a new interpreter
    cannot_fork: str | None = None  # why not
    keeps_files: bool = True  # under `path`, as opposed to in memory or in a server
    shares: bool = False  # it accepts a second handle on one `path`
    slowest_call: float = 0.0
    rules: Set[str] = frozenset()  # those asked for
    exit_first: bool = False  # stop at the first violation that is not known
    seen_in_trial: Mapping[str, str] = frozendict()  # each rule that broke, and how

    @property
    def budget(self) -> Budget:
        return PROFILES[self.subject.profile]

    @property
    def durable(self) -> bool:
        return self.subject.durability != "none"

    def stage(self, backend: str, *, real_time: bool = False) -> Stage:
        """A search lets time jump, and a finding is confirmed in real time."""
        patience = max(1.0, 20 * self.slowest_call)
        stage = Stage(self.subject, backend, forked=not self.cannot_fork, patience=patience)
        stage.grace, stage.virtual_time, stage.target = _GRACE, not real_time, self.target
        return stage

    def stops_at(self, broken: Sequence[str], backend: str) -> bool:
        """Whether a finding that breaks these rules ends the check."""
        failing = (r for r in broken if not self.subject.reasons_known(r, backend))
        return self.exit_first and not self.rules.isdisjoint(failing)


@dataclass
class Violation(Exception):
    """`symptom` is what went wrong, and stays the same while a scenario shrinks. `rules` is the
    blame, which moves as the shrinker strips the faults that played no part."""

    rules: tuple[str, ...]
    symptom: str
    message: str
    got: str | None = None
    wanted: str | None = None
    traceback: str | None = None
    gist: str | None = None  # the symptom, whichever call shows it
    sign: str | None = None  # what went wrong, in more detail than the symptom
    harm: Harm = Harm.OTHER
    timed_out: bool = False
    hasty: bool = False  # it timed out before the subject had had its full time
    slow: bool = False  # some call took long
    signature: Signature = field(init=False)  # given by the player that objects to it

    def resembles(self, other: Violation) -> bool:
        return self.symptom == other.symptom or (self.gist is not None and self.gist == other.gist)

    @property
    def is_hang(self) -> bool:
        return self.symptom.startswith("hang")


class Abandoned(Exception):
    """The scenario cannot go on, and has nothing new to say."""


class Concluded(Exception):
    """The scenario has been judged in full, and needs no last look."""


@dataclass
class Tally:
    exercised: Counter[str] = field(default_factory=Counter)
    excuses: dict[str, str] = field(default_factory=dict)  # why a rule may never apply
    doubts: dict[str, str] = field(default_factory=dict)  # why a rule cannot be said to hold
    notes: dict[str, str] = field(default_factory=dict)  # why it may never be exercised
    blocked: dict[str, Signature] = field(default_factory=dict)  # by another fault
    untried: dict[str, str] = field(default_factory=dict)  # why a part of a rule was left out
    points_tried: Counter[str] = field(default_factory=Counter)
    points_found: Counter[str] = field(default_factory=Counter)

    def add(self, other: Tally) -> None:
        self.exercised += other.exercised
        self.excuses |= other.excuses
        self.doubts |= other.doubts
        self.notes |= other.notes
        self.blocked = other.blocked | self.blocked
        self.untried |= other.untried
        self.points_tried += other.points_tried
        self.points_found += other.points_found


class Player(ABC):
    name: ClassVar[str]  # in replay files
    ops: ClassVar[Collection[str]] = ()
    control: ClassVar[type[Player] | None] = None  # plays the same without the subject
    racy_ops: ClassVar[frozenset[str]] = frozenset({"cancel", "together", "overtake", "kill"})
    most_replays: ClassVar[int] = 20
    fresh_start: ClassVar[Scenario] = ()  # steps that go on to an empty subject, in one process

    def __init__(
        self, setup: Setup, stage: Stage, matters: Callable[[Violation], bool] = lambda _: True
    ) -> None:
        self.setup = setup
        self.stage = stage
        self.tally = Tally()
        self.terse = False  # whether to save time on `lines`, which few scenarios ever need
        self.past: Sequence[Scenario] = ()  # what its process had played before
        self.jumped = False  # virtual time cut one of the subject's waits short
        self.used_budget = False  # so another profile would play the same steps otherwise
        self.unverified: set[str] = set()  # rules put at risk, with nothing yet read back
        self.lines: list[str] = []
        self.spans: list[Span] = []
        self.played: list[Step] = []
        self.faults_landed = 0  # tells a sweep when it has passed the last point
        self.discovered: list[Any] = []  # the points that a rehearsal found
        self.finished = False  # neither a violation nor a known fault has cut it short
        self.violation: Violation | None = None
        self.ignored: list[Violation] = []
        self._matters = matters
        self._paths: dict[Path, bool] = {}
        self._deferred: list[Callable[[], str]] = []
        stage.jumped = stage.overran = False

    @abstractmethod
    def perform(self, step: Step) -> None: ...

    @classmethod
    def knows(cls, setup: Setup, op: str) -> bool:
        """Whether it can perform such a step. A replay file may hold anything."""
        return op in cls.ops

    @classmethod
    def is_racy(cls, scenario: Scenario) -> bool:
        return any(inner.op in cls.racy_ops for step in scenario for inner in step.walk())

    def perform_all(self, steps: Scenario) -> None:
        for step in steps:
            self.played.append(step)
            self.perform(step)

    def finish(self) -> None:  # noqa: B027
        """Take a last look, once the steps are played."""

    def milder(self, step: Step) -> Iterable[Scenario]:
        """Steps to try in place of a fault, in case it was more than the failure needed."""
        return ()

    def detours(self, scenario: Scenario, fault: Signature) -> Iterator[Scenario]:
        """Other forms of a scenario, which may not meet the fault that cut it short."""
        avoiding = [_without_arguments(step, fault.needs.keys()) for step in scenario]
        if avoiding != list(scenario):
            yield avoiding

    def prepare(self, scenario: Scenario) -> None:  # noqa: B027
        """Make ready whatever must be in place before the first step."""

    def play(self, scenario: Scenario) -> Player:
        """Afterwards `violation` is the first one that matters, if any."""
        try:
            with self.judging():
                self.prepare(scenario)
                with suppress(Concluded):
                    self.perform_all(scenario)
                    self.finish()
                self.finished = True
        finally:
            self.jumped = self.stage.jumped
            self.close()
        return self

    @contextmanager
    def judging(self) -> Iterator[None]:
        try:
            try:
                yield
            except Halted as halt:
                self.fail(self.blame_halt(halt))
        except Abandoned, Concluded:
            pass
        except Violation as violation:
            self.violation = violation

    def blame_halt(self, halt: Halted, call: str = "a call") -> Violation:
        gist = "hang" if isinstance(halt, Stuck) else "death"
        symptom, message = f"{gist} in {call}", f"{call} never ended: {halt}"
        found = Violation(("no-hang",), symptom, message, traceback=halt.where, gist=gist)
        timed_out = isinstance(halt, TimedOut)
        hasty = timed_out and self.stage.hasty
        return replace(found, sign=gist, harm=Harm.HANG, timed_out=timed_out, hasty=hasty)

    def needs(self) -> Counter[str]:
        return needs_of(self.played)

    def marks(self, violation: Violation) -> set[str]:
        """Traits of a violation, any of which another sight of the same fault would share."""
        return {violation.sign or violation.symptom, trigger(self.needs())}

    def object_to(self, violation: Violation) -> None:
        """Report a violation, and carry on if it is one that is already known."""
        violation.slow = self.stage.overran
        violation.signature = Signature(
            self.name,
            violation.rules[0],
            violation.sign or violation.symptom,
            frozendict(self.needs()),
            frozenset(self.marks(violation)),
            violation.harm,
        )
        if self._matters(violation):
            raise violation
        self.ignored.append(violation)

    def fail(self, violation: Violation) -> NoReturn:
        self.object_to(violation)
        raise Abandoned

    def exercised(self, *rules: str) -> None:
        self.tally.exercised.update(rules)

    def say(self, line: str, *, lane: str = "caller", mark: str | None = None) -> None:
        """Add a line to the program that a report shows, and a bar to its picture."""
        start = max((span.end for span in self.spans[-8:]), default=0)
        self.lines.append(line)
        self.spans.append(Span(line, lane, start, start + 1, mark))

    def later(self, text: Callable[[], str]) -> str:
        """Text for a line. While `terse` it is a stand-in, which `counterexample` fills."""
        if not self.terse:
            return text()
        self._deferred.append(text)
        return f"\0{len(self._deferred) - 1}\0"

    def repeat(self, step: Step, renew: Callable[[Step, int], Step] = lambda s, turn: s) -> None:
        """Make the inner steps `times` over. `renew` adapts one that cannot be played twice.

        The program shows the first round, and the last one if that failed.
        """
        times, starts = step.args.get("times", 1), []
        try:
            for turn in range(times):
                starts.append((len(self.lines), len(self.spans)))
                for inner in step.inner:
                    self.perform(renew(inner, turn))
            starts.append((len(self.lines), len(self.spans)))
        finally:
            if len(starts) > 3:
                (first_line, first_span), (last_line, last_span) = starts[1], starts[-1]
                summary = f"...  # the same, {len(starts) - 1} times in all"
                self.lines[first_line:last_line] = [summary]
                del self.spans[first_span:last_span]

    def promise(self, violation: Violation) -> str | None:
        return None

    def picture(self) -> list[Span]:
        return self.spans

    def counterexample(self) -> Counterexample:
        found = self.violation
        assert found

        def in_full(text: str) -> str:
            return _DEFERRED.sub(lambda stand_in: self._deferred[int(stand_in[1])](), text)

        return Counterexample(
            found.message,
            tuple(map(in_full, self.lines)),
            found.got,
            found.wanted,
            found.traceback or None,
            tuple(replace(span, text=in_full(span.text)) for span in self.picture()),
            self.promise(found),
        )

    def new_path(self, *, cleaned: bool = True) -> Path:
        """`cleaned` paths are the subject's, so they are given to its `cleanup`."""
        path = scratch.new_path(self.setup.scratch)
        self._paths[path] = cleaned
        return path

    def keep_from_cleanup(self, path: Path) -> None:
        self._paths[path] = False

    def close(self) -> None:
        paths, self._paths = self._paths, {}
        failure = None
        if self.stage.in_new_interpreter:  # it knows only the options that its target has
            self.stage.stop()
        if (self.stage.running and not self.stage.vacant) or self.setup.subject.cleanup:
            cleaned = [path for path in paths if paths[path]]
            try:
                failure = self.stage.run(site.end_scenario, cleaned)
            except Halted:
                # A new stage still has to clean up. It may be slow, or trip over what the
                # interrupted one began, and neither says anything of the subject.
                patience = self.stage.patience
                self.stage.patience += _CLEANUP_PATIENCE
                with suppress(Halted):
                    self.stage.run(site.end_scenario, cleaned)
                self.stage.patience = patience
        for path in paths:
            scratch.remove(path)
        if failure:
            raise KitError(f"cleanup raised {failure!r}\n{failure.traceback}")


def _without_arguments(step: Step, needs: Collection[str]) -> Step:
    """Calls lose the arguments that are among `needs`. Faults keep theirs, and samples stay."""
    if step.inner:
        return replace(step, inner=tuple(_without_arguments(each, needs) for each in step.inner))
    kept = {n: value for n, value in step.args.items() if f"{n}=" not in needs or n == "sample"}
    return replace(step, args=kept)
