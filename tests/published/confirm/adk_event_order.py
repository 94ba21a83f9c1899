"""ADK's stored services reload events by timestamp, and its in-memory one as they were appended."""

import asyncio
import tempfile

from google.adk.events import Event
from google.adk.sessions import DatabaseSessionService, InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService

OWNER = {"app_name": "app", "user_id": "ann"}


async def reloaded(service, second_is_later_by):
    session = await service.create_session(**OWNER)
    first = Event(id="b-first", author="user")
    second = Event(id="a-second", author="user", timestamp=first.timestamp + second_is_later_by)
    for event in (first, second):
        await service.append_event(session, event)
    return [e.id for e in (await service.get_session(**OWNER, session_id=session.id)).events]


async def main(folder):
    assert await reloaded(InMemorySessionService(), -1) == ["b-first", "a-second"]
    sqlite = SqliteSessionService(f"{folder}/one.sqlite")
    async with DatabaseSessionService(f"sqlite+aiosqlite:///{folder}/two.sqlite") as database:
        for service, later_by in ((sqlite, -1), (database, -1), (database, 0)):
            order = await reloaded(service, later_by)
            assert order == ["a-second", "b-first"]
            print(f"{type(service).__name__}: a second event {later_by} s later reloads as {order}")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(folder))
