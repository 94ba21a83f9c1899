"""What the gate has to say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from textwrap import indent

from conformance.report.text import printable

UPDATE = "`seam-conformance gate --update`"


class Weight(Enum):
    WARNING = auto()  # fails nothing
    DOUBT = auto()  # fails with status 3 until approved
    CHANGE = auto()  # fails until approved
    APPROVED = auto()  # a doubt or a change, by this very update
    VIOLATION = auto()  # of a rule: only `known` can approve it
    FAULT = auto()  # no update can approve it


@dataclass(frozen=True)
class Notice:
    weight: Weight
    about: str  # a subject or a module
    what: str
    details: Sequence[str] = ()
    affects: str = ""
    remedy: str = ""

    def after_update(self) -> Notice | None:
        """What is left to say once the lock has been written."""
        if self.weight == Weight.WARNING:
            return None if UPDATE in self.remedy else self
        return replace(self, weight=Weight.APPROVED, remedy="")

    def __str__(self) -> str:
        advice = {"Affects": self.affects, "To do": self.remedy}
        body = [*self.details, *(f"{label}: {text}" for label, text in advice.items() if text)]
        lines = [f"{self.about}: {self.what}", *(indent(part, "  ") for part in body)]
        return printable("\n".join(lines))


def differences(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """A line for each key that came, went or has another value."""
    lines = []
    for key in before | now:
        if key not in now:
            lines.append(f"removed {key}: {before[key]}")
        elif key not in before:
            lines.append(f"added {key}: {now[key]}")
        elif before[key] != now[key]:
            lines.append(f"changed {key}\n  was: {before[key]}\n  now: {now[key]}")
    return lines
