"""One SQLite connection, opened at first use and kept off the event loop."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from reference_impls.files import file_mode, make_folder
from reference_impls.shielding import in_thread, tidy_in_thread

Synchronous = Literal["FULL", "NORMAL"]

_BUSY_SECONDS = 30
_CREATING = threading.Lock()
_SETTINGS = {
    # A short write-ahead log is soon reused, and a file that is not growing is quicker to sync.
    "FULL": "PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 100;",
    "NORMAL": "PRAGMA synchronous = NORMAL;",
}


class SqliteFile:
    """Write-ahead logging, so readers never wait. Each statement is a transaction of its own."""

    def __init__(
        self, file: str | os.PathLike[str], schema: str, synchronous: Synchronous, *, shared: bool
    ) -> None:
        if synchronous not in _SETTINGS:
            raise ValueError(f"synchronous is 'FULL' or 'NORMAL', not {synchronous!r}")
        self.path = Path(file).absolute()
        self._shared = shared
        self._setup = "PRAGMA fullfsync = ON;" + _SETTINGS[synchronous] + schema
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    async def run[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await in_thread(self._run, work)

    async def aclose(self) -> None:
        await tidy_in_thread(self._close)

    def _run[T](self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            self._connection = self._connection or self._connect()
            return work(self._connection)

    def _connect(self) -> sqlite3.Connection:
        _create(self.path, shared=self._shared)
        db = sqlite3.connect(
            self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            _use_write_ahead_log(db)
            db.executescript(self._setup)
        except BaseException:
            db.close()
            raise
        return db

    def _close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None


def _create(path: Path, *, shared: bool) -> None:
    """SQLite would let everyone read a new file. It gives its side files the mode of this one."""
    make_folder(path.parent, shared=shared)
    # Closing a file drops every lock that the process has on it, so no thread may connect first.
    with _CREATING, suppress(FileExistsError):
        path.resolve().touch(file_mode(shared=shared), exist_ok=False)


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """When two connections switch a new file at once, SQLite fails one without waiting."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.002)
