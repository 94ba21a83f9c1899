"""Having Linux stop a program in the very system call in which it prints or changes a file.

Otherwise it would run on while the kit reads what it did, and a kill would come too late to show
that a step was printed before it was stored. Elsewhere, kills do come that much later.
"""

import fcntl
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

_MOST_AT_OUTPUT = 1000  # a program that floods its output would be slowed until it seemed to hang


class Pauses:
    def __init__(self, group: int) -> None:
        self._group = group
        self._folders: dict[str, int] = {}
        self._output: int | None = None
        self._count = 0

    def at_output(self, pipe: int) -> None:
        if sys.platform == "linux":
            self._output = pipe
            self._stop_on_signal_from(pipe)
            fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)

    def at_writes(self, path: Path) -> None:
        """Call it again at each pause, for the folders that are new."""
        if sys.platform != "linux":
            return
        changes = fcntl.DN_MODIFY | fcntl.DN_CREATE | fcntl.DN_DELETE | fcntl.DN_MULTISHOT
        for folder in {folder for folder, _, _ in os.walk(path)} - self._folders.keys():
            with suppress(OSError):  # it is gone, or the kernel was built without dnotify
                descriptor = self._folders[folder] = os.open(folder, os.O_RDONLY)
                self._stop_on_signal_from(descriptor)
                fcntl.fcntl(descriptor, fcntl.F_NOTIFY, changes)

    @property
    def is_paused(self) -> bool:
        with suppress(OSError):
            status = Path(f"/proc/{self._group}/stat").read_text()
            return status.rpartition(")")[2].split()[0] == "T"
        return False

    def go_on(self) -> None:
        self._count += 1
        if self._count == _MOST_AT_OUTPUT and self._output is not None:
            fcntl.fcntl(self._output, fcntl.F_SETFL, os.O_NONBLOCK)
        with suppress(ProcessLookupError):
            os.killpg(self._group, signal.SIGCONT)

    def _stop_on_signal_from(self, descriptor: int) -> None:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGSTOP)
        fcntl.fcntl(descriptor, fcntl.F_SETOWN, -self._group)
