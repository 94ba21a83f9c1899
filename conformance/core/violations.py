"""What a rule yields when a history breaks it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from conformance.core.signatures import Harm, Signature
from conformance.core.tracebacks import Raised
from conformance.core.values import contrast, same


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
    is_final: bool = False  # nothing that comes after it can be judged
    advice: str | None = None  # why it is only advice, which changes no verdict
    timed_out: bool = False
    hasty: bool = False  # it timed out before the subject had had its full time
    slow: bool = False  # some call took long
    signature: Signature = field(init=False)  # added by the client, which knows the scenario

    def resembles(self, other: Violation) -> bool:
        """Whether a shrinker may go from this to the other. A fault never shrinks into advice."""
        alike = self.symptom == other.symptom or (self.gist is not None and self.gist == other.gist)
        return alike and bool(self.advice or not other.advice)

    @property
    def is_hang(self) -> bool:
        return self.gist == "hang"


type Breaches = Iterator[Violation]


def breach(
    rule: str,
    message: str,
    got: object = None,
    wanted: object = None,
    error: Raised | None = None,
    *,
    is_final: bool = False,
) -> Violation:
    """The message is also the symptom, so particulars belong in `got` and `wanted`."""
    got, wanted = (None if each is None else str(each) for each in (got, wanted))
    trace = error.traceback if error else None
    return Violation((rule,), message, message, got, wanted, trace, is_final=is_final)


def unless_same(rule: str, message: str, got: Any, wanted: Any) -> Breaches:
    if not same(got, wanted):
        yield breach(rule, message, *contrast(got, wanted))
