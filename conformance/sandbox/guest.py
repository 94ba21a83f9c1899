"""The subject's side of a sandbox: its event loop, tasks and open handles.

A command is an `async def command(guest, ...)`. Clients send them by name, with plain arguments.
"""

import asyncio
import inspect
import os
import signal
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from dataclasses import dataclass
from itertools import takewhile
from multiprocessing.connection import Connection
from pathlib import Path
from types import FrameType
from typing import Any

import anyio
lazy import trio

from conformance.core.subject import Factory, Subject
from conformance.core.tracebacks import Raised, awaiting_frames, format_frames, package_of
from conformance.sandbox import debugger
from conformance.sandbox.clock import Clock, run_loop
from conformance.sandbox.threads import Threads


@dataclass(frozen=True)
class Status:
    """The answer to a sandbox that wonders why a command takes so long."""

    dormant_since: int | None  # set if nothing at all can wake the loop
    where: str
    importing: bool = False
    debugged: bool = False


@dataclass(frozen=True)
class Done:
    value: Any = None
    kit_error: str | None = None
    jumped: bool = False
    debugged: bool = False
    vacant: bool = False  # nothing is open, or kept for later commands


class Guest:
    def __init__(self, subject: Subject, backend: str, pipe: Connection, own: set[int]) -> None:
        self.subject = subject
        self.backend = backend
        self.threads = Threads(own)
        self.clock = Clock(self.threads)
        self.handles: dict[str, Handle] = {}
        self.state: dict[type, Any] = {}  # what commands keep for the rest of a scenario
        self.in_flight: dict[Any, None] = {}  # the subject's coroutines, to show where one hangs
        self._own = own
        self._pipe = pipe
        self._news: list[Any] = []
        self._sending = threading.RLock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop_thread = self._loop_task = 0  # as Python and the kernel know it

    def serve(self) -> None:
        """Run commands until the pipe closes. Nothing else runs between two of them."""
        self._own.add(threading.get_native_id())
        self._loop_thread, self._loop_task = threading.get_ident(), threading.get_native_id()
        self.threads.give_up_on(self.threads.busy())  # the host's, if this is not a child process
        with suppress(BaseException), self._pipe:
            run_loop(self.backend, self.clock, self._serve)

    async def _serve(self) -> None:
        while True:
            try:
                command, args, self.clock.eager, server = self._pipe.recv()
            except EOFError, OSError:
                return
            try:
                if server and server != self.subject.server:
                    self.subject = self.subject.connected_to(server)
                self.clock.jumped = False
                value = await command(self, *args)
                vacant = not (self.handles or self.state)
                self.flush(
                    Done(
                        value,
                        jumped=self.clock.jumped,
                        vacant=vacant,
                        debugged=debugger.is_attached,
                    )
                )
            except Exception:
                self.flush(Done(kit_error=traceback.format_exc()))

    def take_over_process(self, pokes: Connection) -> None:
        """Serve until the sandbox lets go, then end this process and all that it started."""
        self._own.add(threading.get_native_id())
        # Or a child of the subject's would hold the pipe open, and hide this process's death.
        os.register_at_fork(after_in_child=self._pipe.close)
        threading.Thread(target=self.serve, daemon=True).start()
        self.answer_pokes(pokes)
        os.killpg(0, signal.SIGKILL)

    def report(self, news: Any) -> None:
        """Tell the client something that it must learn even if the command never ends."""
        self._news.append(news)

    def flush(self, ending: Done | Status | None = None) -> None:
        with self._sending:
            news = self._news[:]
            del self._news[: len(news)]
            self._pipe.send((news, ending))

    def answer_pokes(self, pokes: Connection) -> None:
        """Runs beside the loop's thread, so it can answer while that spins or blocks."""
        self._own.add(threading.get_native_id())
        try:
            while True:
                pokes.recv_bytes()
                stirrings = self.clock.stirrings
                dormant = self.clock.dormant and self.threads.parked()
                dormant = dormant and self.threads.is_polling(self._loop_task)
                self.flush(
                    Status(
                        stirrings if dormant else None,
                        self._where(),
                        _is_importing(),
                        debugger.is_attached,
                    )
                )
        except EOFError, OSError:
            return

    def spawn[T](self, work: Callable[[], Coroutine[Any, Any, T]]) -> Job[T]:
        """Start a task that belongs to no task group, so that it can be abandoned."""
        job: Job[T] = Job()
        if self.backend == "asyncio":
            task = asyncio.create_task(job.run(work))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        else:
            trio.lowlevel.spawn_system_task(job.run, work)
        return job

    async def attempt[T](self, call: Coroutine[Any, Any, T]) -> T | Raised:
        """The call's answer, or whatever it raised."""
        self.in_flight[call] = None
        try:
            return await call
        except BaseException as error:
            return Raised.of(error)
        finally:
            del self.in_flight[call]

    def _where(self) -> str:
        stacks = [awaiting_frames(call) for call in list(self.in_flight)]
        for ident, frame in sys._current_frames().items():
            if ident == self._loop_thread:
                stacks.insert(0, reversed(list(traceback.walk_stack(frame))))
            elif ident != threading.main_thread().ident and not self.threads.parked():
                stacks.append(reversed(list(traceback.walk_stack(frame))))
        errors = [handle.error.traceback for handle in list(self.handles.values()) if handle.error]
        return "".join(dict.fromkeys([*map(format_frames, stacks), *errors]))


