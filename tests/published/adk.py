"""Google ADK's own session services, each from a bare factory."""

import redis.asyncio
from google.adk.cli.utils.local_storage import PerAgentDatabaseSessionService
from google.adk.integrations.mongodb import MongoDbSessionService
from google.adk.integrations.redis import RedisSessionService, RedisSessionServiceConfig
from google.adk.sessions import (
    BufferedSessionService,
    DatabaseSessionService,
    InMemorySessionService,
)
from google.adk.sessions.sqlite_session_service import SqliteSessionService

from conformance import Subject
from tests.published.namespaces import asyncpg_engine, drop_database, drop_keys, drop_schema
from tests.servers import MONGO, REDIS


def in_memory_service(path):
    return InMemorySessionService()


def buffered_service(path):
    return BufferedSessionService(InMemorySessionService())


def sqlite_service(path):
    return SqliteSessionService(str(path / "db.sqlite"))


def database_service(path):
    return DatabaseSessionService(f"sqlite+aiosqlite:///{path}/db.sqlite")


def per_agent_service(path):
    return PerAgentDatabaseSessionService(agents_root=path)


def postgres_service(path):
    url, options = asyncpg_engine(path)
    return DatabaseSessionService(url, **options)


async def redis_service(path):
    """The service has no `close`, so the factory owns the client."""
    async with redis.asyncio.from_url(REDIS, decode_responses=True) as client:
        yield RedisSessionService(RedisSessionServiceConfig(key_prefix=f"{path.name}:"), client)


def mongo_service(path):
    return MongoDbSessionService(connection_string=MONGO, database_name=path.name)


SUBJECTS = {
    "google-adk InMemorySessionService": Subject(in_memory_service, durability="none"),
    "google-adk BufferedSessionService": Subject(buffered_service, durability="none"),
    "google-adk SqliteSessionService": Subject(sqlite_service),
    "google-adk DatabaseSessionService": Subject(database_service),
    "google-adk DatabaseSessionService on PostgreSQL": Subject(
        postgres_service, cleanup=drop_schema
    ),
    "google-adk PerAgentDatabaseSessionService": Subject(per_agent_service),
    "google-adk RedisSessionService": Subject(redis_service, cleanup=drop_keys),
    "google-adk MongoDbSessionService": Subject(mongo_service, cleanup=drop_database),
}
