"""Having Python report what code does, through `sys.monitoring`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Ids that no debugger, profiler or coverage meter has by custom.
LINES = 4
_BRIEF = 3  # for one block of code at a time


def start(tool: int, callback: Callable[..., object], *events: int) -> None:
    """It takes the place of whatever had the id, such as a watch that a hung call never ended."""
    sys.monitoring.free_tool_id(tool)
    sys.monitoring.use_tool_id(tool, "seam-conformance")
    for event in events:
        sys.monitoring.register_callback(tool, event, callback)
    sys.monitoring.set_events(tool, sum(events))


@contextmanager
def listening(callback: Callable[..., object], *events: int) -> Iterator[None]:
    start(_BRIEF, callback, *events)
    try:
        yield
    finally:
        sys.monitoring.free_tool_id(_BRIEF)
