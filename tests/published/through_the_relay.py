"""The published adapters that live in a server, each connecting to the `server` that it is given.

python -m tests.published.through_the_relay [PATTERN] checks them under `survives-lost-connection`.
"""

import contextlib
import re
import sys
import tempfile
from urllib.parse import urlsplit

import asyncpg
import psycopg
import pymongo
import redis.asyncio
from psycopg.conninfo import make_conninfo
from sqlalchemy import make_url
lazy from agents.extensions.memory import MongoDBSession, RedisSession, SQLAlchemySession
lazy from google.adk.integrations.mongodb import MongoDbSessionService
lazy from google.adk.integrations.redis import RedisSessionService, RedisSessionServiceConfig
lazy from google.adk.sessions import DatabaseSessionService
lazy from langgraph.checkpoint.postgres import PostgresSaver
lazy from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
lazy from pydantic_ai_harness.step_persistence import MongoStepStore, PostgresStepStore

import conformance
from conformance import Subject
from conformance.report import terminal
from tests.published.namespaces import drop_database, drop_keys, drop_schema
from tests.servers import MONGO, POSTGRES, REDIS


async def redis_session(path, session_id, server):
    address = urlsplit(server)
    async with redis.asyncio.Redis(host=address.hostname, port=address.port) as client:
        yield RedisSession(session_id, redis_client=client, key_prefix=path.name)


def redis_session_from_url(path, session_id, server):
    return RedisSession.from_url(session_id, url=server, key_prefix=path.name)


async def postgres_session(path, session_id, server):
    url, options = _engine(path, server)
    session = SQLAlchemySession.from_url(
        session_id, url=url, engine_kwargs=options, create_tables=True
    )
    yield session
    await session.engine.dispose()


def mongo_session(path, session_id, server):
    return MongoDBSession.from_uri(session_id, uri=server, database=path.name)


def postgres_saver(path, server):
    with PostgresSaver.from_conn_string(_in_schema(path, server)) as saver:
        saver.setup()
        yield saver


async def async_postgres_saver(path, server):
    async with AsyncPostgresSaver.from_conn_string(_in_schema(path, server)) as saver:
        await saver.setup()
        yield saver


def postgres_service(path, server):
    url, options = _engine(path, server)
    return DatabaseSessionService(url, **options)


async def redis_service(path, server):
    async with redis.asyncio.from_url(server, decode_responses=True) as client:
        yield RedisSessionService(RedisSessionServiceConfig(key_prefix=f"{path.name}:"), client)


def mongo_service(path, server):
    with pymongo.MongoClient(server) as client:
        yield MongoDbSessionService(mongo_client=client, database_name=path.name)


async def postgres_step_store(path, server):
    _in_schema(path, server)
    settings = {"search_path": path.name}
    async with asyncpg.create_pool(server, min_size=1, server_settings=settings) as pool:
        yield PostgresStepStore(pool)


def mongo_step_store(path, server):
    return MongoStepStore(db_url=server, database=path.name)


def _in_schema(path, server):
    """The schema is made directly, so that every point is in the adapter's own traffic."""
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {path.name}")
    return make_conninfo(server, options=f"-c search_path={path.name}")


def _engine(path, server):
    _in_schema(path, server)
    url = make_url(server).set(drivername="postgresql+asyncpg")
    options = {"connect_args": {"server_settings": {"search_path": path.name}}}
    return url.render_as_string(hide_password=False), options


FACTORIES = {
    (REDIS, drop_keys): [redis_session, redis_session_from_url, redis_service],
    (POSTGRES, drop_schema): [
        postgres_session,
        postgres_saver,
        async_postgres_saver,
        postgres_service,
        postgres_step_store,
    ],
    (MONGO, drop_database): [mongo_session, mongo_service, mongo_step_store],
}


def main(pattern="", profile="quick"):
    for (server, cleanup), factories in FACTORIES.items():
        for factory in factories:
            if server and re.search(pattern, factory.__name__):
                subject = Subject(factory, server=server, cleanup=cleanup, backends=["asyncio"])
                with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                    report = conformance.check(
                        subject, rules=["survives-lost-connection"], profile=profile, seed=1, jobs=1
                    )
                terminal.print_report(report)


if __name__ == "__main__":
    main(*sys.argv[1:])
