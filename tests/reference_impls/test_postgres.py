import multiprocessing
import re
import uuid
from contextlib import aclosing, suppress
from pathlib import Path

import anyio
import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from conformance.seams import RunFinished, SeqConflict, StopReason
from reference_impls import DamagedLog
from reference_impls.stores.postgres import PostgresStore
from tests.commands import ROOT, shell
from tests.servers import POSTGRES, needs_postgres

pytestmark = [pytest.mark.anyio, needs_postgres]
RECORD = RunFinished(stop_reason=StopReason.FINISHED)


@pytest.fixture(scope="module")
def url():
    """A database of its own, so that ending its connections disturbs no other test."""
    name = f"reference_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
        yield make_conninfo(POSTGRES, dbname=name)
        db.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def db(url):
    with psycopg.connect(url, autocommit=True) as db:
        yield db


@pytest.fixture
async def store(url, db):
    async with aclosing(PostgresStore(url, schema='Odd "%s')) as store:
        await store.append("a", 1, RECORD)
        yield store
    db.execute('DROP SCHEMA "Odd ""%s" CASCADE')


def drop_connections(db):
    assert db.execute(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
        " WHERE pid <> pg_backend_pid() AND datname = current_database()"
        " AND backend_type = 'client backend'"
    ).rowcount


def test_the_documented_suite_passes_and_cleans_up(url, db):
    page = (ROOT / "docs/postgres.md").read_text()
    Path("test_store.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    schemas = db.execute("SELECT nspname FROM pg_namespace").fetchall()
    done = shell(
        "pytest -v -k asyncio --conformance-profile quick --conformance-seed 1",
        TEST_DATABASE_URL=url,
    )
    assert done.returncode == 0, done.stdout
    for rule in ("write-before-emit", "cancel-is-atomic", "survives-reopen"):
        assert f"[{rule}-asyncio] PASSED" in done.stdout
    assert db.execute("SELECT nspname FROM pg_namespace").fetchall() == schemas


async def test_a_dropped_connection_is_replaced_unnoticed(store, db):
    drop_connections(db)
    await store.append("a", 2, RECORD)
    drop_connections(db)
    assert await store.read("a") == [RECORD] * 2
    drop_connections(db)
    with pytest.raises(SeqConflict):
        await store.append("a", 2, RECORD)  # equal to the stored one, yet not the same write


async def test_a_write_whose_acknowledgement_is_lost_counts_once(store, db, monkeypatch):
    execute = psycopg.Connection.execute

    def commit_then_drop(connection, *args):
        monkeypatch.setattr(psycopg.Connection, "execute", execute)
        assert execute(connection, *args).rowcount == 1
        drop_connections(db)
        return execute(connection, "SELECT")

    monkeypatch.setattr(psycopg.Connection, "execute", commit_then_drop)
    await store.append("a", 2, RECORD)
    assert await store.read("a") == [RECORD] * 2


async def test_a_missing_row_is_reported(store, db):
    await store.append("a", 2, RECORD)
    db.execute('DELETE FROM "Odd ""%s".run_records WHERE seq = 1')
    with pytest.raises(DamagedLog, match="run 'a', seq 1: the record is missing"):
        await store.read("a")


def race(url, barrier, wins):
    async def append(schema):
        async with aclosing(PostgresStore(url, schema=schema)) as store:
            barrier.wait(60)
            await store.append("a", 1, RECORD)

    for number in range(8):
        with suppress(SeqConflict):
            anyio.run(append, f"race_{number}")
            wins.put(number)


def test_processes_that_create_one_schema_at_once_have_one_winner(url):
    context = multiprocessing.get_context("fork")
    barrier, wins = context.Barrier(4), context.SimpleQueue()
    racers = [context.Process(target=race, args=(url, barrier, wins)) for _ in range(4)]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert [racer.exitcode for racer in racers] == [0] * 4
    assert sorted(wins.get() for _ in iter(wins.empty, True)) == list(range(8))


def test_the_password_is_in_no_snapshot_or_error():
    assert "made-up" not in str(
        PostgresStore(make_conninfo(POSTGRES, password="made-up")).parameters()
    )
    with pytest.raises(ValueError, match="percent-encode") as caught:
        PostgresStore("postgresql://me:made-up%zz@127.0.0.1/db")
    assert "made-up" not in str(caught.value)
    assert caught.value.__suppress_context__
