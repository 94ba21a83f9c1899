"""RedisSessionService stores app state, user state and the event in three transactions.

An append that fails, is cancelled or is killed between them leaves state that no event explains.
"""

import asyncio
import os
import signal
import uuid
from contextlib import asynccontextmanager, suppress

import redis.asyncio
from google.adk.events import Event, EventActions
from google.adk.integrations.redis import RedisSessionService, RedisSessionServiceConfig

URL = os.environ["CONFORMANCE_TEST_REDIS"]
CONFIG = RedisSessionServiceConfig(key_prefix=f"confirm_{uuid.uuid4().hex}:", ttl_seconds=60)


def paying(note=""):
    return Event(author="user", actions=EventActions(state_delta={"user:paid": 1, "note": note}))


@asynccontextmanager
async def connected():
    async with redis.asyncio.from_url(URL, decode_responses=True) as client:
        yield RedisSessionService(CONFIG, client)


async def fail(service, session):
    with suppress(ValueError):
        await service.append_event(session, paying("a lone surrogate: \ud800"))


async def halfway(service, session):
    """Start an append, and come back once its user state can be read."""
    task = asyncio.create_task(service.append_event(session, paying()))
    with redis.from_url(URL) as watcher:  # blocks the loop, so the append waits while it looks
        while not watcher.exists(f"{CONFIG.key_prefix}user_state:app:{session.user_id}"):
            await asyncio.sleep(0)
    return task


async def cancel(service, session):
    task = await halfway(service, session)
    while task.cancel():
        await asyncio.sleep(0)


async def kill(service, session):
    await halfway(service, session)
    os.kill(os.getpid(), signal.SIGKILL)


async def write(interrupt, address):
    async with connected() as service:
        await interrupt(service, await service.create_session(**address))


async def read(address):
    async with connected() as service:
        return await service.get_session(**address)


for interrupt in (fail, cancel, kill):
    address = {"app_name": "app", "user_id": interrupt.__name__, "session_id": "a"}
    if (child := os.fork()) == 0:
        asyncio.run(write(interrupt, address))
        os._exit(0)
    os.waitpid(child, 0)
    session = asyncio.run(read(address))
    assert session.state == {"user:paid": 1} and not session.events
    print(f"{interrupt.__name__}: no event is stored, but the state is {session.state}")
