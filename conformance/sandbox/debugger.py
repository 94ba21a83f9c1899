"""Letting a person debug the subject, though it runs in a child process that has no terminal."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
lazy import pdb

is_attached = False  # from then on no call is timed


def attach(frame: FrameType | None = None) -> None:
    """What `breakpoint()` does in a sandbox whose output is left on."""
    global is_attached
    is_attached = True
    _take_the_terminal()
    pdb.Pdb(nosigint=True).set_trace(frame or sys._getframe(1))


def ignore(frame: FrameType | None = None) -> None:
    """What it does in a search, where nobody could see the prompt."""


@contextmanager
def keeping_the_terminal() -> Iterator[None]:
    try:
        yield
    finally:
        _take_the_terminal()


def _take_the_terminal() -> None:
    """Only the foreground process group may read it. Asking from outside that raises a signal."""
    with suppress(OSError):  # there is no terminal
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        try:
            # A shell that has put this job in the background keeps its terminal.
            if is_attached or not _is_running(os.tcgetpgrp(0)):
                os.tcsetpgrp(0, os.getpgrp())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _is_running(group: int) -> bool:
    with suppress(ProcessLookupError):
        os.killpg(group, 0)
        return True
    return False
