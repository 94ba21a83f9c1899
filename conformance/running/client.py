"""A client performs the steps of one scenario in a sandbox, and records what happens.

It neither judges nor narrates. It shows each entry to a checker as it is recorded, only so that it
can stop at the first violation. Each family of subjects has its own subclass.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

from conformance.core.history import (
    Checker,
    Entry,
    Narrator,
    NeverEnded,
    RoundBegan,
    RoundsAhead,
    RoundsEnded,
    Tally,
)
from conformance.core.results import Counterexample
from conformance.core.scenario import Scenario, Step
from conformance.core.signatures import Signature, needs_of, trigger
from conformance.core.violations import Violation
from conformance.injection.relay import Relay
from conformance.running.setup import GRACE, Setup
from conformance.sandbox import scratch
from conformance.sandbox.guest import end_scenario
from conformance.sandbox.sandbox import Died, Halted, KitError, Sandbox, TimedOut

_CLEANUP_PATIENCE = 10  # seconds: a server may first wait out a killed client's locks


class Abandoned(Exception):
    """The scenario cannot go on, and has nothing new to say."""


class Concluded(Exception):
    """The scenario has been judged in full, and needs no last look."""


class Client(ABC):
    name: ClassVar[str]  # the "player" of a replay file
    ops: ClassVar[Collection[str]] = ()  # the steps that it performs
    racy_ops: ClassVar[Collection[str]] = ("cancel", "together", "overtake", "kill")
    most_replays: ClassVar[int] = 20
    fresh_start: ClassVar[Scenario] = ()  # steps that go on to an empty subject, in one process
    control: ClassVar[type[Client] | None] = None  # performs the same without the subject

    checker: Checker

    def __init__(
        self, setup: Setup, sandbox: Sandbox, matters: Callable[[Violation], bool] = lambda _: True
    ) -> None:
        """A violation that does not matter, such as a known one, is put in `ignored`."""
        self.setup = setup
        self.sandbox = sandbox
        self.history: list[Entry] = []
        self.played: list[Step] = []
        self.in_progress = "a call"  # named if it hangs
        self.faults_landed = 0  # tells a sweep when it has passed the last point
        self.points: list[Any] = []  # where a rehearsal found that a fault can land
        self.finished = False  # nothing has cut it short
        self.violation: Violation | None = None
        self.ignored: list[Violation] = []
        self.past: Sequence[Scenario] = ()  # what its process had played before
        self.jumped = False  # virtual time cut one of the subject's waits short
        self.is_replay = True  # as opposed to a search, which trades detail for speed
        self.used_budget = False  # so another profile would play the same steps otherwise
        self._matters = matters
        self._long_wait: tuple[float, Entry] | None = None  # see `allow_a_wait`
        self._is_over = False
        self._paths: dict[Path, bool] = {}
        sandbox.jumped = sandbox.overran = False
        if setup.subject.server and not sandbox.relay:
            sandbox.relay = Relay(setup.subject.server)

    # What each family supplies.

    @abstractmethod
    def perform(self, step: Step) -> None: ...

    def perform_all(self, steps: Scenario) -> None:
        for step in steps:
            self.played.append(step)
            self.perform(step)

    def finish(self) -> None:  # noqa: B027
        """Take a last look, once the steps are played."""

    @property
    def plainest(self) -> Scenario:
        """Steps that are known to end, unless the subject's server has stalled."""
        return ()

    def narrator(self, violation: Violation) -> Narrator:
        return Narrator(self.sandbox.backend, violation)

    @classmethod
    def knows(cls, setup: Setup, op: str) -> bool:
        """Whether it can perform such a step. A replay file may hold anything."""
        return op in cls.ops

    def simpler_than(self, step: Step) -> Iterable[Scenario]:
        """Steps to try in place of a fault, in case it was more than the failure needed."""
        return ()

    def detours(self, scenario: Scenario, fault: Signature) -> Iterator[Scenario]:
        """Other forms of a scenario, which may not meet the fault that cut it short."""
        avoiding = [_without_arguments(step, fault.needs.keys()) for step in scenario]
        if avoiding != list(scenario):
            yield avoiding

    @classmethod
    def at_other_points(
        cls, scenario: Scenario, play: Callable[[Scenario], Client]
    ) -> Iterator[Scenario]:
        """The scenario with one fault moved to each other point of its call. `play` rehearses."""
        yield from ()

    def needs(self) -> Counter[str]:
        return needs_of(self.played)

    def marks(self, violation: Violation) -> set[str]:
        """Traits of a violation, any of which another sight of the same fault would share."""
        error = [violation.got] if violation.got and violation.traceback else []
        return {violation.sign or violation.symptom, trigger(self.needs()), *error}

    def why_only_advice(self, violation: Violation) -> str | None:
        """Why no promise supports a violation, if the scenario so far shows that none does."""
        return None

    # Playing a scenario: whole, or a few steps at a time as a machine draws them.

    def play(self, scenario: Scenario) -> Self:
        """Afterwards `violation` is the first one that matters, if any."""
        try:
            self.advance(scenario)
        finally:
            self.conclude()
        return self

    def advance(self, steps: Scenario) -> None:
        if not self._is_over:
            with self._until_it_stops():
                self.perform_all(steps)
                self._is_over = False

    def conclude(self) -> None:
        try:
            if not self._is_over:
                with self._until_it_stops():
                    self.finish()
                    if self._long_wait and self.sandbox.slowest > self._long_wait[0]:
                        self.record(self._long_wait[1])
                    self.finished = True
        finally:
            self.jumped = self.sandbox.jumped
            self.close()

    @contextmanager
    def _until_it_stops(self) -> Iterator[None]:
        self._is_over = True
        try:
            try:
                yield
            except Halted as halt:
                died, timed_out = isinstance(halt, Died), isinstance(halt, TimedOut)
                hasty = timed_out and self.sandbox.hasty
                self.record(
                    NeverEnded(self.in_progress, str(halt), halt.where, died, timed_out, hasty)
                )
        except Concluded:
            self.finished = True
        except Abandoned:
            pass
        except Violation as violation:
            self.violation = violation

    def allow_a_wait(self, seconds: float, if_it_ends: Entry) -> None:
        """From here on, what seems a hang may be a wait of up to `seconds`. A search has no time to
        tell them apart, so only the replay that would confirm a hang waits for so long."""
        sandbox = self.sandbox
        if self.is_replay and not (sandbox.virtual_time or sandbox.hasty or self._long_wait):
            self._long_wait = sandbox.patience + GRACE, if_it_ends
            sandbox.slowest, sandbox.grace = 0, GRACE + seconds

    def record(self, entry: Entry) -> None:
        """Add to the history. Raises if the scenario has to stop here."""
        self.history.append(entry)
        for violation in entry.check(self.checker):
            violation.advice = violation.advice or self.why_only_advice(violation)
            violation.slow, violation.signature = self.sandbox.overran, self._signature(violation)
            if self._matters(violation):
                raise violation
            self.ignored.append(violation)
            if violation.is_final:
                raise Abandoned
        if self.checker.has_lost_track:
            raise Abandoned

    def _signature(self, violation: Violation) -> Signature:
        sign, marks = violation.sign or violation.symptom, frozenset(self.marks(violation))
        needs = frozendict(self.needs())
        return Signature(self.name, violation.rules[0], sign, needs, marks, violation.harm)

    def repeat(self, step: Step) -> None:
        """Make the inner steps `times` over."""
        self.record(RoundsAhead())
        for turn in range(step.args.get("times", 1)):
            self.perform_round(step.inner, turn)
        self.record(RoundsEnded())

    def perform_round(self, steps: Scenario, turn: int) -> None:
        self.record(RoundBegan())
        for step in steps:
            self.perform(step)

    # What it came to.

    @property
    def tally(self) -> Tally:
        return self.checker.tally

    @property
    def is_in_doubt(self) -> bool:
        """Whether it is left with several states that no call tells apart."""
        return False

    @classmethod
    def is_racy(cls, scenario: Scenario) -> bool:
        return any(inner.op in cls.racy_ops for step in scenario for inner in step.walk())

    def counterexample(self) -> Counterexample:
        found = self.violation
        assert found
        narrator = self.narrator(found)
        narrator.tell(self.history)
        lines, spans = tuple(narrator.lines), tuple(narrator.spans)
        trace = found.traceback or None
        promise = None if found.advice else narrator.promise()
        return Counterexample(found.message, lines, found.got, found.wanted, trace, spans, promise)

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
        if self.sandbox.in_new_interpreter:  # it knows only the options that its target has
            self.sandbox.stop()
        if (self.sandbox.running and not self.sandbox.vacant) or self.setup.subject.cleanup:
            cleaned = [path for path in paths if paths[path]]
            try:
                failure = self.sandbox.run(end_scenario, cleaned)
            except Halted:
                # A new sandbox still has to clean up. It may be slow, or trip over what the
                # interrupted one began, and neither says anything of the subject.
                patience = self.sandbox.patience
                self.sandbox.patience += _CLEANUP_PATIENCE
                with suppress(Halted):
                    self.sandbox.run(end_scenario, cleaned)
                self.sandbox.patience = patience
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
