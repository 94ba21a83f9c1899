"""Faults in published packages, found from a bare factory."""

from pathlib import Path

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

import conformance
from conformance import Verdict
from tests.commands import kit


def async_sqlite_saver(path):
    return AsyncSqliteSaver.from_conn_string(str(path / "db.sqlite"))


def test_a_cancel_tears_langgraphs_sqlite_saver():
    report = conformance.check(async_sqlite_saver, seed=1)

    results = {result.rule: result for result in report.results if result.backend == "asyncio"}
    torn = results["cancel-is-atomic"]
    assert torn.verdict == Verdict.VIOLATED
    assert len(torn.steps) <= 6
    assert results["values-round-trip"].verdict == Verdict.HOLDS
    assert Verdict.INCONCLUSIVE not in {result.verdict for result in report.results}
    assert kit(f"replay {Path(torn.replay)}").returncode == 1
