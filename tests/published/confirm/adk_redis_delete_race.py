"""RedisSessionService brings back a session that is deleted during an append.

It checks that the session exists, and later writes the caller's copy if it finds nothing stored.
"""

import asyncio

from google.adk.events import Event
from services import OWNER, stored_services


async def main():
    async with stored_services("redis") as [(name, service)]:
        for _ in range(100):
            session = await service.create_session(**OWNER)
            address = {**OWNER, "session_id": session.id}
            _, deleted = await asyncio.gather(
                service.append_event(session, Event(author="user")),
                service.delete_session(**address),
                return_exceptions=True,  # the append may rightly find the session gone
            )
            assert deleted is None
            if await service.get_session(**address):
                print(f"{name}: delete_session returned, and the session is still there")
                return
    raise SystemExit("not reproduced")


asyncio.run(main())
