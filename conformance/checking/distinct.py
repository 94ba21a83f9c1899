"""From a back end's findings to its distinct faults. Searches often come upon the same one."""

from collections.abc import Sequence
from dataclasses import dataclass

from conformance.core.signatures import Signature
from conformance.search.findings import Finding

_MOST_FORMS = 4


@dataclass(frozen=True)
class Fault:
    findings: Sequence[Finding]  # the one that shows it best is first

    def breaks(self, rule: str) -> bool:
        return any(rule in finding.rules for finding in self.findings)

    def examples(self, rule: str) -> list[Finding]:
        """The best finding. A recipe that mishandles changed settings gets one for each."""
        forms: dict[str, Finding] = {}
        for finding in (each for each in self.findings if rule in each.rules):
            by_setting = (finding.player, rule) == ("recipe", "snapshot-mismatch")
            forms.setdefault(finding.symptom if by_setting else "", finding)
        return list(forms.values())[:_MOST_FORMS]


def distinct_faults(findings: Sequence[Finding]) -> tuple[list[Fault], dict[str, Signature]]:
    """The faults, worst first, and each rule under which one of them was merely met again."""
    groups: list[list[Finding]] = []
    met_under = {}
    for finding in findings:
        if cause := next((each for each in findings if _lies_behind(each, finding)), None):
            met_under[finding.rules[0]] = cause.signature
            continue
        joined = [group for group in groups if any(_are_one(each, finding) for each in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(each for group in joined for each in group), finding])
    faults = [Fault(sorted(group, key=_rank)) for group in groups]
    return sorted(faults, key=lambda fault: _rank(fault.findings[0])), met_under


def _lies_behind(cause: Finding, finding: Finding) -> bool:
    """Whether `cause` is the plainer or surer sight of it, under another rule."""
    if cause.rules[0] == finding.rules[0] or not cause.odds:
        return False
    one, other = cause.signature, finding.signature
    unrepeated = not finding.odds and one.sign == other.sign
    return unrepeated or (one.causes(other) and not other.causes(one))


def _are_one(first: Finding, second: Finding) -> bool:
    one, other = first.signature, second.signature
    nested = one.causes(other) or other.causes(one)
    return one.is_like(other) or (one.rule == other.rule and nested)


def _rank(finding: Finding) -> tuple[bool, int, bool, int, int, Sequence[str]]:
    steps = finding.counterexample.steps
    harm = finding.signature.harm
    return not finding.is_clear, -harm, finding.odds < 1, len(steps), len("".join(steps)), steps
