"""What a check yields."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from conformance.engine.player import Violation
from conformance.engine.tracebacks import Raised
from conformance.engine.values import contrast, same
from conformance.runs.history import Episode, Fact

Breaches = Iterator[Violation]
Check = Callable[[Episode], Breaches]


def breach(
    rule: str, message: str, got: object = None, wanted: object = None, error: Raised | None = None
) -> Violation:
    """The message is also the symptom, so particulars belong in `got` and `wanted`."""
    got, wanted = (None if each is None else str(each) for each in (got, wanted))
    return Violation((rule,), message, message, got, wanted, error.traceback if error else None)


def bad_ending(rule: str, message: str, episode: Episode, wanted: str) -> Violation:
    error = episode.failure.error if episode.failure else None
    return breach(rule, message, repr(error) if error else "a normal return", wanted, error)


def unless_same(rule: str, message: str, got: Any, wanted: Any) -> Breaches:
    if not same(got, wanted):
        yield breach(rule, message, *contrast(got, wanted))


def listed(facts: Iterable[Fact]) -> str:
    return ", ".join(map(str, facts)) or "nothing"
