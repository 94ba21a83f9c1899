"""Child processes that cannot outlive their parent."""

import ctypes
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None


def prctl(option: int, value: int) -> None:
    if _libc is not None:
        _libc.prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def fork(main: Callable[[], None], *, on_parent_death: signal.Signals) -> int:
    """Run `main` in a child that leads its own process group, out of reach of Ctrl-C."""
    pid = _fork_undisturbed()
    if pid:
        with suppress(OSError):
            os.setpgid(pid, pid)
        return pid
    try:
        gc.freeze()  # inherited objects are the parent's to finalize
        os.setpgid(0, 0)
        prctl(_PR_SET_PDEATHSIG, on_parent_death)
        signal.set_wakeup_fd(-1)
        main()
    finally:
        os._exit(0)


def _fork_undisturbed() -> int:
    """A signal's handler that raised inside another library's fork hook would be ignored."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
        # The warning is about other threads, which `inspection.forking` deals with.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return os.fork()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def kill(pid: int) -> str:
    """End a child and all that it started. Returns how it ended, in words."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return f"exited with status {code}" if code >= 0 else f"died of {signal.Signals(-code).name}"


def waits_for_a_core(pid: int) -> dict[str, float]:
    """The seconds for which each thread has been ready to run, and not running. Linux only."""
    waits = {}
    for file in Path(f"/proc/{pid}/task").glob("*/schedstat"):
        with suppress(OSError, IndexError):  # the thread has just ended
            waits[file.parent.name] = int(file.read_text().split()[1]) / 1e9
    return waits
