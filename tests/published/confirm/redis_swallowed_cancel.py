"""On Python 3.11, a call to either framework's Redis store can swallow a cancel.

redis-py sends each command under `asyncio.wait_for`, which before 3.12 drops a cancel that comes as
its task ends. Without a socket timeout there is no `wait_for`, and no cancel is lost.
"""

import asyncio
import os
import sys

import redis.asyncio
from agents.extensions.memory import RedisSession
from google.adk.integrations.redis import RedisSessionService

URL = os.environ["CONFORMANCE_TEST_REDIS"]


async def swallows(call):
    for ticks in range(1, 10):
        await call()  # so that it is connected
        task = asyncio.create_task(call())
        for _ in range(ticks):
            await asyncio.sleep(0)
        sent = task.cancel()
        await asyncio.wait([task])
        if sent and not task.cancelled():
            task.result()
            return True
    return False


async def swallowers(**options):
    async with redis.asyncio.from_url(URL, **options) as client:
        session = RedisSession("a", redis_client=client)
        service = RedisSessionService(redis_client=client)
        calls = {
            "RedisSession": session.get_items,
            "RedisSessionService": lambda: service.get_user_state(app_name="app", user_id="ann"),
        }
        return [name for name, call in calls.items() if await swallows(call)]


assert asyncio.run(swallowers(socket_timeout=None)) == []
found = asyncio.run(swallowers())
assert len(found) == (2 if sys.version_info < (3, 12) else 0)
print(f"a cancelled call returns as if there had been no cancel in: {found}")
