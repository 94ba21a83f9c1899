"""Noticing each change that an agent makes to its files, so that a kill can come after any."""

import ctypes
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FrameType

from conformance.injection import lines
from conformance.recipes.recorder import Recorder

_MAY_WRITE = re.compile(
    r"write\w*|open|dump|print|flush|truncate|f?sync|replace|rename|move|copy\w+|unlink|remove|touch"
    r"|commit|execute\w*"
)
_ANY = 0x3C6  # inotify's MODIFY, ATTRIB, MOVED_FROM, MOVED_TO, CREATE and DELETE


class WriteWatch:
    def __init__(self, path: Path, recorder: Recorder) -> None:
        self._path = path
        self._recorder = recorder
        self._changes = _Changes()
        self._files = self._list()

    def look(self) -> None:
        """Note a "write" if the files have changed since the last look."""
        with self._recorder.lock:
            if not self._changes.any_since_last_asked():
                return
            before, self._files = self._files, (now := self._list())
            if now != before:
                changed = [name for name in now if now[name] != before.get(name)]
                sizes = [f"{name} has {now[name][0]} bytes" for name in changed]
                detail = sizes[0] if sizes else f"{min(before.keys() - now.keys())} is removed"
                self._recorder.note_instant("write", detail=detail)

    def look_between_lines(self) -> None:
        """A look at every line of a framework would take seconds. So it is made only in functions
        that name some way of writing, and a change made elsewhere is noticed a little later."""

        def on_line(frame: FrameType) -> object:
            if not _may_write(frame.f_code.co_names):
                return sys.monitoring.DISABLE
            self.look()
            return None

        lines.watch(on_line)

    def _list(self) -> dict[str, tuple[int, int, int]]:
        """Nothing is opened: closing a file would drop this process's locks on it."""
        files = {}
        self._changes.watch(root := str(self._path))
        for folder, subfolders, names in os.walk(root):
            for name in subfolders:  # before each is listed, or a change could fall in between
                self._changes.watch(os.path.join(folder, name))
            for file in (os.path.join(folder, name) for name in sorted(names)):
                with suppress(OSError):  # another thread has just removed it
                    status = os.stat(file)
                    files[file[len(root) + 1 :]] = status.st_size, status.st_mtime_ns, status.st_ino
        return files


class _Changes:
    """Linux's inotify, which is far cheaper than listing the files. Without it, any may have
    changed at any time."""

    def __init__(self) -> None:
        self._libc = ctypes.PyDLL(None)  # keeps the GIL, or threads would change at every look
        self._events = ctypes.create_string_buffer(2**16)
        flags = os.O_NONBLOCK | os.O_CLOEXEC
        self._queue = self._libc.inotify_init1(flags) if sys.platform == "linux" else -1

    def watch(self, folder: str) -> None:
        if (
            self._queue < 0
            or self._libc.inotify_add_watch(self._queue, os.fsencode(folder), _ANY) < 0
        ):
            self._queue = -1

    def any_since_last_asked(self) -> bool:
        return self._queue < 0 or self._libc.read(self._queue, self._events, len(self._events)) > 0


@cache
def _may_write(names: tuple[str, ...]) -> bool:
    return any(map(_MAY_WRITE.fullmatch, names))
