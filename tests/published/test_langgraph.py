"""LangGraph's savers from a bare factory: their faults are found, and nothing else is."""

import pytest
from langgraph.checkpoint import base
from langgraph.checkpoint.memory import InMemorySaver

import conformance
from conformance import Verdict
from conformance.protocols import frameworks
from tests.commands import kit
from tests.correct.plain_savers import LatestOnly, QueuedSaver, place_of
from tests.published import langgraph_savers as savers
from tests.published.namespaces import drop_schema
from tests.servers import needs_postgres

OPTIONS = {"profile": "quick", "backends": ["asyncio"], "seed": 1}


def check(factory, *rules, **options):
    options = OPTIONS | options
    return {r.rule: r for r in conformance.check(factory, rules=rules, **options).results}


def verdicts(results):
    return {result.verdict for result in results.values()}


def test_finds_the_faults_of_the_async_sqlite_saver():
    rules = "reads-match-writes", "cancel-is-atomic", "concurrent-calls-serialize"
    options = {"profile": "quick", "backends": ["asyncio"], "seed": 1}
    report = conformance.check(savers.async_sqlite_saver, rules=rules, **options)

    unready, cancelled, raced = (result.counterexamples for result in report.results)
    assert [len(each) for each in (unready, cancelled, raced)] == [1, 1, 0]
    assert "no such table" in unready[0].got
    assert ["while iterating" in each.counterexample.message for each in report.advice] == [True]
    assert len(cancelled[0].steps) <= 6
    assert kit(f"replay {cancelled[0].replay}").returncode == 1


def test_the_in_memory_saver_passes():
    results = check(savers.in_memory_saver, durability="none")

    assert verdicts(results) == {Verdict.HOLDS, Verdict.SKIPPED}


def test_a_sync_saver_and_one_with_every_option_pass():
    for factory in (savers.sqlite_saver, QueuedSaver):
        assert verdicts(check(factory, "reads-match-writes")) == {Verdict.HOLDS}


def test_a_saver_that_awaits_before_it_serializes_is_not_blamed_for_langgraphs_own_race():
    assert verdicts(check(savers.async_sqlite_saver, "framework-agrees")) == {Verdict.HOLDS}


@needs_postgres
def test_the_postgres_saver_reads_what_it_wrote():
    results = check(savers.postgres_saver, "reads-match-writes", cleanup=drop_schema)

    assert verdicts(results) == {Verdict.HOLDS}


def test_a_fault_in_only_the_sync_twin_is_found():
    class Drifted(InMemorySaver):
        def delete_thread(self, thread_id):
            pass

        async def adelete_thread(self, thread_id):
            super().delete_thread(thread_id)

    (result,) = check(lambda path: Drifted(), "reads-match-writes", durability="none").values()

    assert "saver.delete_thread('a')" in result.steps


def test_messages_in_metadata_may_not_be_refused():
    (result,) = check(savers.sqlite_saver, "values-round-trip", exit_first=True).values()

    assert "AIMessage is not JSON serializable" in result.counterexamples[0].got


def test_a_saver_need_not_take_a_task_path_where_langgraph_promises_no_order(monkeypatch):
    class Older(InMemorySaver):
        async def aput_writes(self, config, writes, task_id):
            self.put_writes(config, writes, task_id)

    monkeypatch.delattr(base, "writes_sort_key")

    results = check(lambda path: Older(), "reads-match-writes", durability="none", jobs=1)

    assert verdicts(results) == {Verdict.HOLDS}


def test_leaving_out_the_configs_metadata_is_only_advice():
    class Bare(InMemorySaver):
        def put(self, config, *args):
            return super().put({"configurable": config["configurable"]}, *args)

    options = OPTIONS | {"rules": "values-round-trip", "durability": "none", "jobs": 1}
    report = conformance.check(lambda path: Bare(), **options)

    assert report.ok
    assert ["'user': 'ann'" in each.counterexample.wanted for each in report.advice] == [True]


def test_a_saver_may_keep_only_the_latest_checkpoint():
    rules = ["reads-match-writes", "framework-agrees", "paging-is-exact"]
    report = conformance.check(LatestOnly, rules=rules, durability="none", **OPTIONS)

    assert [each.verdict for each in report.results] == ["holds", "skipped", "holds"]
    assert "only the latest checkpoint" in report.warnings[0]


def test_one_that_keeps_only_the_latest_must_keep_writes_that_came_early():
    class Tidy(LatestOnly):
        def put(self, config, checkpoint, metadata, new_versions):
            for place in [*self.writes]:
                if place[:2] == place_of(config)[:2] and place[2] != checkpoint["id"]:
                    del self.writes[place]
            return super().put(config, checkpoint, metadata, new_versions)

    (result,) = check(Tidy, "reads-match-writes", durability="none", exit_first=True).values()

    assert "'early'" in result.counterexamples[0].wanted


def test_too_old_a_version_is_a_usage_error(monkeypatch):
    monkeypatch.setattr(frameworks, "installed_version", lambda distribution: "1.0.12")

    with pytest.raises(conformance.UsageError, match=r"langgraph-checkpoint>=2, but 1\.0\.12"):
        check(savers.in_memory_saver, durability="none")


def test_an_unknown_newer_version_is_tried_with_a_warning(monkeypatch):
    monkeypatch.setattr(frameworks, "installed_version", lambda distribution: "9.0.0")

    report = conformance.check(
        savers.in_memory_saver, rules="no-aliasing", durability="none", **OPTIONS
    )

    assert report.ok
    assert "langgraph-checkpoint 9.0.0 is newer" in report.warnings[0]
