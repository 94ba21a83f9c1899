"""A finding is a violation that has been shrunk and replayed. This module does the replaying."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from conformance.core.results import Counterexample
from conformance.core.scenario import Scenario, Step
from conformance.core.signatures import Signature
from conformance.core.violations import Violation
from conformance.running.client import Client
from conformance.running.setup import Setup
from conformance.sandbox.sandbox import Sandbox

SELDOM = 0.25  # of replays fail: then other steps are sought, in case they are surer

_LONGEST_CLEAR = 8  # steps
_FEWEST_REPLAYS = 3
_REPLAY_WORK = 2000  # in `Sandbox.work`: past it, a long scenario gets only the fewest
_HITS_FOR_A_RATE = 3


@dataclass(frozen=True)
class Finding:
    rules: tuple[str, ...]
    symptom: str
    signature: Signature
    scenario: tuple[Step, ...]
    counterexample: Counterexample
    slow: bool  # meeting it means waiting, for a timeout of the subject's or of the kit's
    advice: str | None  # why it changes no verdict

    @classmethod
    def of(cls, client: Client, hit_rate: tuple[int, int]) -> Finding:
        found = client.violation
        assert found
        harm = found.harm.name.lower().replace("_", " ")
        example = replace(
            client.counterexample(), hit_rate=hit_rate, rule=found.rules[0], harm=harm
        )
        steps = tuple(client.played)
        return cls(
            found.rules, found.symptom, found.signature, steps, example, found.slow, found.advice
        )

    def ends_check(self, setup: Setup, backend: str) -> bool:
        """Whether a check that stops at its first violation stops at this."""
        failing = (rule for rule in self.rules if not setup.subject.reasons_known(rule, backend))
        return setup.exit_first and not self.advice and not setup.rules.isdisjoint(failing)

    @property
    def player(self) -> str:
        return self.signature.player

    @property
    def is_clear(self) -> bool:
        """If it is long or seldom replays, other steps that show the same fault are welcome."""
        return self.odds >= SELDOM and len(self.scenario) <= _LONGEST_CLEAR

    @property
    def odds(self) -> float:
        hits, replays = self.counterexample.hit_rate
        return hits / replays


def play_again(
    setup: Setup,
    sandbox: Sandbox,
    client: type[Client],
    scenario: Scenario,
    matters: Callable[[Violation], bool],
    most: int | None = None,
) -> list[Client]:
    """Play a scenario, in a new process each time, until it fails.

    If the first play passes, it goes on to a few failures, so that there is a rate to report.
    """
    plays: list[Client] = []
    enough_work = sandbox.work + _REPLAY_WORK
    while len(plays) < (most or client.most_replays):
        try:
            plays.append(client(setup, sandbox, matters).play(scenario))
        finally:
            sandbox.stop()
        hits = [each.violation for each in plays if each.violation]
        if plays[0].violation or len(hits) == _HITS_FOR_A_RATE or any(hit.slow for hit in hits):
            break
        if sandbox.was_debugged or (len(plays) >= _FEWEST_REPLAYS and sandbox.work > enough_work):
            break
    return plays


def finding_in(plays: list[Client]) -> Finding | None:
    failed = [each for each in plays if each.violation]
    return Finding.of(failed[0], (len(failed), len(plays))) if failed else None


def under(rule: str, *, or_advice: bool = True) -> Callable[[Violation], bool]:
    return lambda violation: rule in violation.rules and (or_advice or not violation.advice)
