"""`replay --pdb`: stopping in the debugger at the first line of a chosen call."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from conformance.injection import lines
from conformance.sandbox import debugger

_awaited: list[str] = []  # the call as text, once for each time that it is still to be made


@contextmanager
def stopping_at(call: object, times: int) -> Iterator[None]:
    """In each sandbox that is forked meanwhile, stop when this call is made for that time."""
    _awaited[:] = [repr(call)] * times
    try:
        yield
    finally:
        _awaited.clear()


def stop_if_due(call: object) -> None:
    if _awaited and _awaited[-1] == repr(call) and _awaited.pop() and not _awaited:
        lines.watch(_stop)


def _stop(frame: FrameType) -> None:
    if frame.f_globals.get("__name__", "").partition(".")[0] not in sys.stdlib_module_names:
        lines.watch(None)
        debugger.attach(frame)
