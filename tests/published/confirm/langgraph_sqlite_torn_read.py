"""The SQLite savers read a checkpoint and its writes in two statements, with no snapshot."""

import asyncio
import tempfile

from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

CONFIG = {"configurable": {"thread_id": "a", "checkpoint_ns": ""}}


async def main(file):
    with SqliteSaver.from_conn_string(file) as other:

        def fill():
            other.put_writes(other.put(CONFIG, empty_checkpoint(), {}, {}), [("x", 1)], "task")

        def delete_between_statements(sql):
            if "FROM writes" in sql:
                other.delete_thread("a")

        fill()
        with SqliteSaver.from_conn_string(file) as saver:
            saver.conn.set_trace_callback(delete_between_statements)
            report(saver, saver.get_tuple(CONFIG))
        fill()
        async with AsyncSqliteSaver.from_conn_string(file) as saver:
            await saver.conn.set_trace_callback(delete_between_statements)
            report(saver, await saver.aget_tuple(CONFIG))


def report(saver, found):
    assert found and found.pending_writes == []
    print(f"{type(saver).__name__}: beside a delete, it reads the checkpoint without its write")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(f"{folder}/db.sqlite"))
