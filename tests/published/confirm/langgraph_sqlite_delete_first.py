"""AsyncSqliteSaver.adelete_thread does not create the tables, as its other methods do."""

import asyncio
import sqlite3

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


async def main():
    async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
        await saver.adelete_thread("a")


try:
    asyncio.run(main())
except sqlite3.OperationalError as error:
    print(f"adelete_thread on a new database raises: {error}")
else:
    raise SystemExit("not reproduced")
