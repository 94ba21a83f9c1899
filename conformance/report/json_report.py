"""Reports as JSON. Under one `schema_version` fields may be added, but none changes."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

lazy import msgspec

from conformance.core.results import Report, Result
from conformance.report.digest import passed

SCHEMA_VERSION = 1


def render(reports: Sequence[Report], problems: Sequence[str] = ()) -> str:
    ok = passed(reports, problems)
    return _document(ok=ok, problems=list(problems), subjects=[_report(each) for each in reports])


def render_one(report: Report) -> str:
    return _document(**_report(report))


def _document(**fields: Any) -> str:
    return json.dumps({"schema_version": SCHEMA_VERSION, **fields}, indent=2) + "\n"


def _report(report: Report) -> dict[str, Any]:
    return asdict(report) | {"ok": report.ok, "results": list(map(_result, report.results))}


def _result(result: Result) -> dict[str, Any]:
    shortest = {"steps": result.steps, "replay": result.replay} if result.counterexamples else {}
    return asdict(result) | shortest


def parse(text: str) -> Report:
    """Reverse `render_one`."""
    return msgspec.convert(json.loads(text), Report)
