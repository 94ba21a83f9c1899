"""Reports as one HTML page, with no script and nothing to fetch."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

import jinja2

from conformance.core.results import Counterexample, Report, Result, Verdict
from conformance.core.rules import RULES
from conformance.core.subject import UsageError
from conformance.export.script import export
from conformance.report import digest, picture
from conformance.report.text import printable
from conformance.report.versions import versions_of
from conformance.search import replays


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
        downloads=_downloads,
        versions_of=versions_of,
        today=datetime.now(UTC),
        kit_version=metadata.version("seam-conformance"),
        draw=picture.draw,
    )


def _downloads(found: Counterexample) -> dict[str, str]:
    """The replay file and its script as links, by file name, for a reader who has neither."""
    texts = {}
    with suppress(UsageError, ValueError):  # it is on another machine, or cannot be exported
        saved, name = replays.load(Path(found.replay or "")), Path(found.replay or "").stem
        texts[f"{name}.json"] = json.dumps(saved.to_json(), indent=1)
        if saved.target:
            texts[f"{name}.py"] = export(saved, saved.target)
    return {name: f"data:text/plain;charset=utf-8,{quote(text)}" for name, text in texts.items()}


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
