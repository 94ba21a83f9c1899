"""ADK's SQL services take an event's timestamp for a revision, and so lose an update."""

import asyncio
import itertools

from google.adk.errors import StaleSessionError
from google.adk.events import Event, EventActions
from services import OWNER, stored_services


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


async def main():
    for kind, losing in (("sqlite", (-1, 0)), ("database", (0,))):
        async with stored_services(kind) as services:
            for (name, service), later_by in itertools.product(services, (-1, 0, 1)):
                count = await add_one_through_each_copy(service, later_by)
                assert count == (1 if later_by in losing else "refused")
                if count == 1:
                    print(
                        f"{name}: if the first of two writers' events is {later_by} s "
                        "later than the newest, both are accepted, and the counter is 1"
                    )


asyncio.run(main())
