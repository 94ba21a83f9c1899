"""Right subjects pass, and a fault is reported once, under its own rule."""

import shutil
from pathlib import Path

import pytest

from tests.commands import kit
from tests.faulty.damage import RowSession
from tests.verdicts import subjects
from tests.verdicts.checks import QUICK, SUBJECTS, result, results, violated

needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="install strace")


def test_one_bug_is_one_finding():
    rules = "reads-match-writes", "no-aliasing", "failed-write-is-atomic", "cancel-is-atomic"
    found = results(subjects.OrdersByText, *rules)

    assert violated(found) == ["reads-match-writes"]
    assert len(found["reads-match-writes"].counterexamples) == 1


def test_a_thread_that_a_fork_would_lose_is_kept_and_a_second_process_is_still_tried():
    rules = "--rule reads-match-writes --rule handles-agree"

    done = kit(f"check {SUBJECTS}:NeedsAThread {QUICK} {rules}", START_THREAD="1")

    assert done.returncode == 0
    assert "2 holds" in done.stdout


def test_a_slow_import_is_no_hang(monkeypatch):
    Path("slow_to_load.py").write_text("import time; time.sleep(9)")
    monkeypatch.syspath_prepend(Path.cwd())

    assert result(subjects.ImportsSlowly, "reads-match-writes", jobs=1).verdict == "holds"


def test_a_store_may_lock_each_run():
    assert result(subjects.LocksEachRun, "handles-agree").verdict == "holds"


@needs_strace
@pytest.mark.parametrize(
    ("factory", "verdict"),
    [
        (subjects.UsesPwritev2, "holds"),
        (subjects.UsesSendfile, "holds"),
        (subjects.UsesTmpfile, "holds"),
        (subjects.RunsAChild, "holds"),
        (subjects.UsesTmpfileUnsynced, "violated"),
    ],
)
def test_power_loss_follows_each_way_of_writing(factory, verdict):
    found = result(factory, "survives-power-loss", durability="power")

    assert found.verdict == verdict, found.message


def test_a_page_that_is_wrong_anyway_is_not_blamed_on_damage():
    class GivesTheOldest(RowSession):
        async def get_items(self, limit=None):
            return (await super().get_items())[:limit]

    found = results(GivesTheOldest, "paging-is-exact", "damage-stays-local", jobs=1)

    assert violated(found) == ["paging-is-exact"]
