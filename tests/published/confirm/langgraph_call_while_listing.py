"""The SQLite and PostgreSQL savers hold their lock while the caller loops over a listing."""

import asyncio
import os
import threading
from contextlib import aclosing, closing

from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

CONFIG = {"configurable": {"thread_id": "a", "checkpoint_ns": ""}}
TEMPORARY = "SET search_path = pg_temp"


def hangs(saver):
    def loop_and_call():
        with closing(saver.list(CONFIG)) as listing:
            for each in listing:
                saver.get_tuple(each.config)

    saver.setup()
    saver.put(CONFIG, empty_checkpoint(), {}, {})
    thread = threading.Thread(target=loop_and_call, daemon=True)
    thread.start()
    thread.join(0.5)
    assert thread.is_alive() and saver.lock.locked()
    print(f"{type(saver).__name__}: get_tuple inside a loop over list does not return")


async def hangs_async(saver):
    await saver.setup()
    await saver.aput(CONFIG, empty_checkpoint(), {}, {})
    async with aclosing(saver.alist(CONFIG)) as listing:
        async for each in listing:
            call = asyncio.create_task(saver.aget_tuple(each.config))
            await asyncio.sleep(0.5)
            assert not call.done() and saver.lock.locked()
    assert await call  # it could go on only once the loop had ended
    print(f"{type(saver).__name__}: aget_tuple inside a loop over alist does not return")


async def main():
    with SqliteSaver.from_conn_string(":memory:") as saver:
        hangs(saver)
    async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
        await hangs_async(saver)
    if url := os.environ.get("CONFORMANCE_TEST_POSTGRES"):
        with PostgresSaver.from_conn_string(url) as saver:
            saver.conn.execute(TEMPORARY)
            hangs(saver)
        async with AsyncPostgresSaver.from_conn_string(url) as saver:
            await saver.conn.execute(TEMPORARY)
            await hangs_async(saver)


asyncio.run(main())
