"""SqliteSessionService merges state with SQLite's json_each, which ends a string at a NUL.

SQLite mended that in 3.45, so the value is lost only on an older one, such as Debian 12's.
"""

import asyncio
import sqlite3

from google.adk.events import Event, EventActions
from services import OWNER, stored_services


async def main():
    async with stored_services("sqlite") as services:
        for name, service in services:
            session = await service.create_session(**OWNER)
            delta = {"x": "a\x00b"}
            await service.append_event(
                session, Event(author="user", actions=EventActions(state_delta=delta))
            )
            state = (await service.get_session(**OWNER, session_id=session.id)).state
            assert state == ({"x": "a"} if sqlite3.sqlite_version_info < (3, 45) else delta)
            print(f"{name}, on SQLite {sqlite3.sqlite_version}: {delta} reloads as {state}")


asyncio.run(main())