def _is_importing() -> bool:
    stacks = (traceback.walk_stack(top) for top in sys._current_frames().values())
    return any(_imports_late(list(stack)) for stack in stacks)


def _imports_late(stack: list[tuple[FrameType, int]]) -> bool:
    """An import that is under way outside the kit's frames began before the check did."""
    packages = takewhile(lambda name: name != "conformance", (package_of(f) for f, _ in stack))
    return "importlib" in packages


class Job[T]:
    def __init__(self) -> None:
        self.finished = anyio.Event()
        self._value: T
        self._error: BaseException | None = None

    async def run(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        try:
            self._value = await work()
        except BaseException as error:
            self._error = error
        self.finished.set()

    async def result(self) -> T:
        await self.finished.wait()
        if self._error is not None:
            raise RuntimeError("a task of the kit's failed") from self._error
        return self._value


class Handle:
    """An open subject. A task of its own holds it open, so handles can close in any order."""

    def __init__(self, guest: Guest, opening: AbstractAsyncContextManager[Any]) -> None:
        self.subject: Any = None
        self.error: Raised | None = None
        self._ready, self._release = anyio.Event(), anyio.Event()
        self._holder = guest.spawn(lambda: self._hold(guest, opening))

    async def ready(self) -> Raised | None:
        await self._ready.wait()
        return self.error

    async def close(self) -> Raised | None:
        self.abandon()
        await self._holder.result()
        return self.error

    def abandon(self) -> None:
        self._release.set()

    async def _hold(self, guest: Guest, opening: AbstractAsyncContextManager[Any]) -> None:
        async def hold() -> None:
            async with opening as self.subject:
                self._ready.set()
                await self._release.wait()

        self.error = await guest.attempt(hold())
        self._ready.set()


@asynccontextmanager
async def opened(factory: Factory, path: Path, **extra: Any) -> AsyncIterator[Any]:
    """The subject that a factory makes, in any of the forms that a factory may return it."""
    made = factory(path, **extra)
    if inspect.isawaitable(made) and not hasattr(made, "__aenter__"):
        made = await made
    if inspect.isasyncgen(made):
        made = asynccontextmanager(lambda generator: generator)(made)
    elif inspect.isgenerator(made):
        made = contextmanager(lambda generator: generator)(made)
    async with AsyncExitStack() as stack:
        entered = None
        if hasattr(made, "__aenter__"):
            entered = await stack.enter_async_context(made)
        elif hasattr(made, "__enter__"):
            entered = stack.enter_context(made)
        elif close := getattr(made, "aclose", None) or getattr(made, "close", None):
            stack.push_async_callback(call_either, close)
        # Entering an older `InMemorySaver` gives the `ExitStack` that it keeps.
        yield made if entered is None or isinstance(entered, ExitStack) else entered


async def call_either(function: Callable[..., Awaitable[Any] | Any], *args: Any) -> Any:
    """Call a function that may be sync or async."""
    result = function(*args)
    return await result if inspect.isawaitable(result) else result


async def close_handle(guest: Guest, name: str) -> Raised | None:
    if name not in guest.handles:
        return None
    error = await guest.handles[name].close()
    del guest.handles[name]
    return error


async def ping(guest: Guest) -> None:
    pass


async def end_scenario(guest: Guest, paths: list[Path]) -> Raised | None:
    """Close what is still open, and give each path to `cleanup`."""
    for name in reversed(list(guest.handles)):
        await close_handle(guest, name)
    guest.state.clear()
    for path in paths if guest.subject.cleanup else ():
        assert guest.subject.cleanup
        outcome = await guest.attempt(call_either(guest.subject.cleanup, path))
        if isinstance(outcome, Raised):
            return outcome
    return None
