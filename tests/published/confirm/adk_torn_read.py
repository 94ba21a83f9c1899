"""get_session reads a session and its events in two transactions, and a write comes between."""

import asyncio
import tempfile

from google.adk.events import Event, EventActions
from google.adk.sessions import DatabaseSessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService

OWNER = {"app_name": "app", "user_id": "ann"}


async def first_torn_read(service):
    """Each event sets `count` to the number of events, so the two must always agree."""
    session = await service.create_session(**OWNER, state={"count": 0})

    async def write():
        for count in range(1, 500):
            actions = EventActions(state_delta={"count": count})
            await service.append_event(session, Event(author="user", actions=actions))
            if torn:
                return

    torn, writer = None, asyncio.create_task(write())
    while not torn and not writer.done():
        read = await service.get_session(**OWNER, session_id=session.id)
        torn = read if read.state["count"] != len(read.events) else None
    await writer
    return torn


async def main(folder):
    sqlite = SqliteSessionService(f"{folder}/one.sqlite")
    async with DatabaseSessionService(f"sqlite+aiosqlite:///{folder}/two.sqlite") as database:
        for service in (sqlite, database):
            torn = await first_torn_read(service)
            assert torn
            print(f"{type(service).__name__}: {len(torn.events)} events, with state {torn.state}")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(folder))
