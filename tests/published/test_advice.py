"""Advice is shown with its steps, changes no verdict, and never hides a fault."""

import json
from pathlib import Path

import pytest
from agents import SessionSettings
from langgraph.checkpoint.memory import InMemorySaver

from tests.commands import kit
from tests.faulty.adk_services import service_with
from tests.faulty.damage import RowSession
from tests.faulty.openai_sessions import ListSession
from tests.faulty.savers import HoldsItsLockWhileListing
from tests.verdicts.checks import QUICK, report_on, result


def verdicts(report):
    return {each.verdict for each in report.results}


def test_a_write_that_gives_up_on_a_lock_is_advice_in_the_command_and_its_replay():
    target = "tests.faulty.damage:ImpatientSession"

    done = kit(f"check {target} --rule handles-agree {QUICK} --jobs 1 --json report.json")

    assert done.returncode == 0, done.stdout
    assert "ADVICE handles-agree" in done.stdout and "holds the write lock" in done.stdout
    report = json.loads(Path("report.json").read_text())
    (advice,) = report["advice"]
    assert report["ok"] and advice["rule"] == "handles-agree"
    assert advice["counterexample"]["promise"] is None
    replayed = kit(f"replay {advice['counterexample']['replay']}")
    assert replayed.returncode == 0 and "ADVICE handles-agree" in replayed.stdout


def test_a_session_that_waits_for_a_lock_and_skips_a_bad_row_gets_none():
    report = report_on(RowSession, "damage-stays-local", "handles-agree", jobs=1, exit_first=True)

    assert verdicts(report) == {"holds"} and not report.advice


class SharesItsItems(ListSession):
    async def add_items(self, items):
        self.items += items


class AlsoClearsNothing(SharesItsItems):
    async def clear_session(self):
        pass


@pytest.mark.parametrize(
    ("session", "verdict"), [(SharesItsItems, "holds"), (AlsoClearsNothing, "violated")]
)
def test_aliasing_that_the_runner_never_meets_neither_fails_nor_hides_a_fault(session, verdict):
    rules = "no-aliasing", "reads-match-writes", "concurrent-calls-serialize"
    report = report_on(session, *rules, durability="none", jobs=1)

    found = {each.rule: each.verdict for each in report.results}
    assert found["reads-match-writes"] == verdict and found["no-aliasing"] != "violated"
    assert [each.rule for each in report.advice] == ["no-aliasing"]


def test_a_saver_may_need_a_namespace_to_list():
    class NeedsANamespace(InMemorySaver):
        def list(self, config, **query):
            assert "checkpoint_ns" in config["configurable"]
            return super().list(config, **query)

    # The sweep for paging is the one that is sure to try each argument of `list`.
    rules = "reads-match-writes", "paging-is-exact", "concurrent-calls-serialize"
    report = report_on(lambda path: NeedsANamespace(), *rules, durability="none", jobs=1)

    assert verdicts(report) == {"holds"}
    assert any("namespace" in each.reason for each in report.advice)


def test_a_saved_hang_that_is_advice_does_not_stop_the_next_check():
    for _ in range(2):
        rule = "concurrent-calls-serialize"
        report = report_on(HoldsItsLockWhileListing, rule, durability="none", jobs=1)

        assert verdicts(report) == {"holds"}
        assert "while iterating" in report.advice[0].counterexample.message


def test_a_back_dated_event_may_be_moved_but_not_lost():
    def service(arrange):
        async def get_session(service, get, **address):
            if session := await get(**address):
                session.events = arrange(session.events)
            return session

        return lambda path: service_with(get_session=get_session)

    def by_time(events):
        return sorted(events, key=lambda event: event.timestamp)

    def until_the_last(events):
        return [event for event in events if event.timestamp <= events[-1].timestamp]

    options = {"durability": "none", "jobs": 1, "exit_first": True}
    moved = report_on(service(by_time), "reads-match-writes", **options)

    assert verdicts(moved) == {"holds"} and "back-dated" in moved.advice[0].reason
    assert result(service(until_the_last), "reads-match-writes", **options).verdict == "violated"


@pytest.mark.parametrize(("default", "verdict"), [(None, "holds"), (3, "holds"), (2, "violated")])
def test_no_limit_means_every_item_or_the_limit_in_the_settings(default, verdict):
    class Session(ListSession):
        session_settings = SessionSettings(limit=3)

        async def get_items(self, limit=None):
            return await super().get_items(default if limit is None else limit)

    found = result(Session, "reads-match-writes", durability="none", jobs=1, exit_first=True)

    assert found.verdict == verdict
