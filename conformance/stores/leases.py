"""A server cannot tell a dead client from a slow one, so a killed client's locks stay until they
expire. A call that waits for that looks like a hang, and is none."""

from dataclasses import dataclass

from conformance.core.history import Checker, Entry
from conformance.core.violations import Breaches, Violation

LONGEST = 100  # seconds: MongoDB takes up to 90 to end a dead client's transaction


@dataclass(frozen=True)
class Outwaited(Entry):
    """A call took long enough to pass for a hang. Then it ended, and rightly."""

    def check(self, checker: Checker) -> Breaches:
        message = "a call had to wait for a killed process's lock to expire"
        why = "a server has no other way to tell a dead client from a slow one"
        yield Violation(checker.blame_for_hang(), message, message, advice=why)
