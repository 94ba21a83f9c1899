"""Noting which way each branch goes in a few source files."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import CodeType

_TOOL = 3  # in `sys.monitoring`; `storage_calls` has it only while a subject is being called
_EVENTS = sys.monitoring.events.BRANCH_LEFT, sys.monitoring.events.BRANCH_RIGHT

type Branch = tuple[str, int, int, int]  # a function, its line, and the jump within it


@contextmanager
def noted(files: Collection[str]) -> Iterator[set[Branch]]:
    """A set that fills with the branches taken, and which the caller may clear."""
    taken: set[Branch] = set()

    def note(code: CodeType, source: int, target: int) -> object:
        if code.co_filename not in files:
            return sys.monitoring.DISABLE
        taken.add((code.co_qualname, code.co_firstlineno, source, target))
        return None

    sys.monitoring.free_tool_id(_TOOL)  # a call that hung may have left it taken
    sys.monitoring.use_tool_id(_TOOL, "seam-conformance")
    for event in _EVENTS:
        sys.monitoring.register_callback(_TOOL, event, note)
    sys.monitoring.set_events(_TOOL, sum(_EVENTS))
    try:
        yield taken
    finally:
        sys.monitoring.free_tool_id(_TOOL)
