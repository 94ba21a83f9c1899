"""AsyncSqliteStore takes a NaN, and gives back None."""

import asyncio

from langgraph.store.sqlite.aio import AsyncSqliteStore


async def main():
    async with AsyncSqliteStore.from_conn_string(":memory:") as store:
        await store.setup()
        await store.aput(("user",), "a", {"score": float("nan")})
        stored = (await store.aget(("user",), "a")).value
    assert stored == {"score": None}
    print("NaN came back as", stored)


asyncio.run(main())
