"""SqliteSessionService merges state with SQLite's json_each, which ends a string at a NUL."""

import asyncio
import sqlite3
import tempfile

from google.adk.events import Event, EventActions
from google.adk.sessions.sqlite_session_service import SqliteSessionService

OWNER = {"app_name": "app", "user_id": "ann"}


async def main(folder):
    service = SqliteSessionService(f"{folder}/db.sqlite")
    session = await service.create_session(**OWNER)
    event = Event(author="user", actions=EventActions(state_delta={"x": "a\x00b"}))
    await service.append_event(session, event)
    state = (await service.get_session(**OWNER, session_id=session.id)).state
    assert state == {"x": "a"}
    print(f"On SQLite {sqlite3.sqlite_version}, {event.actions.state_delta} reloads as {state}")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(folder))
