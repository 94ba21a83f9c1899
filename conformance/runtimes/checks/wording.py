"""Wording that several run rules share."""

from collections.abc import Iterable

from conformance.core.violations import Violation, breach
from conformance.runtimes.history import Episode, Fact


def bad_ending(rule: str, message: str, episode: Episode, wanted: str) -> Violation:
    error = episode.failure.error if episode.failure else None
    return breach(rule, message, repr(error) if error else "a normal return", wanted, error)


def listed(facts: Iterable[Fact]) -> str:
    return ", ".join(map(str, facts)) or "nothing"
