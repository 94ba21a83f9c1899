"""Running one probe: play its scenarios, and steer round each fault that they find."""

import math
import random
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count, islice

from conformance.engine.findings import Finding, Investigator
from conformance.engine.player import Player, Setup, Tally
from conformance.engine.scenario import Scenario, Step, overlaps
from conformance.engine.stage import KitError, Stage

_HANGS = 3  # known hangs that a probe sits through


@dataclass(frozen=True)
class Probe:
    """One sweep or machine. Probes of a wave run side by side, knowing what earlier waves found."""

    name: str
    rules: frozenset[str]  # those it is there to test
    player: type[Player]
    explore: Callable[[Explorer], None]
    wave: int = 1
    about_data: bool = False  # so it is played in full on one back end only
    most: float = math.inf  # scenarios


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
        self._investigator = Investigator(known)
        self._is_new = partial(self._investigator.is_new, probe.player.name)
        self._stage = setup.stage(backend)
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
        self.outcome.findings += self._investigator.findings
        self.outcome.tally.doubts |= self._investigator.doubts
        return self.outcome

    def sample[T](self, items: Iterable[T], most: int | None = None) -> list[T]:
        """All of them if the budget allows, or else a seeded selection, in their order."""
        every, most = list(items), most or self.budget.sweep
        chosen = self.random.sample(range(len(every)), min(most, len(every)))
        return [every[index] for index in sorted(chosen)]

    def violated(self, rule: str) -> bool:
        return self._investigator.violated(rule)

    def play(self, *scenario: Step) -> Player:
        player = self._play(scenario)
        if player.violation:
            self._investigator.investigate(player)
            blamed = player.violation.rules[0]
            if blamed not in self._probe.rules and self.violated(blamed):
                return self.play(*scenario)  # past that fault now, to what the scenario is for
        return player

    def play_in_rows(
        self, scenarios: Sequence[Scenario], *, first: Scenario = (), last: Scenario = ()
    ) -> None:
        """Opening a subject costs more than calling it, so a few scenarios share one, along with
        the `first` and `last` steps.

        If a row goes wrong, each plays alone as well, so that no fault hides those behind it.
        """
        for start in range(0, len(scenarios), self._row):
            self._play_row(first, scenarios[start : start + self._row], last)

    def play_while_landing(
        self,
        scenarios: Iterable[Scenario],
        *,
        first: Scenario = (),
        last: Scenario = (),
        alone: bool = False,
    ) -> int:
        """For scenarios with one fault each, ever later: stop at the first that comes too late.

        Returns how many landed.
        """
        rest, total = iter(scenarios), 0
        for length in count(2):  # rows are short at first, as most calls have few awaits
            row = list(islice(rest, 1 if alone else min(length, self._row)))
            total += (landed := self._play_row(first, row, last) if row else 0)
            if not row or landed < len(row):
                break
        return total

    def _play_row(self, first: Scenario, row: Sequence[Scenario], last: Scenario) -> int:
        """Returns how many faults landed."""
        if len(row) == 1:
            return self.play(*first, *row[0], *last).faults_landed
        player = self._play([*first, *chain(*row), *last])
        if player.finished:
            self._played += len(row) - 1
            return player.faults_landed
        landed = sum(self.play(*first, *each, *last).faults_landed for each in row)
        if player.violation and self._is_new(player.violation):
            self._investigator.investigate(player)
        return landed

    def _play(self, scenario: Scenario) -> Player:
        self._played += 1
        spent = self._hangs >= _HANGS or self._played > self._probe.most
        if spent or all(map(self.violated, self._probe.rules)):
            raise Enough
        self._stage.jumped = False
        player = self._probe.player(self.setup, self._stage, self._is_new)
        player.terse = not overlaps(scenario)
        player.play(scenario)
        self.outcome.tally.add(player.tally)
        self._hangs += any(violation.is_hang for violation in player.ignored)
        self._troubled |= bool(player.violation or player.ignored)
        if player.violation:
            self._stage.stop()  # whatever went wrong may have left the process in a state
        return player


def spread[T](items: Sequence[T], most: int) -> list[T]:
    """At most `most` of them, evenly spaced."""
    if len(items) <= most:
        return list(items)
    return [items[(2 * turn + 1) * len(items) // (2 * most)] for turn in range(most)]
