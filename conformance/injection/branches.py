"""Noting which way each branch goes in a few source files."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import CodeType

from conformance.injection import monitoring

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

    with monitoring.listening(note, *_EVENTS):
        yield taken
