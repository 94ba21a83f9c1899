"""ADK's stored services, for the scripts here. Those whose server is not named are left out."""

import os
import tempfile
import uuid
from contextlib import AsyncExitStack, asynccontextmanager

from google.adk.cli.utils.local_storage import PerAgentDatabaseSessionService
from google.adk.sessions import DatabaseSessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService

OWNER = {"app_name": "app", "user_id": "ann"}


@asynccontextmanager
async def stored_services(*kinds):
    """A list of (name, empty service), for these of sqlite, database, mongo and redis."""
    async with AsyncExitStack() as stack:
        yield [each for kind in kinds async for each in _OPENERS[kind](stack)]


async def _sqlite(stack):
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    yield "SqliteSessionService", SqliteSessionService(f"{folder}/db.sqlite")
    yield "PerAgentDatabaseSessionService", PerAgentDatabaseSessionService(agents_root=folder)


async def _database(stack):
    folder = stack.enter_context(tempfile.TemporaryDirectory())
    service = DatabaseSessionService(f"sqlite+aiosqlite:///{folder}/db.sqlite")
    yield "DatabaseSessionService", await stack.enter_async_context(service)
    if url := os.environ.get("CONFORMANCE_TEST_POSTGRES"):
        import asyncpg

        schema, admin = _new_name(), await asyncpg.connect(url)
        stack.push_async_callback(admin.close)
        await admin.execute(f"CREATE SCHEMA {schema}")
        stack.push_async_callback(admin.execute, f"DROP SCHEMA {schema} CASCADE")
        service = DatabaseSessionService(
            f"postgresql+asyncpg://{url.partition('://')[2]}",
            connect_args={"server_settings": {"search_path": schema}},
        )
        yield "DatabaseSessionService on PostgreSQL", await stack.enter_async_context(service)


async def _mongo(stack):
    if url := os.environ.get("CONFORMANCE_TEST_MONGO"):
        from google.adk.integrations.mongodb import MongoDbSessionService
        from pymongo import MongoClient

        name, client = _new_name(), stack.enter_context(MongoClient(url))
        stack.callback(client.drop_database, name)
        yield (
            "MongoDbSessionService",
            MongoDbSessionService(mongo_client=client, database_name=name),
        )


async def _redis(stack):
    if url := os.environ.get("CONFORMANCE_TEST_REDIS"):
        from google.adk.integrations.redis import RedisSessionService, RedisSessionServiceConfig
        from redis.asyncio import from_url

        client = await stack.enter_async_context(from_url(url, decode_responses=True))
        config = RedisSessionServiceConfig(key_prefix=f"{_new_name()}:", ttl_seconds=60)
        yield "RedisSessionService", RedisSessionService(config, client)


def _new_name():
    return f"confirm_{uuid.uuid4().hex}"


_OPENERS = {"sqlite": _sqlite, "database": _database, "mongo": _mongo, "redis": _redis}
