"""Running one probe: play its scenarios, and shrink, confirm and steer round each violation."""

import math
import random
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count, islice
from typing import TypeVar

from conformance.engine.player import Player, Setup, Tally, Violation
from conformance.engine.scenario import Scenario, Step
from conformance.engine.shrinking import shrink
from conformance.engine.stage import KitError, Stage
from conformance.results import Counterexample

T = TypeVar("T")

REPLAYS_OF_A_RACE = 20
_SHRINK_SECONDS = 8.0  # bounds how short a report is; a third of it for a hang
_SLIPS = 3  # times that a symptom may turn out to be a known fault before it is taken for one
_HANGS = 3  # known hangs that a probe sits through


@dataclass(frozen=True)
class Probe:
    """One sweep or machine. Probes of a wave run side by side, knowing what earlier waves found."""

    name: str
    rules: frozenset[str]  # those it is there to test
    player: type[Player]
    explore: Callable[["Explorer"], None]
    wave: int = 1
    about_data: bool = False  # so it is played in full on one back end only
    most: float = math.inf  # scenarios


@dataclass(frozen=True)
class Finding:
    rules: tuple[str, ...]
    symptom: str
    player: str
    scenario: tuple[Step, ...]
    counterexample: Counterexample


@dataclass
class Outcome:
    tally: Tally = field(default_factory=Tally)
    findings: list[Finding] = field(default_factory=list)


class Enough(BaseException):
    """Nothing more can be learnt from this probe. Not an `Exception`: it must leave Hypothesis."""


