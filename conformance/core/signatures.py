"""Telling one fault from another, by what went wrong and by what it took to get there.

The kit cannot see causes, so this is a judgement. It decides how often a fault is reported, and
which faults a search steers round. It never turns a broken rule into one that holds.
"""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

from conformance.core.scenario import Scenario

OTHER_READS = "other_reads"  # the step after which a scenario avoids reads that are broken

_ONLY_ARRANGE = ("repeat", "look")  # steps that add nothing to what their inner steps need


class Harm(IntEnum):
    OTHER = 0
    HANG = 1
    WRONG_DATA = 2
    LOST_DATA = 3


@dataclass(frozen=True)
class Signature:
    player: str
    rule: str
    sign: str  # what went wrong, without the particulars: "data is missing"
    needs: frozendict[str, int]  # the operations, faults and arguments that the scenario used
    marks: frozenset[str]  # two breaches of a rule that share one are taken for one fault
    harm: Harm

    def is_within(self, other: Signature) -> bool:
        """Whether the other scenario has all that it takes to meet this fault."""
        same_reads = (OTHER_READS in self.needs) == (OTHER_READS in other.needs)
        return same_reads and all(other.needs.get(n, 0) >= times for n, times in self.needs.items())

    def causes(self, other: Signature) -> bool:
        """The other went wrong in the same way, and had all that this takes, under any rule."""
        return (self.player, self.sign) == (other.player, other.sign) and self.is_within(other)

    def is_like(self, other: Signature) -> bool:
        """A subject that several clients try shows each the same fault in another form."""
        alike = self.player != other.player or not self.marks.isdisjoint(other.marks)
        return self.rule == other.rule and alike

    def explains(self, other: Signature) -> bool:
        """Whether there is nothing to learn from the other. Worse harm is always news."""
        return self.causes(other) or (self.is_like(other) and other.harm <= self.harm)


def needs_of(scenario: Scenario) -> Counter[str]:
    """How often each step is made, and each argument that a call is given, as "name="."""
    needs = Counter[str]()
    for step in scenario:
        inner = needs_of(step.inner)
        for _ in range(step.args.get("times", 1) if step.op == "repeat" else 1):
            needs += inner
        needs[step.op] += step.op not in _ONLY_ARRANGE
        needs.update(f"{name}=" for name in step.args if not step.inner or name == "across")
    return +Counter({name: 1 if name.endswith("=") else times for name, times in needs.items()})


def trigger(needs: Counter[str]) -> str:
    """A mark for what a scenario does. Counts matter only in their order of magnitude."""
    names = needs.keys() - {OTHER_READS}
    return " ".join(sorted(name + "+" * (len(str(needs[name])) - 1) for name in names))
