"""The kit never says `holds` of something that it saw broken, or did not try."""

import re
from functools import partial
from pathlib import Path

import pytest

import reference_impls
from tests.commands import kit, shell
from tests.verdicts import subjects
from tests.verdicts.checks import QUICK, SUBJECTS, report_on, result, results, violated


def test_a_loss_that_does_not_replay_is_reported_with_its_hit_rate():
    found = result(subjects.ForgetsAfterOneKill, "survives-kill")

    assert found.verdict == "violated"
    assert found.counterexamples[0].hit_rate[0] == 0
    assert found.steps[0].startswith("store.append('a', 1, ")


def test_a_timeout_that_does_not_recur_is_inconclusive():
    found = result(subjects.StallsOnce, "no-hang", jobs=1)

    assert found.verdict == "inconclusive"
    assert "seen once" in found.message


@pytest.mark.parametrize(
    ("factory", "rule"),
    [
        ("LosesASlotAtEachCancel", "cancel-is-atomic"),
        ("shares_its_leaky_pool", "cancel-is-atomic"),
        ("LosesASlotAtEachConflict", "failed-write-is-atomic"),
    ],
)
def test_damage_that_builds_up_is_found_and_replays(factory, rule):
    found = results(getattr(subjects, factory), rule, "reads-match-writes")

    assert violated(found) == [rule]
    (example,) = found[rule].counterexamples
    assert len(example.steps) <= 8
    assert kit(f"replay {example.replay}").returncode == 1


def test_a_rule_that_another_fault_cuts_short_names_that_fault():
    found = results(
        reference_impls.memory_store, "survives-reopen", "survives-kill", "handles-agree"
    )

    assert violated(found) == ["survives-reopen"]
    assert found["survives-kill"].verdict == "inconclusive"
    assert "survives-reopen" in found["survives-kill"].message
    assert "survives-kill" in found["survives-reopen"].counterexamples[0].blocks


def test_the_fault_is_named_even_if_its_rule_was_not_asked_for():
    found = result(subjects.OrdersByText, "survives-reopen")

    assert found.verdict == "inconclusive"
    assert "reads-match-writes" in found.message


def test_each_distinct_fault_is_reported_the_worst_first(monkeypatch):
    monkeypatch.setenv("SHORTEN", "1")

    cut, nul = result(subjects.SpoilsText, "values-round-trip").counterexamples

    assert "0123456789" in cut.steps[0]
    assert r"\x00" in nul.steps[0]


def test_a_reason_covers_one_fault(monkeypatch):
    def verdict(reasons):
        known = {"values-round-trip": reasons}
        return result(subjects.SpoilsText, "values-round-trip", known=known).verdict

    assert verdict("NUL") == "known"
    monkeypatch.setenv("SHORTEN", "1")
    assert verdict("NUL") == "violated"
    assert verdict(["NUL", "long text"]) == "known"


def test_the_gate_stops_a_new_fault_under_a_known_rule():
    settings = f"""
        [tool.conformance.subjects.store]
        target = "{SUBJECTS}:SpoilsText"
        profile = "quick"
        backends = ["asyncio"]
        rules = ["values-round-trip", "no-aliasing"]
        stored_sample = false
        known = {{ values-round-trip = "NUL" }}
    """
    Path("pyproject.toml").write_text(settings)
    assert kit("gate --update").returncode == 0

    stopped = kit("gate", SHORTEN="1")
    assert stopped.returncode == 1
    assert "2 distinct faults" in stopped.stdout

    Path("pyproject.toml").write_text(settings.replace('"NUL"', '["NUL", "long text"]'))
    assert kit("gate --update", SHORTEN="1").returncode == 0
    assert "'values-round-trip[asyncio] 2'" in Path("conformance.lock").read_text()
    assert kit("gate", SHORTEN="1").returncode == 0


def test_a_profile_plays_all_that_the_one_below_it_does(tmp_path):
    def calls_at(profile):
        log = tmp_path / profile

        class Telling(subjects.OneFile):
            async def read(self, run_id):
                records = await super().read(run_id)
                with log.open("a") as file:
                    print(re.sub(r"wall_ms=\d+|call_id='\w{32}'", "", ascii(records)), file=file)
                return records

        result(Telling, "no-aliasing", profile=profile, jobs=1)
        return set(log.read_text().splitlines())

    assert calls_at("quick") < calls_at("default")


def test_a_back_end_gets_the_same_check_alone():
    def chances(backends):
        report = report_on(reference_impls.file_store, "ids-stay-apart", backends=backends)
        return [each.exercised for each in report.results if each.backend == "trio"]

    assert chances(["asyncio", "trio"]) == chances(["trio"])


@pytest.mark.parametrize(
    ("error", "on_opening", "verdict"),
    [
        (AttributeError("no attribute '_lock'"), True, "violated"),
        (ValueError("bad block size"), False, "violated"),
        (RuntimeError("there can be only one"), True, "inconclusive"),
        (RuntimeError("the folder is in use"), True, "holds"),
        (RuntimeError("store busy"), False, "holds"),
    ],
)
def test_only_an_error_that_says_busy_is_a_refusal(error, on_opening, verdict):
    factory = partial(subjects.Exclusive, error=error, on_opening=on_opening)

    assert result(factory, "handles-agree").verdict == verdict


def test_without_a_second_process_handles_agree_does_not_pass():
    Path("test_it.py").write_text(
        "import conformance, reference_impls\n"
        "@conformance.suite('store', profile='quick', backends=['asyncio'])\n"
        "def test_store(path, request):\n"
        "    return reference_impls.file_store(path)\n"
    )

    done = shell("pytest -rs -k handles-agree")

    assert "1 skipped" in done.stdout
    assert "no second process was tried" in done.stdout


@pytest.mark.parametrize(
    ("target", "status"), [("NeverAppends", 1), ("StopsAtABreakpoint", 1), ("OneFile", 0)]
)
def test_a_replay_passes_only_if_nothing_breaks(target, status):
    file = result(subjects.TakesAnySeq, "contiguous-seq", exit_first=True).replay

    done = kit(f"replay {file} --target {SUBJECTS}:{target} < /dev/null")

    assert done.returncode == status
    assert f"importing and running {SUBJECTS}:{target}" in done.stderr


def test_a_check_of_nothing_does_not_pass():
    done = kit(f"check reference_impls:memory_store {QUICK} --durability none --rule survives-kill")

    assert done.returncode == 3
    assert "nothing was checked" in done.stdout


def test_power_loss_that_cannot_be_tried_is_inconclusive():
    found = result(reference_impls.memory_store, "survives-power-loss", durability="power")

    assert found.verdict == "inconclusive"


def test_an_error_on_asyncio_does_not_skip_trio():
    report = report_on(subjects.FindsNoLoopOnEither, "reads-match-writes", backends=None)

    assert [each.verdict for each in report.results] == ["violated", "violated"]


def test_stopping_at_the_first_violation_passes_no_rule_that_it_did_not_reach():
    found = results(subjects.TakesAnySeq, exit_first=True)

    assert violated(found) == ["contiguous-seq"]
    assert found["survives-kill"].verdict == "skipped"
    assert "not reached" in found["survives-kill"].message
