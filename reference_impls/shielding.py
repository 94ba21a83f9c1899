"""Work that must not be left half done, under either kind of cancel.

A cancel scope respects a shield, but asyncio's `Task.cancel()` goes straight through one. So on
asyncio the work gets a task of its own, and the cancel is held back until that task ends.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple

import anyio
import anyio.lowlevel
import anyio.to_thread

T = TypeVar("T")
Args = TypeVarTuple("Args")


async def uninterrupted(work: Callable[[*Args], Awaitable[T]], *args: *Args) -> T:
    """Await `work` to its end. A cancel that arrives meanwhile takes effect afterwards."""
    with anyio.CancelScope(shield=True):
        if anyio.get_cancelled_exc_class() is not asyncio.CancelledError:
            return await work(*args)
        task = asyncio.ensure_future(work(*args))
        cancel = None
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancel = error
    if cancel is None:
        return task.result()
    raise cancel from None if task.cancelled() else task.exception()


async def in_thread(work: Callable[[*Args], T], *args: *Args) -> T:
    """Run blocking `work` off the event loop. It never outlives the call, so never lands late."""
    await anyio.lowlevel.checkpoint_if_cancelled()
    return await uninterrupted(lambda: anyio.to_thread.run_sync(work, *args))
