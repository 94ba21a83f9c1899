"""SqliteSessionService has no index by time, so it reads every event to find the latest two."""

import asyncio
from pathlib import Path

from google.adk.events import Event
from google.adk.sessions.base_session_service import GetSessionConfig
from services import OWNER, stored_services


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


async def cost(service, length):
    session = await service.create_session(**OWNER)
    events = [Event(author="user", custom_metadata={"x": "x" * 2000}) for _ in range(length)]
    await service.append_events(session, events)
    before, config = bytes_read(), GetSessionConfig(num_recent_events=2)
    await service.get_session(**OWNER, session_id=session.id, config=config)
    return bytes_read() - before


async def main():
    async with stored_services("sqlite") as services:
        for name, service in services:
            _, short, long = [await cost(service, length) for length in (1, 30, 300)]
            assert long > 5 * short
            print(f"{name}: the latest 2 events cost {short:,} bytes among 30, {long:,} among 300")


asyncio.run(main())
