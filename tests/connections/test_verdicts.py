"""Stores in real servers. Those with a fault of their own making are in tests/faulty."""

import asyncio
import json
import time
from contextlib import suppress
from functools import partial

import psycopg
import pytest

from conformance.checking import check as checking
from conformance.core.scenario import step
from conformance.core.subject import Subject
from conformance.search.investigating import Investigator
from conformance.search.replays import Replay
from conformance.stores import leases
from conformance.stores.client import StoreClient
from reference_impls.stores.postgres import PostgresStore
from tests.correct.redis_sessions import RaisingSession, RetryingSession
from tests.scratch_servers import ScratchPostgres, ScratchRedis
from tests.verdicts.checks import report_on, result

LOST, CRASH = "survives-lost-connection", "survives-server-crash"


@pytest.fixture(scope="module")
def redis():
    with ScratchRedis("--appendonly", "yes", "--appendfsync", "always") as server:
        yield server


@pytest.fixture(scope="module")
def postgres():
    """Its log is saved so seldom that a crash is sure to come first."""
    with ScratchPostgres("-c", "synchronous_commit=off", "-c", "wal_writer_delay=10s") as server:
        yield server


def play(factory, server, *steps):
    saved = Replay("", None, "openai-session", "process", 1, "asyncio", LOST, "storage", steps)
    return checking.replay(checking.Job(Subject(factory, server=server.url), ""), saved)


def test_a_store_that_retries_safely_holds(redis):
    report = report_on(RetryingSession, LOST, CRASH, server=redis.url, crash_server=redis.crash)

    lost, crash = report.results
    assert (lost.verdict, crash.verdict, report.advice) == ("holds", "holds", ())
    assert lost.points == (30, 30)


def test_the_reference_store_holds_where_commits_are_not_synchronous(postgres):
    def store(path, server):
        return PostgresStore(server, schema=path.name)

    report = report_on(store, LOST, CRASH, server=postgres.url, crash_server=postgres.crash)

    assert [each.verdict for each in report.results] == ["holds", "holds"], report.results
    assert not report.advice


@pytest.mark.parametrize(("setting", "verdict"), [("on", "holds"), ("off", "violated")])
def test_a_crash_of_postgres_shows_whether_commits_are_synchronous(postgres, setting, verdict):
    class Session:
        """Only as much of one as a crash needs."""

        def __init__(self, path, session_id, server):
            self.db = psycopg.connect(server, autocommit=True)
            self.key = [f"{path.name} {session_id}"]
            self.db.execute(
                "SET synchronous_commit = on;"
                "CREATE TABLE IF NOT EXISTS items (n serial, key text, item text)"
            )
            self.db.execute(f"SET synchronous_commit = {setting}")
            self.close = self.db.close

        async def add_items(self, items):
            adding = "INSERT INTO items (key, item) SELECT %s, unnest(%s::text[])"
            self.db.execute(adding, [*self.key, list(map(json.dumps, items))])

        async def get_items(self, limit=None):
            rows = self.db.execute("SELECT item FROM items WHERE key = %s ORDER BY n", self.key)
            return [json.loads(item) for (item,) in rows]

        async def pop_item(self):
            last = "SELECT max(n) FROM items WHERE key = %s"
            rows = self.db.execute(f"DELETE FROM items WHERE n = ({last}) RETURNING item", self.key)
            return next((json.loads(item) for (item,) in rows), None)

        async def clear_session(self):
            self.db.execute("DELETE FROM items WHERE key = %s", self.key)

    found = result(
        Session, CRASH, server=postgres.url, crash_server=postgres.crash, exit_first=True
    )

    assert found.verdict == verdict, found


def test_a_default_redis_client_makes_a_published_session_pop_twice(redis):
    from tests.published.through_the_relay import redis_session

    found = result(redis_session, LOST, server=redis.url, exit_first=True)

    assert found.verdict == "violated" and len(found.steps) == 2
    assert "pop_item()  # the connection drops before reply 1" in found.steps[1]


class NeverReconnects(RaisingSession):
    def after_error(self, error):
        pass


def test_a_handle_that_stays_broken_gets_advice(redis):
    report = play(NeverReconnects, redis, step("add_items"), step("drop", step("add_items")))

    assert report.ok
    assert "does not work again" in report.advice[0].counterexample.message


def test_a_dead_connection_for_each_key_is_no_broken_handle(redis):
    writes = [step("add_items", key=f"k{number}") for number in range(12)]

    report = play(RaisingSession, redis, *writes, step("disconnect", step("get_items")))

    assert report.ok
    assert not report.advice


def test_advice_does_not_hide_a_violation_in_a_replay(redis):
    class AlsoSwallows(NeverReconnects):
        async def clear_session(self):
            with suppress(OSError, EOFError):
                await super().clear_session()

    lost_write = step("drop", step("clear_session"), side="request")

    assert play(AlsoSwallows, redis, step("add_items"), lost_write).exit_status == 1


def test_waiting_out_a_stall_is_no_hang(redis, monkeypatch):
    monkeypatch.setattr("conformance.running.setup.GRACE", 0)
    monkeypatch.setattr("conformance.stores.connections._BACKOFF_SECONDS", 0)
    monkeypatch.setattr("conformance.running.client.Client.most_replays", 1)
    monkeypatch.setattr(RaisingSession, "timeout", None)

    assert play(RaisingSession, redis, step("stall", step("add_items"), seconds=1.5)).ok


@pytest.mark.parametrize(("lease", "verdict"), [(14, "holds"), (600, "violated")])
def test_a_lock_that_outlives_a_kill_is_a_hang_only_if_it_does_not_expire(
    redis, lease, verdict, monkeypatch
):
    class Session(RaisingSession):
        timeout = 20

        async def add_items(self, items):
            lock, take = f"{self.key}:lock", "return redis.call('SET', unpack(ARGV)) and 'taken'"
            while not await self.command("EVAL", take, 0, lock, 1, "NX", "EX", lease):
                await asyncio.sleep(0.1)
            await super().add_items(items)
            await self.command("DEL", lock)

    monkeypatch.setattr(leases, "LONGEST", 12 if verdict == "holds" else 1)
    factory = partial(Session, server=redis.url)

    report = report_on(factory, "survives-kill", exit_first=True)

    assert report.results[0].verdict == verdict
    assert bool(report.advice) == (verdict == "holds")


def test_a_hang_while_the_whole_server_stalls_is_no_violation(redis, monkeypatch, tmp_path):
    class Session(RaisingSession):
        async def pop_item(self):
            (tmp_path / "stalled").touch()  # as another search's kill might bring about
            return await super().pop_item()

        async def command(self, *words):
            while (tmp_path / "stalled").exists():
                time.sleep(0.05)
            return await super().command(*words)

    monkeypatch.setattr("conformance.running.setup.GRACE", 0)
    job = checking.Job(Subject(partial(Session, server=redis.url), backends=["asyncio"]), "")
    with checking.prepared(job) as (setup, _):
        sandbox, investigator = setup.sandbox("asyncio"), Investigator([])
        investigator.investigate(StoreClient(setup, sandbox).play([step("pop_item")]))
        sandbox.stop()

    assert not investigator.findings and "no-hang" in investigator.doubts
