"""What the subject's threads are doing. Linux says exactly; elsewhere, assume they are busy."""

import os
import platform
import sys
import threading
import time

from conformance.core.tracebacks import package_of

_TASKS = "/proc/self/task"
_FUTEX = {"x86_64": b"202", "aarch64": b"98"}.get(platform.machine())
_POOL_LOOPS = {("anyio", "run"), ("trio", "_work")}


class Threads:
    def __init__(self, own: set[int]) -> None:
        self._own = own
        self._restless: set[int] = set()
        self._observable = _FUTEX is not None and os.path.isdir(_TASKS)

    def claim_current(self) -> None:
        """This thread is the kit's, so it does not count as work of the subject's."""
        self._own.add(threading.get_native_id())

    def foreign(self) -> set[int]:
        if self._observable:
            return set(map(int, os.listdir(_TASKS))) - self._own
        return {thread.native_id or 0 for thread in threading.enumerate()} - self._own

    def parked(self) -> bool:
        """Whether none will do anything until it is given work."""
        for thread in self.foreign():
            wait = self._wait_of(thread)
            if wait is None or (wait == "timed" and not _is_idle_worker(thread)):
                return False
        return True

    def is_polling(self, thread: int) -> bool:
        """Whether an event loop's thread is really asleep. On a busy machine one that has been
        woken may wait long for a core, or for the GIL."""
        if not self._observable:
            return True
        try:
            with open(f"{_TASKS}/{thread}/syscall", "rb", buffering=0) as file:
                return file.read().split()[0] not in (b"running", _FUTEX)
        except OSError:
            return False

    def busy(self) -> set[int]:
        """Those at work now, leaving out any that `give_up_on` found never to rest."""
        return {each for each in self.foreign() - self._restless if self._wait_of(each) is None}

    def give_up_on(self, restless: set[int]) -> None:
        if self._observable:
            self._restless |= restless

    @property
    def settling_time(self) -> float:
        return 0.5 if self._observable else 0.01

    def _wait_of(self, thread: int) -> str | None:
        if not self._observable:
            return None
        time.sleep(0)  # a thread that waits only for the GIL must not look parked
        try:
            with open(f"{_TASKS}/{thread}/syscall", "rb", buffering=0) as file:
                call = file.read().split()
        except OSError:
            return None
        if call[:1] != [_FUTEX]:
            return None
        return "untimed" if call[4] == b"0x0" else "timed"


def _is_idle_worker(native_id: int) -> bool:
    """anyio's and trio's idle workers wait with a timeout, but only in order to retire."""
    idents = [t.ident for t in threading.enumerate() if t.native_id == native_id]
    frame = sys._current_frames().get(idents[0] or 0) if idents else None
    while frame is not None and package_of(frame) in ("threading", "queue"):
        frame = frame.f_back
    return frame is not None and (package_of(frame), frame.f_code.co_name) in _POOL_LOOPS
