"""`loop-stays-free`: watch the event loop's thread for calls that block. Nothing is timed."""

import io
import socket
import sys
import traceback
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any

from conformance.core.history import Checker, Entry
from conformance.core.scenario import Step
from conformance.core.tracebacks import format_frames, package_of
from conformance.core.violations import Breaches, breach
from conformance.running.client import Client
from conformance.sandbox.guest import Guest, opened

_FUNCTIONS = {
    "time": {"sleep"},
    "io": {"open"},
    "_io": {"open"},
    "select": {"select"},
    "_socket": {"getaddrinfo", "gethostbyname"},
    "posix": {"open", "read", "write", "pread", "pwrite", "fsync", "fdatasync", "system"}
    | {"replace", "rename", "ftruncate", "waitpid"},
}
_WAITS = {"Condition.wait", "Thread.join", "Popen.wait", "Connection.wait"}  # written in Python
_WAITERS = {"threading", "subprocess", "psycopg"}
_DATABASE_CALLS = {"execute", "executemany", "executescript", "commit"}
_SOCKET_CALLS = {"connect", "recv", "recv_into", "send", "sendall"}
_FILE_CALLS = {"read", "readline", "readlines", "write", "writelines", "flush"}
_FILES = (io.FileIO, io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.TextIOWrapper)
_HANDOVERS = {"Thread.start", "ThreadPoolExecutor.submit"}  # these wait, but only for a moment
_LOOPS = {"asyncio", "anyio", "trio", "conformance"}
_EXCUSED = {"logging", "importlib", "_frozen_importlib", "warnings", "traceback"}


@dataclass(frozen=True)
class LoopWatched(Entry):
    blocked_by: tuple[str, str] | None  # the first call that blocked, and its stack

    def check(self, checker: Checker) -> Breaches:
        if self.blocked_by:
            message = "a blocking call was made on the event loop's thread"
            call, stack = self.blocked_by
            found = breach("loop-stays-free", message, call, "an await, or a worker thread")
            yield replace(found, traceback=stack, is_final=True)
        checker.exercised("loop-stays-free")


def watch(client: Client, step: Step) -> None:
    """It must be a scenario's only step: a rehearsal first gets one-off loading out of the way."""
    type(client)(client.setup, client.sandbox).play(step.inner)
    client.sandbox.run(_start, client.setup.keeps_files)
    try:
        for inner in step.inner:
            client.perform(inner)
            client.record(LoopWatched(client.sandbox.run(_first_seen)))
    finally:
        if client.sandbox.running:
            client.sandbox.run(_stop)


class _Observer:
    def __init__(self, databases_block: bool) -> None:
        self.seen: tuple[str, str] | None = None
        self._databases = {"psycopg2"} | ({"sqlite3"} if databases_block else set())

    def __call__(self, frame: FrameType, event: str, function: Any) -> None:
        if self.seen:
            return
        if event == "c_call" and self._blocks(function):
            name = function.__qualname__
        elif (
            event == "call" and frame.f_code.co_qualname in _WAITS and package_of(frame) in _WAITERS
        ):
            name = frame.f_code.co_qualname
        else:
            return
        stack = list(traceback.walk_stack(frame))
        if _is_the_subjects([each for each, _ in stack]):
            self.seen = f"{name}()", format_frames(reversed(stack))

    def _blocks(self, function: Any) -> bool:
        name, owner = function.__name__, getattr(function, "__self__", None)
        if name in _FUNCTIONS.get(function.__module__, ()):
            return True
        if name in _FILE_CALLS and isinstance(owner, _FILES):
            in_memory = isinstance(getattr(owner, "buffer", None), io.BytesIO)
            return not in_memory and owner not in (
                sys.stdout,
                sys.stderr,
                sys.__stdout__,
                sys.__stderr__,
            )
        if name in _SOCKET_CALLS and isinstance(owner, socket.socket):
            return owner.gettimeout() != 0
        modules = (cls.__module__.partition(".")[0] for cls in type(owner).__mro__)
        return name in _DATABASE_CALLS and not self._databases.isdisjoint(modules)


def _is_the_subjects(stack: list[FrameType]) -> bool:
    opening = opened.__wrapped__.__code__  # type: ignore[attr-defined]
    for frame in stack:
        if (
            package_of(frame) in _EXCUSED
            or frame.f_code is opening
            or frame.f_code.co_qualname in _HANDOVERS
        ):
            return False
    packages = map(package_of, stack)
    caller = next((p for p in packages if p in _LOOPS or p not in sys.stdlib_module_names), None)
    return caller is not None and caller not in _LOOPS


async def _start(guest: Guest, databases_block: bool) -> None:
    guest.state[_Observer] = _Observer(databases_block)
    sys.setprofile(guest.state[_Observer])


async def _first_seen(guest: Guest) -> tuple[str, str] | None:
    await guest.clock.settle()
    observer: _Observer = guest.state[_Observer]
    return observer.seen


async def _stop(guest: Guest) -> None:
    sys.setprofile(None)
