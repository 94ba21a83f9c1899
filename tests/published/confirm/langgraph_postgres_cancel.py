"""An anyio cancel scope, as Starlette uses, costs AsyncPostgresSaver its only connection.

The scope also cancels psycopg's own clean-up. The saver does not connect again.
"""

import os

import anyio
import psycopg
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

CONFIG = {"configurable": {"thread_id": "a", "checkpoint_ns": ""}}


async def cancel(scope, ticks):
    for _ in range(ticks):
        await anyio.sleep(0)
    scope.cancel()


async def main():
    url = os.environ["CONFORMANCE_TEST_POSTGRES"]
    async with AsyncPostgresSaver.from_conn_string(url) as saver:
        await saver.conn.execute("SET search_path = pg_temp")
        await saver.setup()
        for ticks in range(100):
            async with anyio.create_task_group() as group:
                group.start_soon(cancel, group.cancel_scope, ticks)
                await saver.aput(CONFIG, empty_checkpoint(), {}, {})
            try:
                await saver.aget_tuple(CONFIG)
            except psycopg.OperationalError as error:
                print(f"after an aput cancelled at tick {ticks}, aget_tuple raises: {error}")
                return
    raise SystemExit("not reproduced")


anyio.run(main)
