"""LangGraph's own savers, each from a bare factory.

The shallow savers are left out: they are deprecated, and keep no history on purpose.
"""

from contextlib import asynccontextmanager, contextmanager

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from psycopg.conninfo import make_conninfo

from conformance import Subject
from tests.published.namespaces import drop_schema
from tests.servers import POSTGRES


def in_memory_saver(path):
    return InMemorySaver()


def sqlite_saver(path):
    return SqliteSaver.from_conn_string(str(path / "db.sqlite"))


def async_sqlite_saver(path):
    return AsyncSqliteSaver.from_conn_string(str(path / "db.sqlite"))


@contextmanager
def postgres_saver(path):
    with PostgresSaver.from_conn_string(_in_schema(path)) as saver:
        saver.conn.execute(f"CREATE SCHEMA IF NOT EXISTS {path.name}")
        saver.setup()
        yield saver


@asynccontextmanager
async def async_postgres_saver(path):
    async with AsyncPostgresSaver.from_conn_string(_in_schema(path)) as saver:
        await saver.conn.execute(f"CREATE SCHEMA IF NOT EXISTS {path.name}")
        await saver.setup()
        yield saver


def _in_schema(path):
    return make_conninfo(POSTGRES, options=f"-c search_path={path.name}")


SUBJECTS = {
    "langgraph-checkpoint InMemorySaver": Subject(in_memory_saver, durability="none"),
    "langgraph-checkpoint-sqlite SqliteSaver": Subject(sqlite_saver),
    "langgraph-checkpoint-sqlite AsyncSqliteSaver": Subject(async_sqlite_saver),
    "langgraph-checkpoint-postgres PostgresSaver": Subject(postgres_saver, cleanup=drop_schema),
    "langgraph-checkpoint-postgres AsyncPostgresSaver": Subject(
        async_postgres_saver, cleanup=drop_schema
    ),
}
