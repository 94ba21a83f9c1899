"""The command that makes one call of a recipe, in the subject's process."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anyio

from conformance.core.tracebacks import Raised
from conformance.episodes.history import Ending
from conformance.injection import lines
from conformance.injection.cancel import is_cancel
from conformance.recipes.endpoint.server import Endpoint
from conformance.recipes.history import OPTIONAL_METHODS, SEAMS, Order
from conformance.recipes.programs.command import Command
from conformance.recipes.programs.running import run_program
from conformance.recipes.recorder import Recorder
from conformance.recipes.services import Services
from conformance.recipes.shared_state import SharedState
from conformance.recipes.world import World
from conformance.recipes.writes import WriteWatch
from conformance.sandbox.guest import Guest, Handle, call_either, opened

HANDLE = "recipe"

_FAILURES = "event_delivery_failures"
_QUIET_SECONDS = 0.02


@dataclass(frozen=True)
class Conversation:
    """What the processes of one conversation share."""

    path: Path
    state: SharedState
    port: int


@dataclass(frozen=True)
class Methods:
    """The optional methods that the recipe has."""

    names: frozenset[str]


async def carry_out(guest: Guest, conversation: Conversation, order: Order) -> None:
    """Reports the recipe's `Methods`, each `Fact`, and the `Ending`."""
    handle = guest.handles[HANDLE] = Handle(guest, opened(guest.subject.factory, conversation.path))
    if error := await handle.ready():
        guest.report(Ending(error))
        return
    methods = _methods_of(handle.subject)
    guest.report(Methods(methods))
    order = order if "decide" in methods else replace(order, gated=())
    caller = _Caller(guest, conversation, order)
    await guest.spawn(lambda: caller.call(handle.subject)).result()
    await _watch_until_quiet(guest, caller.recorder)
    caller.endpoint.stop()
    lines.watch(None)  # no kill may come as the recipe is closed


def _methods_of(recipe: object) -> frozenset[str]:
    if isinstance(recipe, Command):
        return frozenset(recipe.actions)
    return frozenset(name for name in OPTIONAL_METHODS if callable(getattr(recipe, name, None)))


class _Caller:
    """A task of its own, so that it can be cancelled."""

    def __init__(self, guest: Guest, conversation: Conversation, order: Order) -> None:
        soon = _scheduler(guest.backend)
        self.recorder = Recorder(guest, order, cancel=lambda: soon(self._cancel))
        self._services = Services(order, self.recorder, conversation.state)
        self.endpoint = Endpoint(self._services, conversation.port, guest.threads.claim_current)
        self._guest = guest
        self._path = conversation.path
        self._order = order
        self._task: asyncio.Task[Any] | None = None

    async def call(self, recipe: Any) -> None:
        if self._order.cancels_the_task(self._guest.backend):
            self._task = asyncio.current_task()
        call = self._begin(recipe)
        self._guest.in_flight[call] = None
        with anyio.CancelScope() as self._scope:
            try:
                ending = Ending(delivery_failures=getattr(await call, _FAILURES, None))
            except BaseException as error:
                cancelled = self.recorder.count("cancel") and is_cancel(error)
                ending = Ending(cancelled=True) if cancelled else Ending(Raised.of(error))
            self._guest.report(ending)
            self.recorder.note_instant("return")
        del self._guest.in_flight[call]

    def _begin(self, recipe: Any) -> Coroutine[Any, Any, Any]:
        order = self._order
        if isinstance(recipe, Command):
            arguments = recipe.argv, self._path, self._services, self.endpoint.start()
            return anyio.to_thread.run_sync(run_program, *arguments)
        if order.has_fault_in("write"):
            WriteWatch(self._path, self.recorder).look_between_lines()
        decided = (order.decision.call.text, order.decision.approved) if order.decision else ()
        world = World(self._services, self.endpoint)
        return call_either(getattr(recipe, order.op), world, *decided)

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
