"""Every rule can fail: each faulty subject is reported under its rule, and its replay fails too."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from conformance import Verdict
from conformance.checking import check as checking
from conformance.core.rules import RULES
from conformance.search import replays
from tests.faulty import catalogue

CATALOGUE = catalogue()


@pytest.fixture
def subject(faulty):
    with faulty.served() as served:
        yield served


@pytest.mark.parametrize("faulty", CATALOGUE, ids=str)
def test_is_caught_and_replays(faulty, subject):
    if faulty.subject.durability == "power" and not shutil.which("strace"):
        pytest.skip("install strace")
    # A race may first be met by such luck that no replay meets it again. The kit rightly reports
    # that sighting, so the steps that do replay are sought on another seed.
    for seed in (1, 2, 3) if faulty.race else (1,):
        shutil.rmtree(".conformance", ignore_errors=True)
        result, replays_too = caught(faulty, replace(subject, seed=seed))
        if replays_too and len(result.steps) <= 8:
            break

    assert result.verdict == Verdict.VIOLATED, result
    assert 0 < len(result.steps) <= 8
    assert replays_too


def caught(faulty, subject):
    """The result for its rule, and whether the saved failure fails again."""
    subject = replace(subject, backends=faulty.subject.backends or ["asyncio"])
    job = checking.Job(
        subject, faulty.target, faulty.target, [faulty.rule], jobs=1, exit_first=True
    )
    for profile in ("quick", "default"):  # the second includes the first, and takes far longer
        result = checking.run(replace(job, subject=replace(subject, profile=profile))).results[0]
        if result.verdict == Verdict.VIOLATED:
            saved = replays.load(Path(result.replay))
            attempts = (checking.replay(job, saved) for _ in range(5 if faulty.race else 1))
            return result, any(report.exit_status == 1 for report in attempts)
    return result, False


def test_every_rule_has_faulty_subjects():
    counts = Counter(faulty.rule for faulty in CATALOGUE)
    assert [r.name for r in RULES.values() if counts[r.name] < (3 if r.headline else 1)] == []
