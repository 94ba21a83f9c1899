"""A store in one SQLite file."""

import os
import sqlite3
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from conformance.seams import Record, decode, encode
from reference_impls.files import make_folder
from reference_impls.line_log import DamagedLog
from reference_impls.shielding import in_thread, uninterrupted
from reference_impls.stores.fencing import require_next

_BUSY_SECONDS = 30
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS records (
        run_id TEXT NOT NULL, seq INTEGER NOT NULL, record BLOB NOT NULL, PRIMARY KEY (run_id, seq)
    )
"""


class SqliteStore:
    """Write-ahead logging. Under `synchronous="NORMAL"` a power cut can lose the last writes."""

    def __init__(
        self, file: str | os.PathLike[str], *, synchronous: Literal["FULL", "NORMAL"] = "FULL"
    ) -> None:
        if synchronous not in ("FULL", "NORMAL"):
            raise ValueError(f"synchronous is 'FULL' or 'NORMAL', not {synchronous!r}")
        self._file = Path(file).absolute()
        self._synchronous = synchronous
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def parameters(self) -> Mapping[str, str]:
        return {"kind": "sqlite"}

    async def append(self, run_id: str, seq: int, record: Record) -> None:
        await in_thread(self._append, run_id, seq, encode(record))

    async def read(self, run_id: str) -> Sequence[Record]:
        return await in_thread(self._read, run_id)

    async def aclose(self) -> None:
        await uninterrupted(lambda: in_thread(self._close))

    def _append(self, run_id: str, seq: int, line: bytes) -> None:
        with self._lock, self._connect() as db:  # commits, or rolls back
            db.execute("BEGIN IMMEDIATE")
            (last,) = db.execute(
                "SELECT max(seq) FROM records WHERE run_id = ?", [run_id]
            ).fetchone()
            require_next(run_id, seq, (last or 0) + 1)
            db.execute("INSERT INTO records VALUES (?, ?, ?)", [run_id, seq, line])

    def _read(self, run_id: str) -> list[Record]:
        query = "SELECT seq, record FROM records WHERE run_id = ? ORDER BY seq"
        with self._lock:
            rows = self._connect().execute(query, [run_id]).fetchall()
        if rows and rows[-1][0] != len(rows):
            raise DamagedLog(f"{self._file}: run {run_id!r} has lost records. Restore the file.")
        return [decode(line) for _, line in rows]

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            make_folder(self._file.parent)
            db = sqlite3.connect(
                self._file, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                _use_write_ahead_log(db)
                db.execute(f"PRAGMA synchronous = {self._synchronous}")
                db.execute(_SCHEMA)
            except BaseException:
                db.close()
                raise
            self._connection = db
        return self._connection

    def _close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None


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
