"""Looking before writing. A factory that ignores `path` may open somebody's real data."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from stat import S_ISSOCK
from typing import Any

from conformance.core.tracebacks import Raised, package_of
from conformance.sandbox.guest import Guest, Handle, close_handle, opened
from conformance.stores import commands
from conformance.stores.plans import plan_step, reads, variations
from conformance.stores.spec import Call, Serials, Spec

_FIX = (
    "keep its data under `path`, or in a table or schema named after `path.name`, "
    "and not in a class attribute. The kit has written nothing to it"
)
_FILE_EVENTS = ("open", "os.mkdir", "os.listdir", "os.scandir")
_NOT_STORAGE = {"importlib", "logging", "conformance", "linecache", "zoneinfo", "threading"}


@dataclass
class _Watch:
    """What a subject touched as it was opened and read."""

    used_path: bool = False
    files: list[str] = field(default_factory=list)
    databases: list[str] = field(default_factory=list)


_watches: list[_Watch] = []


async def why_unsafe(guest: Guest, spec: Spec[Any], path: Path) -> str | None:
    """Open the subject on a new `path` and only read. Returns what the user must fix, if any."""
    sockets = _count_sockets()
    with _watching(path) as (watch, watched_path):
        handle = Handle(guest, spec.connect(partial(opened, guest.subject.factory, watched_path)))
        guest.handles["look"] = handle
        found = not await handle.ready() and await _finds_data(guest, spec)
        connected = _count_sockets() > sockets
        await close_handle(guest, "look")
        used_path = watch.used_path
    if found:
        return f"the subject is not empty on a new `path`: {_FIX}"
    outside = [name for name in watch.databases if not Path(name).is_relative_to(path)]
    elsewhere = [name for name in outside if os.path.isfile(name) and not any(path.iterdir())]
    if not used_path and guest.subject.durability != "none":
        elsewhere += [*watch.files, *["a server"] * connected]
    return f"the factory ignores `path`, and opens {elsewhere[0]}: {_FIX}" if elsewhere else None


async def _finds_data(guest: Guest, spec: Spec[Any]) -> bool:
    """Errors, and other wrong answers, are the check's to report."""
    empty = spec.empty()
    steps = (each for op in reads(spec) for each in variations(op))
    planned = (plan_step(spec, empty, each, Serials()) for each in steps)
    calls: list[Call] = [*spec.looks(empty, "a"), *(p[0].call for p in planned if len(p) == 1)]
    for call in {repr(each): each for each in calls if not spec.op(each.op).writes}.values():
        if not spec.apply(empty, call)[1]:
            got = await guest.attempt(commands.call(guest, spec, "look", call))
            if got and not isinstance(got, Raised) and isinstance(got, list | dict):
                return True
    return False


@contextmanager
def _watching(path: Path) -> Iterator[tuple[_Watch, Path]]:
    watch = _Watch()

    class Watched(Path):
        def __getattribute__(self, name: str) -> Any:
            watch.used_path = True
            return super().__getattribute__(name)

        def with_segments(self, *segments: Any) -> Any:
            return Path(*segments)

    watched = Watched(path)
    watch.used_path = False
    _install_hook()
    _watches.append(watch)
    try:
        yield watch, watched
    finally:
        _watches.remove(watch)


@cache  # a hook cannot be removed, so a process gets only one
def _install_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, args: tuple[Any, ...]) -> None:
    if not _watches or event not in (*_FILE_EVENTS, "sqlite3.connect"):
        return
    if not isinstance(args[0], str | os.PathLike):
        return
    name = os.path.abspath(os.fspath(args[0]).removeprefix("file:").partition("?")[0])
    if event == "sqlite3.connect":
        _watches[-1].databases.append(name)
    elif _is_the_subjects() and not name.startswith((sys.prefix, sys.base_prefix, "/proc", "/dev")):
        _watches[-1].files.append(name)


def _is_the_subjects() -> bool:
    """Whether no import or logging is under way, between the event and the kit's own call."""
    frame = sys._getframe(2)
    while frame.f_back and package_of(frame) not in _NOT_STORAGE:
        frame = frame.f_back
    return package_of(frame) in ("conformance", "threading")


def _count_sockets() -> int:
    count = 0
    for name in os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else ():
        with suppress(OSError):
            count += S_ISSOCK(os.fstat(int(name)).st_mode)
    return count
