"""What all players share. A player performs one scenario on a stage, and judges it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from conformance.engine import scratch, site
from conformance.engine.scenario import Scenario, Step
from conformance.engine.stage import Halted, KitError, Stage, Stuck
from conformance.profiles import PROFILES, Budget
from conformance.results import Counterexample, Span
from conformance.subject import Subject

_CLEANUP_PATIENCE = 10  # seconds: a server may first wait out a killed client's locks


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

    @property
    def budget(self) -> Budget:
        return PROFILES[self.subject.profile]

    @property
    def durable(self) -> bool:
        return self.subject.durability != "none"

    def stage(self, backend: str, *, patient: bool = False) -> Stage:
        """An impatient stage is for searching; only a patient one may convict of a hang."""
        patience = max(1.0, 20 * self.slowest_call) + (7 if patient else 0)
        stage = Stage(self.subject, backend, forked=not self.cannot_fork, patience=patience)
        stage.virtual_time = not patient
        return stage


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

    def resembles(self, other: Violation) -> bool:
        return self.symptom == other.symptom or (self.gist is not None and self.gist == other.gist)

    @property
    def is_hang(self) -> bool:
        return self.symptom.startswith("hang")


class Abandoned(Exception):
    """The scenario cannot go on, and has nothing new to say."""


@dataclass
class Tally:
    exercised: Counter[str] = field(default_factory=Counter)
    excuses: dict[str, str] = field(default_factory=dict)  # why a rule may never apply
    doubts: dict[str, str] = field(default_factory=dict)  # why a rule cannot be said to hold
    notes: dict[str, str] = field(default_factory=dict)  # why it may never be exercised
    points_tried: Counter[str] = field(default_factory=Counter)
    points_found: Counter[str] = field(default_factory=Counter)

    def add(self, other: Tally) -> None:
        self.exercised += other.exercised
        self.excuses |= other.excuses
        self.doubts |= other.doubts
        self.notes |= other.notes
        self.points_tried += other.points_tried
        self.points_found += other.points_found


class Player(ABC):
    name: ClassVar[str]  # in replay files
    control: ClassVar[type[Player] | None] = None  # plays the same without the subject
    racy_ops: ClassVar[frozenset[str]] = frozenset({"cancel", "together", "overtake", "kill"})

    def __init__(
        self, setup: Setup, stage: Stage, matters: Callable[[Violation], bool] = lambda _: True
    ) -> None:
        self.setup = setup
        self.stage = stage
        self.tally = Tally()
        self.terse = False  # whether `lines` may be sketchy, as a replay will tell it in full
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

    @abstractmethod
    def perform(self, step: Step) -> None: ...

    def perform_all(self, steps: Scenario) -> None:
        for step in steps:
            self.played.append(step)
            self.perform(step)

    def finish(self) -> None:  # noqa: B027
        """Take a last look, once the steps are played."""

    def milder(self, step: Step) -> Iterable[Scenario]:
        """Steps to try in place of a fault, in case it was more than the failure needed."""
        return ()

    def prepare(self, scenario: Scenario) -> None:  # noqa: B027
        """Make ready whatever must be in place before the first step."""

    def play(self, scenario: Scenario) -> Player:
        """Afterwards `violation` is the first one that matters, if any."""
        try:
            with self.judging():
                self.prepare(scenario)
                self.perform_all(scenario)
                self.finish()
                self.finished = True
        finally:
            self.close()
        return self

    @contextmanager
    def judging(self) -> Iterator[None]:
        try:
            try:
                yield
            except Halted as halt:
                self.fail(self.blame_halt(halt))
        except Abandoned:
            pass
        except Violation as violation:
            self.violation = violation

    def blame_halt(self, halt: Halted, call: str = "a call") -> Violation:
        gist = "hang" if isinstance(halt, Stuck) else "death"
        symptom, message = f"{gist} in {call}", f"{call} never ended: {halt}"
        return Violation(("no-hang",), symptom, message, traceback=halt.where, gist=gist)

    def object_to(self, violation: Violation) -> None:
        """Report a violation, and carry on if it is one that is already known."""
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

    def promise(self, violation: Violation) -> str | None:
        return None

    def picture(self) -> list[Span]:
        return self.spans

    def counterexample(self) -> Counterexample:
        found = self.violation
        assert found
        return Counterexample(
            found.message,
            tuple(self.lines),
            found.got,
            found.wanted,
            found.traceback or None,
            tuple(self.picture()),
            self.promise(found),
        )

    def new_path(self, *, cleaned: bool = True) -> Path:
        """`cleaned` paths are the subject's, so they are given to its `cleanup`."""
        path = scratch.new_path(self.setup.scratch)
        self._paths[path] = cleaned
        return path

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
