"""Work that must not be left half done, under either kind of cancel.

A cancel scope respects a shield, but asyncio's `Task.cancel()` goes straight through one. So on
asyncio the work runs apart from the caller, who waits on a future that cannot be cancelled.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import copy_context

import anyio
import anyio.lowlevel
import anyio.to_thread


async def uninterrupted[*Args, T](work: Callable[[*Args], Awaitable[T]], *args: *Args) -> T:
    """Await `work` to its end. A cancel that arrives meanwhile takes effect afterwards."""
    with anyio.CancelScope(shield=True):
        if _on_asyncio():
            result = await _outlast(asyncio.ensure_future(work(*args)))
        else:
            result = await work(*args)
    return result


async def in_thread[*Args, T](work: Callable[[*Args], T], *args: *Args) -> T:
    """Run blocking `work` off the event loop. It never outlives the call, so never lands late."""
    await anyio.lowlevel.checkpoint_if_cancelled()
    return await tidy_in_thread(work, *args)


async def tidy_in_thread[*Args, T](work: Callable[[*Args], T], *args: *Args) -> T:
    """The same, for work that must be done even if the caller is already cancelled."""
    with anyio.CancelScope(shield=True):
        if _on_asyncio():  # asyncio's own pool needs no task, so a call costs less
            loop = asyncio.get_running_loop()
            result = await _outlast(loop.run_in_executor(None, copy_context().run, work, *args))
        else:
            result = await anyio.to_thread.run_sync(work, *args)
    return result


def _on_asyncio() -> bool:
    return anyio.get_cancelled_exc_class() is asyncio.CancelledError


class _Uncancellable(asyncio.Future[None]):
    """A task that cannot cancel what it waits for raises the cancel itself, once it wakes."""

    def cancel(self, msg: object = None) -> bool:
        return False


async def _outlast[T](work: asyncio.Future[T]) -> T:
    ended = _Uncancellable()
    work.add_done_callback(lambda _: ended.set_result(None))
    try:
        await ended
    except asyncio.CancelledError as cancel:
        raise cancel from None if work.cancelled() else work.exception()
    return work.result()
