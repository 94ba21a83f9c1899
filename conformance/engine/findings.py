"""From a violation to a finding: shrink it, replay it, and tell it from those already known."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from conformance.engine.player import Player, Setup, Violation
from conformance.engine.scenario import Scenario, Step, overlaps
from conformance.engine.shrinking import shrink
from conformance.engine.stage import Stage
from conformance.results import Counterexample

_REPLAYS_OF_A_RACE = 20
_SHRINK_SECONDS = 8.0  # bounds how short a report is; a third of it for a hang
_SHORT = 6  # steps: a race that is left longer may have missed by luck, so it is shrunk again
_PASSES = 5
_SLIPS = 3  # times that a symptom may turn out to be a known fault before it is taken for one


@dataclass(frozen=True)
class Finding:
    rules: tuple[str, ...]
    symptom: str
    player: str
    scenario: tuple[Step, ...]
    counterexample: Counterexample


class Investigator:
    def __init__(self, known: Sequence[Finding]) -> None:
        self.findings: list[Finding] = []
        self.doubts: dict[str, str] = {}
        self._known = list(known)
        self._slips: Counter[tuple[tuple[str, ...], str]] = Counter()

    def violated(self, rule: str) -> bool:
        return any(rule in finding.rules for finding in self._known)

    def is_new(self, player: str, violation: Violation) -> bool:
        for found in (each for each in self._known if each.symptom == violation.symptom):
            # A hang is too slow to shrink twice, and a seam's fault is best named by one player.
            if violation.is_hang or found.player != player:
                return False
        slips = self._slips[violation.rules, violation.symptom]
        return not self.violated(violation.rules[0]) and slips < _SLIPS

    def investigate(self, first: Player) -> None:
        assert first.violation
        shortest = self._shrink(first)
        assert shortest.violation
        finding = None if self.violated(shortest.violation.rules[0]) else self._confirm(shortest)
        if finding is None or first.violation.rules[0] not in finding.rules:
            self._slips[first.violation.rules, first.violation.symptom] += 1
        if finding:
            self._known.append(finding)
            self.findings.append(finding)

    def _shrink(self, first: Player) -> Player:
        best = first
        assert first.violation
        resembles = first.violation.resembles
        deadline = time.monotonic() + _SHRINK_SECONDS / (3 if first.violation.is_hang else 1)

        def still_fails(candidate: list[Step]) -> Scenario | None:
            nonlocal best
            assert best.violation
            if time.monotonic() > deadline or self.violated(best.violation.rules[0]):
                raise _ShortEnough
            player = type(first)(first.setup, first.stage, resembles)
            if player.play(candidate).violation is None:
                return None
            best = player
            return player.played

        with suppress(_ShortEnough):
            for _ in range(_PASSES):
                shrink(best.played, still_fails, first.milder)
                if len(best.played) <= _SHORT or not _is_racy(type(best), best.played):
                    break
        first.stage.stop()
        return best

    def _confirm(self, suspect: Player) -> Finding | None:
        """Replay in a new process, in real time and with patience."""
        seen, setup, hasty = suspect.violation, suspect.setup, suspect.stage
        assert seen
        rule, stage = seen.rules[0], setup.stage(hasty.backend, patient=True)
        found = reproduce(setup, stage, type(suspect), suspect.played, rule)
        control = suspect.control if setup.kind != "runtime" else None
        if found and control and reproduce(setup, stage, control, found.scenario, rule):
            doubt = f"the host runtime breaks this even with the kit's own seam: {seen.message}"
            self.doubts[rule] = doubt
            self._slips[seen.rules, seen.symptom] = _SLIPS
            return None
        if found:
            return found
        if seen.is_hang or hasty.jumped:  # the kit's own haste: slow down, and go on
            hasty.patience *= 2
            hasty.virtual_time = False
        elif overlaps(suspect.played):  # its history is proof enough
            return _finding(suspect, (0, _REPLAYS_OF_A_RACE))
        elif not _is_racy(type(suspect), suspect.played):
            program = "; ".join(suspect.lines)
            self.doubts[rule] = f"failed once, and not when replayed: {seen.message} ({program})"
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
    attempts = attempts or (_REPLAYS_OF_A_RACE if _is_racy(player, scenario) else 3)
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


class _ShortEnough(Exception):
    pass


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
