"""Most of ADK's services reload events by timestamp, but its in-memory one as appended."""

import asyncio

from google.adk.events import Event
from google.adk.sessions import InMemorySessionService
from services import OWNER, stored_services


async def reloaded(service, second_is_later_by):
    session = await service.create_session(**OWNER)
    first = Event(id="b-first", author="user")
    second = Event(id="a-second", author="user", timestamp=first.timestamp + second_is_later_by)
    for event in (first, second):
        await service.append_event(session, event)
    return [e.id for e in (await service.get_session(**OWNER, session_id=session.id)).events]


async def main():
    assert await reloaded(InMemorySessionService(), -1) == ["b-first", "a-second"]
    for later_by, kinds in ((-1, ["sqlite", "database", "mongo"]), (0, ["database"])):
        async with stored_services(*kinds) as services:
            for name, service in services:
                order = await reloaded(service, later_by)
                assert order == ["a-second", "b-first"]
                print(f"{name}: a second event {later_by} s later reloads as {order}")


asyncio.run(main())
