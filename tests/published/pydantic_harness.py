"""pydantic-ai-harness' own step stores, each from a bare factory."""

import asyncpg
from pydantic_ai_harness.step_persistence import (
    FileStepStore,
    InMemoryStepStore,
    MongoStepStore,
    PostgresStepStore,
    SqliteStepStore,
)

from conformance import Subject
from tests.published.namespaces import create_schema, drop_database, drop_schema
from tests.servers import MONGO, POSTGRES


def in_memory_store(path):
    return InMemoryStepStore()


def file_store(path):
    return FileStepStore(path)


def sqlite_store(path):
    return SqliteStepStore(database=path / "db.sqlite")


async def postgres_store(path):
    create_schema(path)
    settings = {"search_path": path.name}
    async with asyncpg.create_pool(POSTGRES, min_size=1, server_settings=settings) as pool:
        yield PostgresStepStore(pool)


def mongo_store(path):
    return MongoStepStore(db_url=MONGO, database=path.name)


SUBJECTS = {
    "pydantic-ai-harness InMemoryStepStore": Subject(in_memory_store, durability="none"),
    "pydantic-ai-harness FileStepStore": Subject(file_store),
    "pydantic-ai-harness SqliteStepStore": Subject(sqlite_store),
    "pydantic-ai-harness PostgresStepStore": Subject(postgres_store, cleanup=drop_schema),
    "pydantic-ai-harness MongoStepStore": Subject(mongo_store, cleanup=drop_database),
}
