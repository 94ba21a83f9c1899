"""Noticing each change that an agent makes to its files, so that a kill can come after any."""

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


class WriteWatch:
    def __init__(self, path: Path, recorder: Recorder) -> None:
        self._path = path
        self._recorder = recorder
        self._files = self._list()

    def look(self) -> None:
        """Note a "write" if the files have changed since the last look."""
        with self._recorder.lock:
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
        for folder, _, names in os.walk(root := str(self._path)):
            for file in (os.path.join(folder, name) for name in sorted(names)):
                with suppress(OSError):  # another thread has just removed it
                    status = os.stat(file)
                    files[file[len(root) + 1 :]] = status.st_size, status.st_mtime_ns, status.st_ino
        return files


@cache
def _may_write(names: tuple[str, ...]) -> bool:
    return any(map(_MAY_WRITE.fullmatch, names))
