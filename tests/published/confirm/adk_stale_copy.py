"""ADK's stored services take an event's timestamp for a revision, and so lose an update."""

import asyncio
import tempfile

from google.adk.errors import StaleSessionError
from google.adk.events import Event, EventActions
from google.adk.sessions import DatabaseSessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService

OWNER = {"app_name": "app", "user_id": "ann"}


def adding_one(session, **fields):
    delta = {"count": session.state["count"] + 1}
    return Event(author="user", actions=EventActions(state_delta=delta), **fields)


async def add_one_through_each_copy(service, first_is_later_by):
    session = await service.create_session(**OWNER, state={"count": 0})
    newest = await service.append_event(session, Event(author="user"))
    one, other = [await service.get_session(**OWNER, session_id=session.id) for _ in range(2)]
    await service.append_event(one, adding_one(one, timestamp=newest.timestamp + first_is_later_by))
    try:
        await service.append_event(other, adding_one(other))
    except StaleSessionError:
        return "refused"
    return (await service.get_session(**OWNER, session_id=session.id)).state["count"]


async def main(folder):
    sqlite = SqliteSessionService(f"{folder}/one.sqlite")
    async with DatabaseSessionService(f"sqlite+aiosqlite:///{folder}/two.sqlite") as database:
        for service, later_by in ((sqlite, 1), (database, 1), (database, -1)):
            assert await add_one_through_each_copy(service, later_by) == "refused"
        for service, later_by in ((sqlite, -1), (sqlite, 0), (database, 0)):
            assert await add_one_through_each_copy(service, later_by) == 1
            print(
                f"{type(service).__name__}: if the first of two writers' events is {later_by} s "
                "later than the newest, both are accepted, and the counter is 1"
            )


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(folder))
