"""One fault is reported under one rule, though races and cancels lead to it too."""

import pytest

import conformance
from conformance import Verdict
from tests.faulty import journals, runtimes, stores, upkeep

OVERLAP = ["concurrent-calls-serialize", "cancel-is-atomic"]


@pytest.mark.parametrize(
    ("factory", "rule", "bystanders"),
    [
        (stores.AcceptsAGap, "contiguous-seq", [*OVERLAP, "reads-match-writes"]),
        (stores.NeverRollsBack, "failed-write-is-atomic", [*OVERLAP, "survives-kill"]),
        (stores.TurnsNaNIntoNull, "values-round-trip", ["write-before-emit"]),
        (journals.NumbersAllRunsTogether, "contiguous-seq", ["handles-agree"]),
        (upkeep.Exits, "no-hang", OVERLAP),
        (runtimes.ReturnsACancelledResult, "cancel-passes-through", ["emit-every-step"]),
    ],
)
def test_only_the_cause_is_blamed(factory, rule, bystanders):
    options = {"seed": 1, "profile": "quick", "backends": ["asyncio"], "jobs": 1}
    report = conformance.check(factory, rules=[rule, *bystanders], **options)

    assert [each.rule for each in report.results if each.verdict == Verdict.VIOLATED] == [rule]


def test_the_call_that_ends_the_process_is_named():
    report = conformance.check(upkeep.Exits, rules=["no-hang"], seed=1, profile="quick", jobs=1)

    assert report.results[0].steps[-1].startswith("store.append('a', 2,")
