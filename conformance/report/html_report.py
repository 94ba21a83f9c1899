"""Reports as one HTML page, with no script and nothing to fetch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import jinja2

from conformance.core.results import Report, Result, Verdict
from conformance.core.rules import RULES
from conformance.report import digest, picture
from conformance.report.text import printable


@dataclass(frozen=True)
class _Case:
    anchor: str
    report: Report
    failure: digest.Failure


@dataclass(frozen=True)
class _Cell:
    result: Result
    share: int  # of its meter, in per cent
    anchor: str | None


def render(reports: Sequence[Report], problems: Sequence[str] = ()) -> str:
    reports = sorted(reports, key=lambda report: report.ok)
    found = [
        (report, failure)
        for verdict in (*digest.FAILING, Verdict.KNOWN)
        for report in reports
        for failure in digest.failures(report, [verdict])
    ]
    cases = [_Case(f"case-{number}", *each) for number, each in enumerate(found, 1)]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("conformance.report", "templates"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        reports=reports,
        problems=problems,
        cases=cases,
        matrix=_matrix(reports, cases),
        rules=RULES,
        digest=digest,
        draw=picture.draw,
    )


def _matrix(
    reports: Sequence[Report], cases: Sequence[_Case]
) -> dict[str, list[list[_Cell | None]]]:
    """For each rule and subject, a cell for each back end."""
    anchors = {id(result): case.anchor for case in cases for result in case.failure.results}
    most = max([1, *(result.exercised for report in reports for result in report.results)])

    def cell(result: Result | None) -> _Cell | None:
        if result is None:
            return None
        share = round(100 * math.log1p(result.exercised) / math.log1p(most))
        return _Cell(result, share, anchors.get(id(result)))

    tables = [(digest.rows(r), [None] * len(digest.backends(digest.shown(r)))) for r in reports]
    return {
        rule: [list(map(cell, rows.get(rule, blank))) for rows, blank in tables]
        for rule in RULES
        if any(rule in rows for rows, _ in tables)
    }
