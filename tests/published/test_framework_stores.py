"""The stores of the OpenAI Agents SDK, ADK and pydantic-ai, from a bare factory."""

import asyncio
import sqlite3
import sys
from dataclasses import replace

import pytest
from agents import SessionSettings, SQLiteSession

import conformance
from conformance import Verdict
from conformance.protocols import frameworks
from tests.commands import shell
from tests.correct.adk_service import CountingService
from tests.faulty.adk_services import service_with
from tests.faulty.openai_sessions import ListSession
from tests.faulty.step_stores import store_with
from tests.published import adk, openai_agents, pydantic_harness


def check(factory, *rules, **options):
    options = {"profile": "quick", "backends": ["asyncio"], "seed": 1} | options
    return {r.rule: r for r in conformance.check(factory, rules=rules, **options).results}


def not_passed(results):
    passing = (Verdict.HOLDS, Verdict.SKIPPED)
    return {rule for rule, result in results.items() if result.verdict not in passing}


def test_adks_sqlite_service_gets_only_advice_for_back_dated_events():
    rules = "reads-match-writes", "concurrent-calls-serialize"
    options = {"profile": "quick", "backends": ["asyncio"], "seed": 1}

    report = conformance.check(adk.sqlite_service, rules=rules, **options)

    assert report.results[0].verdict == Verdict.HOLDS
    shown = [each.counterexample for each in report.advice]
    assert any("[e2, e1]" in each.got for each in shown)
    assert any(each.wanted == "StaleSessionError" for each in shown)


def test_adks_database_service_reorders_events():
    (result,) = check(adk.database_service, "reads-match-writes").values()

    assert "[e2, e1]" in result.counterexamples[0].got


def test_a_refusal_straight_after_a_cancel_is_shown():
    def deletes_late(path):
        cancelled = []

        async def delete_session(service, delete, **address):
            if await service.get_session(**address):
                cancelled.append(lambda: delete(**address))
                await asyncio.sleep(0)
                await cancelled.pop()()

        async def get_session(service, get, **address):
            while cancelled:
                await cancelled.pop()()
            return await get(**address)

        return service_with(delete_session=delete_session, get_session=get_session)

    (result,) = check(deletes_late, "cancel-is-atomic", durability="none").values()

    assert any("at once, and raises AlreadyExistsError" in line for line in result.steps)


def test_a_full_disk_spoils_the_file_step_store():
    (result,) = check(pydantic_harness.file_store, "survives-full-disk").values()

    assert result.counterexamples[0].got.startswith("ValidationError")


@pytest.mark.parametrize(
    "factory",
    [adk.in_memory_service, CountingService, pydantic_harness.in_memory_store, ListSession],
)
def test_no_fault_is_found_in_memory(factory):
    assert not not_passed(check(factory, durability="none"))


@pytest.mark.parametrize("factory", [openai_agents.sqlite_session, pydantic_harness.sqlite_store])
def test_keeps_odd_values_and_ids(factory):
    results = check(factory, "values-round-trip", "ids-stay-apart")

    assert {result.verdict for result in results.values()} == {Verdict.HOLDS}


def test_a_service_that_sorts_events_by_time_agrees_with_the_framework():
    (result,) = check(adk.sqlite_service, "framework-agrees").values()

    assert result.verdict == Verdict.HOLDS, result


def test_a_sessions_own_limit_is_no_loss():
    def windowed(path, session_id):
        return SQLiteSession(session_id, session_settings=SessionSettings(limit=3))

    assert not not_passed(check(windowed, "reads-match-writes", durability="none"))


def test_a_session_factory_may_refuse_an_odd_id():
    def choosy(path, session_id):
        if "/" in session_id:
            raise ValueError("no slashes")
        return ListSession(path, session_id)

    assert check(choosy, "ids-stay-apart", durability="none")["ids-stay-apart"].verdict == "holds"


def test_a_service_may_refuse_an_odd_user():
    async def create_session(service, create, **address):
        if "/" in address["user_id"]:
            raise ValueError("no slashes")
        return await create(**address)

    def choosy(path):
        return service_with(create_session=create_session)

    assert check(choosy, "ids-stay-apart", durability="none")["ids-stay-apart"].verdict == "holds"


def test_an_append_to_a_deleted_session_may_raise_anything():
    async def append_event(service, append, session, event):
        if session.id not in service.sessions[session.app_name][session.user_id]:
            raise sqlite3.IntegrityError("FOREIGN KEY constraint failed")
        return await append(session, event)

    def constrained(path):
        return service_with(append_event=append_event)

    assert not not_passed(check(constrained, "reads-match-writes", durability="none"))


def test_sorting_runs_by_the_text_of_their_times_gets_only_advice():
    async def list_runs(store, list_them, **filters):
        return sorted(await list_them(**filters), key=lambda run: run.started_at.isoformat())

    def by_text(path):
        return store_with(list_runs=list_runs)

    options = {"profile": "quick", "backends": ["asyncio"], "seed": 1, "durability": "none"}
    report = conformance.check(by_text, rules=["reads-match-writes"], **options)

    assert report.results[0].verdict == Verdict.HOLDS
    assert [each.counterexample.got[:11] for each in report.advice] == ["runs [child"]


def test_a_step_store_may_keep_the_first_start_of_a_call():
    async def record_tool_effect(store, record_it, record):
        first = await store.get_tool_effect(run_id=record.run_id, tool_call_id=record.tool_call_id)
        await record_it(replace(record, started_at=(first or record).started_at))

    def upserting(path):
        return store_with(record_tool_effect=record_tool_effect)

    assert not not_passed(check(upserting, "reads-match-writes", durability="none"))


@pytest.mark.parametrize(
    ("factory", "wanted"),
    [
        (openai_agents.sqlite_session, "openai-agents>=0.2"),
        (adk.in_memory_service, "google-adk>=1.22"),
        (pydantic_harness.in_memory_store, "pydantic-ai-harness>=0.36"),
    ],
)
def test_an_unsupported_version_is_a_usage_error(factory, wanted, monkeypatch):
    monkeypatch.setattr(frameworks, "installed_version", lambda distribution: "0.1.9")

    with pytest.raises(conformance.UsageError, match=f"{wanted}, but 0.1.9 is installed"):
        check(factory)


def test_loading_a_spec_imports_no_framework(tmp_path):
    script = tmp_path / "load.py"
    script.write_text(
        "import pkgutil, sys\n"
        "from conformance.core.kinds import KINDS\n"
        "specs = [pkgutil.resolve_name(kind.spec) for kind in KINDS.values() if kind.spec]\n"
        "print(sys.modules.keys() & {'agents', 'google.adk', 'pydantic_ai', 'langgraph'})\n"
    )

    assert shell(f"{sys.executable} {script}").stdout == "set()\n"
