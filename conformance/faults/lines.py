"""Acting between the lines of the subject's code, in any of its threads."""

import os
import random
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from conformance.engine.stage import Stage
from conformance.engine.threads import package_of
from conformance.engine.tracebacks import MACHINERY

_UNEVENTFUL = MACHINERY | {"logging", "typing", "abc", "enum", "re", "dataclasses", "weakref"}
_MOST_NAPS = 80
_MOST_LOCKSTEP_NAPS = 250
_NAPS_AT_A_LINE = 8


class _Watch:
    on_line: Callable[[FrameType], None] | None = None
    module: str | None = None
    # A coverage meter's tracers, which work on while nothing is watched.
    displaced: Any = None
    displaced_in_threads: Any = None


def make_watchable(stage: Stage) -> None:
    """Python 3.11 can trace only threads that start later, so this restarts the stage."""
    if stage.prelude is None:
        stage.stop()
        stage.prelude = _trace_new_threads


def _trace_new_threads() -> None:
    _Watch.displaced_in_threads = threading.gettrace()
    threading.settrace(_on_call)


def watch(on_line: Callable[[FrameType], None] | None, module: str | None = None) -> None:
    """Call it on the loop's thread, which is traced only meanwhile, as tracing slows it."""
    if _Watch.on_line is None:
        _Watch.displaced = sys.gettrace()
    sys.settrace(_on_call if on_line else _Watch.displaced)
    _Watch.on_line, _Watch.module = on_line, module
    for top in sys._current_frames().values() if on_line else ():
        for frame, _ in traceback.walk_stack(top):  # such as a worker thread's endless loop
            frame.f_trace = _on_call(frame, "call", None)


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


def _on_call(frame: FrameType, event: str, arg: Any) -> Any:
    if _Watch.on_line is None:
        return _Watch.displaced_in_threads and _Watch.displaced_in_threads(frame, event, arg)
    if _Watch.module:
        return _on_line if frame.f_globals.get("__name__") == _Watch.module else None
    return None if package_of(frame) in _UNEVENTFUL else _on_line


def _on_line(frame: FrameType, event: str, arg: Any) -> Any:
    if event in ("line", "return") and (act := _Watch.on_line):
        act(frame)
    return _on_line
