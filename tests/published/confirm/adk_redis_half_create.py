"""RedisSessionService stores a new session first, and its app and user state afterwards.

If the connection breaks in between, the session exists without that state, and a retry is refused.
"""

import asyncio
import os
import uuid
from contextlib import suppress

import redis.asyncio
from cutter import losing_a_reply
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.integrations.redis import RedisSessionService, RedisSessionServiceConfig

CONFIG = RedisSessionServiceConfig(key_prefix=f"confirm_{uuid.uuid4().hex}:", ttl_seconds=60)
ADDRESS = {"app_name": "app", "user_id": "ann", "session_id": "a"}


async def main():
    async with (
        losing_a_reply(os.environ["CONFORMANCE_TEST_REDIS"], to=b"\r\nNX\r\n") as url,
        redis.asyncio.from_url(url, decode_responses=True) as client,
    ):
        service = RedisSessionService(CONFIG, client)
        for expected in (redis.ConnectionError, AlreadyExistsError):
            with suppress(expected):
                await service.create_session(**ADDRESS, state={"user:paid": 1, "step": 1})
        session = await service.get_session(**ADDRESS)
    assert session.state == {"step": 1}
    print(f"created with user:paid and step, the session has only {session.state}")


asyncio.run(main())
