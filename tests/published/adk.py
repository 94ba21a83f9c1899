"""Google ADK's own session services, each from a bare factory."""

from google.adk.sessions import (
    BufferedSessionService,
    DatabaseSessionService,
    InMemorySessionService,
)
from google.adk.sessions.sqlite_session_service import SqliteSessionService

from conformance import Subject


def in_memory_service(path):
    return InMemorySessionService()


def buffered_service(path):
    return BufferedSessionService(InMemorySessionService())


def sqlite_service(path):
    return SqliteSessionService(str(path / "db.sqlite"))


def database_service(path):
    return DatabaseSessionService(f"sqlite+aiosqlite:///{path}/db.sqlite")


SUBJECTS = {
    "google-adk InMemorySessionService": Subject(in_memory_service, durability="none"),
    "google-adk BufferedSessionService": Subject(buffered_service, durability="none"),
    "google-adk SqliteSessionService": Subject(sqlite_service),
    "google-adk DatabaseSessionService": Subject(database_service),
}
