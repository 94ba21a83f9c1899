"""Putting a reference through the kit."""

import conformance
from conformance import Verdict


def assert_passes(factory, *exercised, **options):
    """Nothing is violated or inconclusive, and the named rules hold on both back ends."""
    report = conformance.check(
        factory, backends=["asyncio", "trio"], seed=1, profile="quick", **options
    )
    assert [r for r in report.results if r.verdict not in (Verdict.HOLDS, Verdict.SKIPPED)] == []
    for rule in exercised:
        assert [r.verdict for r in report.results if r.rule == rule] == [Verdict.HOLDS] * 2
