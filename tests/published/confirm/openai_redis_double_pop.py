"""A default redis-py client sends a command again when its reply is lost.

RedisSession's pop is not safe to repeat, so one `pop_item` removes two items.
"""

import asyncio
import os
import uuid
from urllib.parse import urlsplit

from agents.extensions.memory import RedisSession
from cutter import losing_a_reply
from redis.asyncio import Redis


async def main():
    async with (
        losing_a_reply(os.environ["CONFORMANCE_TEST_REDIS"], to=b"\r\nRPOP\r\n") as url,
        Redis(host="127.0.0.1", port=urlsplit(url).port) as client,
    ):
        session = RedisSession(f"confirm_{uuid.uuid4().hex}", redis_client=client, ttl=60)
        await session.add_items([{"role": "user", "content": text} for text in "abc"])
        popped, left = await session.pop_item(), await session.get_items()
    assert popped["content"] == "b" and len(left) == 1
    print(f"of a, b and c, one pop_item returned {popped} and left {left}")


asyncio.run(main())
