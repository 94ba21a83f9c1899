"""Reports as Markdown for a job summary: failures first, then a folded table for each subject.

A subject's text is only ever written as code, where nothing is a tag, a link or a mention.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from conformance.core.results import Report, Result, Verdict
from conformance.report import digest
from conformance.report.text import describe, describe_advice, one_line, printable, score

_SIGNS = {
    Verdict.HOLDS: "✅",
    Verdict.SKIPPED: "➖",
    Verdict.KNOWN: "⚠️",
    Verdict.VIOLATED: "❌",
    Verdict.INCONCLUSIVE: "❓",
}


def render(reports: Sequence[Report], problems: Sequence[str] = ()) -> str:
    outcome = "passed" if digest.passed(reports, problems) else "failed"
    blocks = [
        f"# seam-conformance {outcome}",
        f"{digest.opening(reports)}. {digest.summary(reports, problems)}.",
    ]
    if problems:
        blocks += [f"## {_SIGNS[Verdict.VIOLATED]} Problems", *map(_fenced, problems)]
    for report in sorted(reports, key=lambda report: report.ok):
        blocks += _subject(report)
    return "\n\n".join(blocks) + "\n"


def _subject(report: Report) -> Iterator[str]:
    worst = {0: Verdict.HOLDS, 1: Verdict.VIOLATED, 3: Verdict.INCONCLUSIVE}[report.exit_status]
    yield f"## {_SIGNS[worst]} {_code(report.subject)}"
    yield f"{digest.about(report)}."
    if faults := digest.faults(report):
        yield "\n".join(f"1. {_code(digest.headline(fault))}" for fault in faults)
    for backend, reason in digest.unused_backends(report).items():
        yield f"{backend} is skipped: {_code(reason)}"
    yield from (f"Warning: {_code(warning)}" for warning in report.warnings)
    for failure in digest.failures(report):
        yield f"### {failure.first.verdict.capitalize()}: {_code(failure.title)}"
        yield _fenced(describe(failure.first))
    for advice in digest.advice(report):
        yield f"### Advice: {_code(advice.rule)}"
        yield _fenced(describe_advice(advice))
    yield f"<details{'' if report.ok else ' open'}><summary>{digest.summary([report])}</summary>"
    yield "\n".join(_table(report))
    yield "</details>"


def _table(report: Report) -> Iterator[str]:
    heading = ["Rule", *digest.backends(digest.shown(report)), "Note"]
    yield _row(heading)
    yield _row("---" for _ in heading)
    for rule, row in digest.rows(report).items():
        yield _row([rule, *map(_cell, row), _code(digest.note(row))])


def _cell(result: Result | None) -> str:
    return f"{_SIGNS[result.verdict]} {score(result)}" if result else ""


def _row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _code(text: str) -> str:
    ticks = _ticks_round(text, 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{one_line(text)}{padding}{ticks}" if text else ""


def _fenced(text: str) -> str:
    fence = _ticks_round(text, 3)
    return f"{fence}text\n{printable(text)}\n{fence}"


def _ticks_round(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
