"""Acting between the lines of the subject's code, in any of its threads."""

import os
import random
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType

from conformance.core.tracebacks import MACHINERY, package_of
from conformance.injection import monitoring

_UNEVENTFUL = MACHINERY | {"logging", "typing", "abc", "enum", "re", "dataclasses", "weakref"}
_MOST_NAPS = 80
_MOST_LOCKSTEP_NAPS = 250
_NAPS_AT_A_LINE = 8
_PAUSE = 0.015  # seconds
_LINE, _RETURN = sys.monitoring.events.LINE, sys.monitoring.events.PY_RETURN
_YIELD = sys.monitoring.events.PY_YIELD


def watch(on_line: Callable[[FrameType], object] | None, module: str | None = None) -> None:
    """Call `on_line` before each line of the subject's, or of one module, and as each function
    returns or suspends. `None` ends the watch. `on_line` may return `sys.monitoring.DISABLE`.

    The main thread is left alone. It is the kit's or the user's: the subject runs on another.
    """
    if sys.monitoring.get_tool(monitoring.LINES):
        sys.monitoring.free_tool_id(monitoring.LINES)
    if on_line is None:
        return
    main_thread = threading.main_thread().ident

    def on_event(*_: object) -> object:
        frame = sys._getframe(1)
        if package_of(frame) in _UNEVENTFUL:
            return sys.monitoring.DISABLE  # for this line, which then runs at full speed
        wanted = module is None or frame.f_globals.get("__name__") == module
        if wanted and threading.get_ident() != main_thread:
            return on_line(frame)
        return None

    monitoring.start(monitoring.LINES, on_event, _LINE, _RETURN, _YIELD)


def halt_other_threads() -> None:
    own = threading.get_ident()
    watch(lambda frame: None if threading.get_ident() == own else time.sleep(60))


def jitter(seed: int, *, loop_too: bool) -> None:
    """Nap at random lines, which widens a race between threads a hundredfold."""
    rng = random.Random(seed)
    odds, naps = (0.5, 0.15, 0.03)[seed % 3], 0
    spared = None if loop_too else threading.get_ident()

    def nap(frame: FrameType) -> None:
        nonlocal naps
        if naps < _MOST_NAPS and threading.get_ident() != spared and rng.random() < odds:
            naps += 1
            time.sleep(rng.random() * 0.0002)

    watch(nap)


def pause(at: int) -> None:
    """Hold the first worker thread at its `at`th line, and only then let the others begin.

    This puts a whole call between two transactions of another. In lockstep it would still be
    waiting for the first one's lock.
    """
    loop, paused = threading.get_ident(), threading.Event()
    lines_run: dict[int, int] = {}

    def count(frame: FrameType) -> None:
        thread = threading.get_ident()
        if thread == loop or package_of(frame) in sys.stdlib_module_names:
            return
        lines_run[thread] = lines_run.get(thread, 0) + 1
        if thread != next(iter(lines_run.copy())):
            paused.wait(_PAUSE * (lines_run[thread] == 1))
        elif lines_run[thread] == at:
            paused.set()
            time.sleep(_PAUSE)

    watch(count)


def lockstep(board: Path) -> None:
    """Hold a worker thread at each line until a rival reaches it, so both check before either acts.

    They sign files in `board`, so the rival may be in another process. One that is kept out by a
    lock never comes, so the wait is short.
    """
    loop, signed, naps = threading.get_ident(), set(), 0

    def wait_for_rival(frame: FrameType) -> None:
        nonlocal naps
        thread, line = threading.get_ident(), f"{frame.f_code.co_qualname}-{frame.f_lineno}"
        spent = naps >= _MOST_LOCKSTEP_NAPS or (thread, line) in signed
        if spent or thread == loop or package_of(frame) in sys.stdlib_module_names:
            return
        signed.add((thread, line))
        with suppress(OSError), open(board / line, "ab", buffering=0) as sheet:
            sheet.write(b".")
            for _ in range(_NAPS_AT_A_LINE):
                if sheet.seek(0, os.SEEK_END) > 1:
                    break
                naps += 1
                time.sleep(0.0001)

    watch(wait_for_rival)
