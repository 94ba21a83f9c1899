"""The PostgreSQL savers keep a channel's bare number in JSONB, which has no float type."""

import asyncio
import os

from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

URL = os.environ["CONFORMANCE_TEST_POSTGRES"]
CONFIG = {"configurable": {"thread_id": "a", "checkpoint_ns": ""}}
VALUE = 1.5e300
CHECKPOINT = empty_checkpoint() | {"channel_values": {"x": VALUE}, "channel_versions": {"x": "1"}}


def report(saver, checkpoint):
    got = checkpoint["channel_values"]["x"]
    assert type(got) is int and got != VALUE
    print(f"{type(saver).__name__}: {VALUE} comes back as an int that does not equal it")


async def main():
    with PostgresSaver.from_conn_string(URL) as saver:
        saver.conn.execute("SET search_path = pg_temp")
        saver.setup()
        report(saver, saver.get(saver.put(CONFIG, CHECKPOINT, {}, {"x": "1"})))
    async with AsyncPostgresSaver.from_conn_string(URL) as saver:
        await saver.conn.execute("SET search_path = pg_temp")
        await saver.setup()
        report(saver, await saver.aget(await saver.aput(CONFIG, CHECKPOINT, {}, {"x": "1"})))


asyncio.run(main())
