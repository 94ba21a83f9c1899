"""The catalogue of rules as text. `python -m conformance.report.catalogue` writes docs/rules.md."""

from itertools import groupby
from textwrap import fill

from conformance.core.kinds import KINDS
from conformance.core.rules import RULES, Rule


def listing() -> str:
    lines = []
    for group, rules in groupby(RULES.values(), lambda rule: rule.group):
        rows = (f" {'*' if rule.headline else ' '} {rule.name:<28}{rule.summary}" for rule in rules)
        lines += [group, *rows, ""]
    lines.append("* one of the six invariants. For more: seam-conformance explain RULE")
    return "\n".join(lines)


def explanation(rule: Rule) -> str:
    paragraphs = [
        f"{rule.summary} {rule.detail}",
        f"Usual fix: {rule.usual_fix}",
        f"Applies to: {_kinds(rule)}.",
    ]
    return "\n\n".join(fill(each, 100, break_on_hyphens=False) for each in paragraphs)


def markdown() -> str:
    parts = [
        "# Rules",
        "<!-- Generated: python -m conformance.report.catalogue > docs/rules.md -->",
        "The first six are the invariants, and the others are what those rest on. A seam is\n"
        "checked against the run rules in place, inside a host runtime.",
    ]
    for group, rules in groupby(RULES.values(), lambda rule: rule.group):
        parts += [f"## {group}", *(f"### {rule.name}\n\n{explanation(rule)}" for rule in rules)]
    return "\n\n".join(parts)


def _kinds(rule: Rule) -> str:
    return ", ".join(kind for kind in KINDS if kind in rule.kinds)


if __name__ == "__main__":
    print(markdown())
