"""Each statement of delete_thread sees newer rows, so a put between two of them is half deleted."""

import asyncio
import os
import uuid

import psycopg
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.conninfo import make_conninfo

SCHEMA = f"confirm_{uuid.uuid4().hex}"
URL = make_conninfo(os.environ["CONFORMANCE_TEST_POSTGRES"], options=f"-c search_path={SCHEMA}")
CONFIG = {"configurable": {"thread_id": "a", "checkpoint_ns": ""}}


def put(saver, version):
    channels = {"channel_values": {"x": [1]}, "channel_versions": {"x": version}}
    saver.put(CONFIG, empty_checkpoint() | channels, {}, {"x": version})


async def race(writer, deleter, deleting):
    put(writer, "1")
    with psycopg.connect(URL) as brake:  # holds the delete in its first statement
        brake.execute("SELECT FROM checkpoints FOR UPDATE")
        task = asyncio.create_task(deleting)
        waits = "SELECT pg_blocking_pids(%s)", [deleter.conn.info.backend_pid]
        while not brake.execute(*waits).fetchone()[0]:
            await asyncio.sleep(0.01)
        put(writer, "2")
    await task
    assert writer.get(CONFIG)["channel_values"] == {}
    print(f"{type(deleter).__name__}: a put during a delete leaves a checkpoint with no values")


async def main(writer):
    with PostgresSaver.from_conn_string(URL) as deleter:
        await race(writer, deleter, asyncio.to_thread(deleter.delete_thread, "a"))
    async with AsyncPostgresSaver.from_conn_string(URL) as deleter:
        await race(writer, deleter, deleter.adelete_thread("a"))


with PostgresSaver.from_conn_string(URL) as saver:
    saver.conn.execute(f"CREATE SCHEMA {SCHEMA}")
    try:
        saver.setup()
        asyncio.run(main(saver))
    finally:
        saver.conn.execute(f"DROP SCHEMA {SCHEMA} CASCADE")