class Explorer:
    def __init__(self, setup: Setup, backend: str, probe: Probe, known: Sequence[Finding]) -> None:
        self.setup = setup
        self.backend = backend
        self.budget = setup.budget
        self.random = random.Random(f"{setup.seed} {probe.name}")
        self.outcome = Outcome()
        self._probe = probe
        self._row = 5 if setup.durable else 1  # what lives in memory costs nothing to open
        self._known = list(known)
        self._stage = setup.stage(backend)
        self._slips: Counter[tuple[tuple[str, ...], str]] = Counter()
        self._hangs = self._played = 0
        self._troubled = bool(known)

    def run(self, spares: dict[str, Stage] | None = None) -> Outcome:
        """Starting a process takes longer than a small probe, so one that has seen nothing amiss
        is left in `spares`, under its back end, for the next. The caller stops those."""
        if spares is not None:
            self._stage = spares.pop(self.backend, self._stage)
        try:
            with suppress(Enough):
                self._probe.explore(self)
            if spares is not None and not self._troubled and self._stage.as_good_as_new:
                spares[self.backend] = self._stage
        except Exception as error:
            reason = str(error) if isinstance(error, KitError) else traceback.format_exc()
            for rule in self._probe.rules:
                self.outcome.tally.doubts[rule] = f"could not be checked: {reason}"
        finally:
            if self._stage not in (spares or {}).values():
                self._stage.stop()
        return self.outcome

    def sample(self, items: Iterable[T], most: int | None = None) -> list[T]:
        """All of them if the budget allows, or else a seeded selection, in their order."""
        every, most = list(items), most or self.budget.sweep
        chosen = self.random.sample(range(len(every)), min(most, len(every)))
        return [every[index] for index in sorted(chosen)]

    def violated(self, rule: str) -> bool:
        return any(rule in finding.rules for finding in self._known)

    def play(self, *scenario: Step) -> Player:
        player = self._play(scenario)
        if player.violation:
            self._investigate(player)
            blamed = player.violation.rules[0]
            if blamed not in self._probe.rules and self.violated(blamed):
                return self.play(*scenario)  # past that fault now, to what the scenario is for
        return player

    def play_in_rows(self, scenarios: Sequence[Scenario], then: Scenario = ()) -> None:
        """Opening a subject costs more than calling it, so a few scenarios share one, and `then`.

        If a row goes wrong, each plays alone as well, so that no fault hides those behind it.
        """
        for start in range(0, len(scenarios), self._row):
            self._play_row(scenarios[start : start + self._row], then)

    def play_while_landing(
        self, scenarios: Iterable[Scenario], then: Scenario = (), *, alone: bool = False
    ) -> None:
        """For scenarios with one fault each, ever later: stop at the first that comes too late."""
        rest = iter(scenarios)
        for length in count(2):  # rows are short at first, as most calls have few awaits
            row = list(islice(rest, 1 if alone else min(length, self._row)))
            if not row or self._play_row(row, then) < len(row):
                break

    def _play_row(self, row: Sequence[Scenario], then: Scenario) -> int:
        """Returns how many faults landed."""
        if len(row) == 1:
            return self.play(*row[0], *then).faults_landed
        player = self._play([*chain(*row), *then])
        if player.finished:
            self._played += len(row) - 1
            return player.faults_landed
        landed = sum(self.play(*each, *then).faults_landed for each in row)
        if player.violation and self._is_new(player.violation):
            self._investigate(player)
        return landed

    def _play(self, scenario: Scenario) -> Player:
        self._played += 1
        spent = self._hangs >= _HANGS or self._played > self._probe.most
        if spent or all(map(self.violated, self._probe.rules)):
            raise Enough
        self._stage.jumped = False
        player = self._probe.player(self.setup, self._stage, self._is_new)
        player.terse = not any(step.op == "together" for step in scenario)
        player.play(scenario)
        self.outcome.tally.add(player.tally)
        self._hangs += any(violation.is_hang for violation in player.ignored)
        self._troubled |= bool(player.violation or player.ignored)
        if player.violation:
            self._stage.stop()  # whatever went wrong may have left the process in a state
        return player

    def _is_new(self, violation: Violation) -> bool:
        for found in (each for each in self._known if each.symptom == violation.symptom):
            # A hang is too slow to shrink twice, and a seam's fault is best named by one player.
            if violation.is_hang or found.player != self._probe.player.name:
                return False
        slips = self._slips[violation.rules, violation.symptom]
        return not self.violated(violation.rules[0]) and slips < _SLIPS

    def _investigate(self, first: Player) -> None:
        assert first.violation
        shortest = self._shrink(first)
        assert shortest.violation
        finding = None if self.violated(shortest.violation.rules[0]) else self._confirm(shortest)
        if finding is None or first.violation.rules[0] not in finding.rules:
            self._slips[first.violation.rules, first.violation.symptom] += 1
        if finding:
            self._known.append(finding)
            self.outcome.findings.append(finding)

    def _shrink(self, first: Player) -> Player:
        best = first
        assert first.violation
        symptom = first.violation.symptom
        deadline = time.monotonic() + _SHRINK_SECONDS / (3 if first.violation.is_hang else 1)

        def still_fails(candidate: list[Step]) -> Scenario | None:
            nonlocal best
            assert best.violation
            if time.monotonic() > deadline or self.violated(best.violation.rules[0]):
                raise Enough
            player = self._probe.player(self.setup, self._stage, lambda v: v.symptom == symptom)
            if player.play(candidate).violation is None:
                return None
            best = player
            return player.played

        with suppress(Enough):
            shrink(first.played, still_fails, first.milder)
        self._stage.stop()
        return best

    def _confirm(self, suspect: Player) -> Finding | None:
        """Replay in a new process, in real time and with patience."""
        seen = suspect.violation
        assert seen
        stage = self.setup.stage(self.backend, patient=True)
        found = reproduce(self.setup, stage, type(suspect), suspect.played, seen.rules[0])
        control = suspect.control if self.setup.kind != "runtime" else None
        if (
            found
            and control
            and reproduce(self.setup, stage, control, found.scenario, seen.rules[0])
        ):
            doubt = f"the host runtime breaks this even with the kit's own seam: {seen.message}"
            self.outcome.tally.doubts[seen.rules[0]] = doubt
            self._slips[seen.rules, seen.symptom] = _SLIPS
            return None
        if found:
            return found
        if seen.is_hang or self._stage.jumped:  # the kit's own haste: slow down, and go on
            self._stage.patience *= 2
            self._stage.virtual_time = False
        elif any(step.op == "together" for step in suspect.played):  # its history is proof enough
            return _finding(suspect, (0, REPLAYS_OF_A_RACE))
        elif not _is_racy(type(suspect), suspect.played):
            program = "; ".join(suspect.lines)
            doubt = f"failed once, and not when replayed: {seen.message} ({program})"
            self.outcome.tally.doubts[seen.rules[0]] = doubt
        return None


def reproduce(
    setup: Setup,
    stage: Stage,
    player: type[Player],
    scenario: Scenario,
    rule: str,
    attempts: int | None = None,
) -> Finding | None:
    """Play a scenario until it breaks `rule`: a few times, or many if it holds a race."""
    started = time.monotonic()
    attempts = attempts or (REPLAYS_OF_A_RACE if _is_racy(player, scenario) else 3)
    try:
        for attempt in range(1, attempts + 1):
            played = player(setup, stage, lambda violation: rule in violation.rules).play(scenario)
            if played.violation:
                return _finding(played, (1, attempt))
            if time.monotonic() - started > stage.patience:
                break
        return None
    finally:
        stage.stop()


def spread(items: Sequence[T], most: int) -> list[T]:
    """At most `most` of them, evenly spaced."""
    if len(items) <= most:
        return list(items)
    return [items[(2 * turn + 1) * len(items) // (2 * most)] for turn in range(most)]


def _is_racy(player: type[Player], scenario: Scenario) -> bool:
    return any(inner.op in player.racy_ops for step in scenario for inner in step.walk())


def _finding(player: Player, hit_rate: tuple[int, int]) -> Finding:
    assert player.violation
    return Finding(
        player.violation.rules,
        player.violation.symptom,
        player.name,
        tuple(player.played),
        replace(player.counterexample(), hit_rate=hit_rate),
    )
