"""A report as JSON. Under one `schema_version` fields may be added, but none changes."""

import json
from dataclasses import asdict
from typing import Any

from conformance.results import Report, Result

SCHEMA_VERSION = 1


def render(report: Report) -> str:
    results = [_result(result) for result in report.results]
    fields = {
        "schema_version": SCHEMA_VERSION,
        **asdict(report),
        "ok": report.ok,
        "results": results,
    }
    return json.dumps(fields, indent=2) + "\n"


def _result(result: Result) -> dict[str, Any]:
    shortest = {"steps": result.steps, "replay": result.replay} if result.counterexamples else {}
    return asdict(result) | shortest
