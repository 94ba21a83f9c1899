"""get_session reads the state and the events apart, and a write comes between."""

import asyncio

from google.adk.events import Event, EventActions
from services import OWNER, stored_services


async def first_torn_read(service, key):
    """Each event sets `key` to the number of events, so the two must always agree."""
    session = await service.create_session(**OWNER, state={key: 0})

    async def write():
        for count in range(1, 500):
            actions = EventActions(state_delta={key: count})
            await service.append_event(session, Event(author="user", actions=actions))
            if torn:
                return

    torn, writer = None, asyncio.create_task(write())
    while not torn and not writer.done():
        read = await service.get_session(**OWNER, session_id=session.id)
        torn = read if read.state[key] != len(read.events) else None
    await writer
    return torn


async def main():
    async with stored_services("sqlite", "database", "mongo", "redis") as services:
        for name, service in services:
            # Redis keeps a session's own state with its events, and only shared state apart.
            for key in ["user:count"] if "Redis" in name else ["count", "user:count"]:
                torn = await first_torn_read(service, key)
                assert torn, name
                print(f"{name}: {len(torn.events)} events, with state {torn.state}")


asyncio.run(main())
