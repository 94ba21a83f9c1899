"""Holding the locks that another writer of the same files would hold."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
lazy import fcntl
lazy import sqlite3

from conformance.injection.files import connected, files_under


@contextmanager
def held(path: Path) -> Iterator[None]:
    """Take the write lock of each SQLite database, and `flock` the folder and every other file.
    A lock that the subject holds is left to it. Nothing is written."""
    databases, others = files_under(path)
    with ExitStack() as stack:
        for database in databases:
            with suppress(sqlite3.Error):
                stack.enter_context(connected(database)).execute("BEGIN IMMEDIATE")
        for file in (path, *others):
            with suppress(OSError):
                descriptor = os.open(file, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
