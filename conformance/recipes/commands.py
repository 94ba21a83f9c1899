"""The command that makes one call of a recipe, in the subject's process."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio

from conformance.core.tracebacks import Raised
from conformance.injection.cancel import is_cancel
from conformance.recipes.history import SEAMS, Ending, Order
from conformance.recipes.recorder import Recorder
from conformance.recipes.world import World
from conformance.sandbox.guest import Guest, Handle, call_either, opened

HANDLE = "recipe"

_FAILURES = "event_delivery_failures"
_QUIET_SECONDS = 0.02


async def carry_out(guest: Guest, path: Path, order: Order) -> Ending:
    handle = guest.handles[HANDLE] = Handle(guest, opened(guest.subject.factory, path))
    if error := await handle.ready():
        return Ending(error)
    caller = _Caller(guest, order)
    ending = await guest.spawn(lambda: caller.call(handle.subject)).result()
    await _watch_until_quiet(guest, caller.recorder)
    return ending


class _Caller:
    """A task of its own, so that it can be cancelled."""

    def __init__(self, guest: Guest, order: Order) -> None:
        soon = _scheduler(guest.backend)
        self.recorder = Recorder(guest, order, cancel=lambda: soon(self._cancel))
        self._guest = guest
        self._order = order
        self._task: asyncio.Task[Any] | None = None

    async def call(self, recipe: Any) -> Ending:
        order = self._order
        if order.cancels_the_task(self._guest.backend):
            self._task = asyncio.current_task()
        call = call_either(getattr(recipe, order.op), World(order, self.recorder))
        self._guest.in_flight[call] = None
        with anyio.CancelScope() as self._scope:
            try:
                ending = Ending(delivery_failures=getattr(await call, _FAILURES, None))
            except BaseException as error:
                cancelled = self.recorder.count("cancel") and is_cancel(error)
                ending = Ending(cancelled=True) if cancelled else Ending(Raised.of(error))
            self.recorder.note("return")
        del self._guest.in_flight[call]
        return ending

    def _cancel(self) -> None:
        if not self.recorder.count("return"):
            self.recorder.note("cancel")
            (self._task or self._scope).cancel()


def _scheduler(backend: str) -> Callable[[Callable[[], None]], object]:
    """What runs a function on this loop, from any thread."""
    if backend == "asyncio":
        return asyncio.get_running_loop().call_soon_threadsafe
    import trio

    return trio.lowlevel.current_trio_token().run_sync_soon


async def _watch_until_quiet(guest: Guest, recorder: Recorder) -> None:
    """A runtime may go on working, or delivering, after its caller has left."""
    seen = None
    while recorder.calls_under_way or seen != recorder.count(*SEAMS):
        seen = None if recorder.calls_under_way else recorder.count(*SEAMS)
        if recorder.count("cancel"):  # a write in a worker thread may come before the next step
            await guest.clock.settle()
        await anyio.sleep(_QUIET_SECONDS)
