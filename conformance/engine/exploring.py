"""Running one probe: play its scenarios, and steer round each fault that they find."""

import math
import random
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count, islice
from typing import NoReturn

from conformance.engine.findings import Finding
from conformance.engine.investigating import Investigator
from conformance.engine.player import Player, Setup, Tally
from conformance.engine.scenario import Scenario, Step, overlaps
from conformance.engine.stage import KitError, Stage

_MOST_INVESTIGATIONS = 8
_MOST_SETBACKS = 48  # scenarios lost to known faults, after which a probe gives up
_SETBACKS_IN_A_WAIT = 16
_LONGEST_PAST = 100  # scenarios


@dataclass(frozen=True)
class Probe:
    """One sweep or machine. Probes of a wave run side by side, knowing what earlier waves found."""

    name: str
    rules: tuple[str, ...]  # those it is there to test
    player: type[Player]
    explore: Callable[[Explorer], None]
    wave: int = 1
    share: float = math.inf  # of the budget for a sweep, past which it is stopped
    random: bool = False  # no one of its scenarios is needed for a rule to hold
    profiles: tuple[str, ...] = ()  # it is run for each in turn; by default for the subject's own

    @property
    def target(self) -> str | None:
        """The rule that cannot be said to hold unless each of its scenarios is judged."""
        return None if self.random else self.rules[0]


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
        self.random = random.Random()
        self.outcome = Outcome()
        self._probe = probe
        self._row = 5 if setup.durable else 1  # what lives in memory costs nothing to open
        self._investigator = Investigator(known)
        self._stage = setup.stage(backend)
        self._setbacks = self._investigations = self._played = 0
        self._troubled = bool(known)
        self._finished: dict[str, Player] = {}  # by scenario
        self._finished_before: dict[str, Player] = {}  # in the pass for a lower profile
        self._detours: dict[str, Player] = {}
        self._last_cause: Finding | None = None

    def run(self, spares: dict[str, Stage] | None = None) -> Outcome:
        """Starting a process takes longer than a small probe, so one that has seen nothing amiss
        is left in `spares`, under its back end, for the next. The caller stops those."""
        if spares is not None:
            self._stage = spares.pop(self.backend, self._stage)
        try:
            for profile in self._probe.profiles or [self.setup.subject.profile]:
                self._explore_at(profile)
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

    def _explore_at(self, profile: str) -> None:
        """A pass is just what a check at that profile would play, less what has been played."""
        self.setup = replace(self.setup, subject=replace(self.setup.subject, profile=profile))
        self.budget, self._played = self.setup.budget, 0
        self.random.seed(f"{self.setup.seed} {self._probe.name}")
        self._finished_before = dict(self._finished)
        self.outcome.tally.points_found.clear()
        self.outcome.tally.points_tried.clear()
        with suppress(Enough):
            self._probe.explore(self)

    def sample[T](self, items: Iterable[T], most: int | None = None) -> list[T]:
        """All of them if the budget allows, or else a seeded selection, in their order."""
        every, most = list(items), most or self.budget.sweep
        chosen = self.random.sample(range(len(every)), min(most, len(every)))
        return [every[index] for index in sorted(chosen)]

    def violated(self, rule: str) -> bool:
        return self._investigator.violated(rule)

    def play(self, *scenario: Step) -> Player:
        """Play a scenario and look into any new fault. If one cuts it short, try a way round."""
        player = self._play_past_new_faults(scenario)
        if (cause := self._what_cut_short(player)) and not self._probe.random:
            self._get_round(cause, scenario, player)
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
        if player.violation and self._investigator.is_new(player.violation):
            self._investigate(player)
        return landed

    def _play_past_new_faults(self, scenario: Scenario) -> Player:
        while (player := self._play(scenario)).violation:
            self._investigate(player)
        return player

    def _investigate(self, player: Player) -> None:
        if self._investigations == _MOST_INVESTIGATIONS:
            assert player.violation
            doubt = f"too many failures to look into them all, such as {player.violation.message}"
            self.outcome.tally.doubts |= dict.fromkeys(player.violation.rules, doubt)
            self._give_up()
        self._investigations += 1
        self._investigator.investigate(player)

    def _what_cut_short(self, player: Player) -> Finding | None:
        cut = player.ignored and not player.finished
        return self._investigator.cause_of(player.ignored[-1]) if cut else None

    def _get_round(self, cause: Finding, scenario: Scenario, cut: Player) -> None:
        """What lies behind a fault is worth reaching: the probe's own rule, or a worse fault."""
        target = self._probe.rules[0]
        at_stake = target in cut.unverified
        judged = target in cause.rules or (cut.tally.exercised[target] and not at_stake)
        for detour in [] if judged and cause.slow else cut.detours(scenario, cause.signature):
            if repr(detour) not in self._detours:
                self._detours[repr(detour)] = self._play_past_new_faults(detour)
            player = self._detours[repr(detour)]
            if player.finished and (player.tally.exercised[target] or not at_stake):
                return
        self._setbacks += 1
        if not judged:
            self.outcome.tally.blocked.setdefault(target, cause.signature)

    def _give_up(self) -> NoReturn:
        known, target = self._investigator.known, self._probe.target
        if target and known:
            cause = self._last_cause or known[-1]
            self.outcome.tally.blocked.setdefault(target, cause.signature)
        elif target:
            self.outcome.tally.doubts.setdefault(target, "too many failures that did not recur")
        raise Enough

    def _play(self, scenario: Scenario) -> Player:
        self._played += 1
        found = self._investigator.known
        stopping = any(self.setup.stops_at(each.rules, self.backend) for each in found)
        if stopping or self._played > self._probe.share * self.budget.sweep:
            raise Enough
        if self._setbacks >= _MOST_SETBACKS:
            self._give_up()
        if done := self._finished_before.pop(name := repr(scenario), None):
            return done
        self._stage.hasty = self._investigator.expects_waits
        player = self._probe.player(self.setup, self._stage, self._investigator.is_new)
        player.terse, player.past = not overlaps(scenario), self._past_of(player)
        player.play(scenario)
        self.outcome.tally.add(player.tally)
        self._setbacks += _SETBACKS_IN_A_WAIT * any(each.slow for each in player.ignored)
        self._troubled |= bool(player.violation or player.ignored)
        self._last_cause = self._what_cut_short(player) or self._last_cause
        if player.violation or (player.ignored and not player.finished):
            self._stage.stop()  # whatever went wrong may have left the process in a state
        elif self._stage.running:
            self._stage.past.append((player.name, scenario))
        lower = self._probe.profiles[:-1]
        if self.setup.subject.profile in lower and player.finished and not player.used_budget:
            self._finished[name] = player
        return player

    def _past_of(self, player: Player) -> list[Scenario]:
        return [steps for name, steps in self._stage.past[-_LONGEST_PAST:] if name == player.name]


def spread[T](items: Sequence[T], most: int) -> list[T]:
    """At most `most` of them, evenly spaced."""
    if len(items) <= most:
        return list(items)
    return [items[(2 * turn + 1) * len(items) // (2 * most)] for turn in range(most)]
