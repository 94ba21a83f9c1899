"""The OpenAI Agents SDK's own sessions, each from a bare factory."""

from agents import SQLiteSession
from agents.extensions.memory import (
    AdvancedSQLiteSession,
    AsyncSQLiteSession,
    EncryptedSession,
    MongoDBSession,
    RedisSession,
    SQLAlchemySession,
)
from agents.memory import OpenAIResponsesCompactionSession

from conformance import Subject
from tests.published.namespaces import asyncpg_engine, drop_database, drop_keys, drop_schema
from tests.servers import MONGO, REDIS


def sqlite_session(path, session_id):
    return SQLiteSession(session_id, path / "db.sqlite")


def async_sqlite_session(path, session_id):
    return AsyncSQLiteSession(session_id, path / "db.sqlite")


def advanced_sqlite_session(path, session_id):
    return AdvancedSQLiteSession(
        session_id=session_id, db_path=path / "db.sqlite", create_tables=True
    )


async def sqlalchemy_session(path, session_id):
    url = f"sqlite+aiosqlite:///{path}/db.sqlite"
    session = SQLAlchemySession.from_url(session_id, url=url, create_tables=True)
    yield session
    await session.engine.dispose()


async def postgres_session(path, session_id):
    url, options = asyncpg_engine(path)
    session = SQLAlchemySession.from_url(
        session_id, url=url, engine_kwargs=options, create_tables=True
    )
    yield session
    await session.engine.dispose()


def redis_session(path, session_id):
    return RedisSession.from_url(session_id, url=REDIS, key_prefix=path.name)


def mongo_session(path, session_id):
    return MongoDBSession.from_uri(session_id, uri=MONGO, database=path.name)


def encrypted_session(path, session_id):
    inner = sqlite_session(path, session_id)
    yield EncryptedSession(session_id, inner, encryption_key="only for this check")
    inner.close()


def compaction_session(path, session_id):
    """Only a runner asks for a compaction, so no model is ever called."""
    inner = sqlite_session(path, session_id)
    yield OpenAIResponsesCompactionSession(session_id, inner)
    inner.close()


SUBJECTS = {
    "openai-agents SQLiteSession": Subject(sqlite_session),
    "openai-agents AsyncSQLiteSession": Subject(async_sqlite_session),
    "openai-agents AdvancedSQLiteSession": Subject(advanced_sqlite_session),
    "openai-agents SQLAlchemySession": Subject(sqlalchemy_session),
    "openai-agents SQLAlchemySession on PostgreSQL": Subject(postgres_session, cleanup=drop_schema),
    "openai-agents RedisSession": Subject(redis_session, cleanup=drop_keys),
    "openai-agents MongoDBSession": Subject(mongo_session, cleanup=drop_database),
    "openai-agents EncryptedSession": Subject(encrypted_session),
    "openai-agents OpenAIResponsesCompactionSession": Subject(compaction_session),
}
