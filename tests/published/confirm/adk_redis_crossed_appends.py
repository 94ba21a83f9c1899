"""Shared state and the event are written apart, so two appends can land in two orders at once."""

import asyncio

from google.adk.events import Event, EventActions
from services import OWNER, stored_services


async def append(service, session, author, delay=0, more=()):
    for _ in range(delay):
        await asyncio.sleep(0)
    actions = EventActions(state_delta={"app:last": author, **dict(more)})
    await service.append_event(session, Event(author=author, actions=actions))


async def first_crossing(service):
    for turn in range(2000):
        one = await service.create_session(**OWNER)
        other = await service.get_session(**OWNER, session_id=one.id)
        longer = append(service, one, "a", more={"user:x": 1})
        await asyncio.gather(longer, append(service, other, "b", delay=turn % 40))
        read = await service.get_session(**OWNER, session_id=one.id)
        if read.state["app:last"] != read.events[-1].author:
            return read
    return None


async def main():
    async with stored_services("redis") as services:
        for name, service in services:
            read = await first_crossing(service)
            assert read, name
            print(f"{name}: events by {[event.author for event in read.events]}, and {read.state}")


asyncio.run(main())
