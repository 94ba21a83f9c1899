"""AsyncSqliteSaver leaves its transaction open when a call is cancelled."""

import asyncio
import sqlite3
import tempfile
from contextlib import suppress

from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


def put(saver, thread):
    config = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
    return saver.aput(config, empty_checkpoint(), {}, {})


async def cancel_at(statement, saver, call):
    """Cancel the call while SQLite runs the statement that starts so."""
    loop = asyncio.get_running_loop()

    def watch(sql):
        if sql.startswith(statement):
            loop.call_soon_threadsafe(task.cancel)

    await saver.conn.set_trace_callback(watch)
    task = asyncio.create_task(call)
    with suppress(asyncio.CancelledError):
        await task
    assert task.cancelled()
    await saver.conn.set_trace_callback(None)


def count(file, table):
    with sqlite3.connect(file) as db:
        return db.execute(f"SELECT count(*) FROM {table} WHERE thread_id = 'a'").fetchone()[0]


async def torn_delete(file):
    async with AsyncSqliteSaver.from_conn_string(file) as saver:
        await saver.aput_writes(await put(saver, "a"), [("x", 1)], "task")
        await cancel_at("DELETE FROM checkpoints", saver, saver.adelete_thread("a"))
        await put(saver, "b")
    assert (count(file, "checkpoints"), count(file, "writes")) == (0, 1)
    print("after a cancelled adelete_thread, the checkpoint is gone and its write remains")


async def held_lock(file):
    async with AsyncSqliteSaver.from_conn_string(file) as saver:
        await put(saver, "b")
        await cancel_at("INSERT", saver, put(saver, "a"))
        assert await saver.aget_tuple({"configurable": {"thread_id": "a"}})
        try:
            sqlite3.connect(file, timeout=0.2).execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            print(f"after a cancelled aput, another writer gets: {error}")
        else:
            raise SystemExit("not reproduced")
    assert count(file, "checkpoints") == 0
    print("and the checkpoint, which the saver had shown to a reader, is gone once it closes")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(torn_delete(f"{folder}/one.sqlite"))
    asyncio.run(held_lock(f"{folder}/two.sqlite"))
