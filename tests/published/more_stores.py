"""The first-party stores of five frameworks, each from a bare factory.

Each imports its framework when it is called, so that a check pays for only one.
"""

from contextlib import asynccontextmanager

from conformance import Subject
from tests.published import namespaces


def langgraph_memory(path):
    from langgraph.store.memory import InMemoryStore

    return InMemoryStore()


@asynccontextmanager
async def langgraph_async_sqlite(path):
    from langgraph.store.sqlite.aio import AsyncSqliteStore

    async with AsyncSqliteStore.from_conn_string(str(path / "db")) as store:
        await store.setup()
        yield store


def langgraph_sqlite(path):
    from langgraph.store.sqlite import SqliteStore

    with SqliteStore.from_conn_string(str(path / "db")) as store:
        store.setup()
        yield store


def langgraph_postgres(path):
    from langgraph.store.postgres import PostgresStore
    from psycopg.conninfo import make_conninfo

    namespaces.create_schema(path)
    address = make_conninfo(namespaces.POSTGRES, options=f"-c search_path={path.name}")
    with PostgresStore.from_conn_string(address) as store:
        store.setup()
        yield store


def strands_memory(path):
    from strands.storage import InMemoryStorage

    return InMemoryStorage()


def strands_files(path):
    from strands.storage import LocalFileStorage

    return LocalFileStorage(str(path))


def a2a_memory(path):
    from a2a.server.tasks import InMemoryTaskStore

    return InMemoryTaskStore()


async def a2a_database(path):
    from a2a.server.tasks import DatabaseTaskStore
    from sqlalchemy.ext.asyncio import create_async_engine

    engine = create_async_engine(f"sqlite+aiosqlite:///{path}/db")
    try:
        await (store := DatabaseTaskStore(engine)).initialize()
        yield store
    finally:
        await engine.dispose()


def claude_memory(path):
    from claude_agent_sdk import InMemorySessionStore

    return InMemorySessionStore()


def agent_framework_memory(path):
    from agent_framework import InMemoryCheckpointStorage

    return InMemoryCheckpointStorage()


def agent_framework_files(path):
    from agent_framework import FileCheckpointStorage

    return FileCheckpointStorage(path)


def _in_memory(factory):
    return Subject(factory, durability="none")


SUBJECTS = {
    "langgraph-checkpoint InMemoryStore": _in_memory(langgraph_memory),
    "langgraph-checkpoint-sqlite AsyncSqliteStore": Subject(langgraph_async_sqlite),
    "langgraph-checkpoint-sqlite SqliteStore": Subject(langgraph_sqlite),
    "langgraph-checkpoint-postgres PostgresStore": Subject(
        langgraph_postgres, cleanup=namespaces.drop_schema
    ),
    "strands-agents InMemoryStorage": _in_memory(strands_memory),
    "strands-agents LocalFileStorage": Subject(strands_files),
    "a2a-sdk InMemoryTaskStore": _in_memory(a2a_memory),
    "a2a-sdk DatabaseTaskStore": Subject(a2a_database),
    "claude-agent-sdk InMemorySessionStore": _in_memory(claude_memory),
    "agent-framework-core InMemoryCheckpointStorage": _in_memory(agent_framework_memory),
    "agent-framework-core FileCheckpointStorage": Subject(agent_framework_files),
}
