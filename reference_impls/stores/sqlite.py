"""A store in one SQLite file."""

import os
from collections.abc import Mapping, Sequence
from sqlite3 import Connection

from conformance.seams import Record, encode
from reference_impls.sqlite_file import SqliteFile, Synchronous
from reference_impls.stores.rows import LARGEST_SEQ, conflict, records_from

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS records (
        run_id TEXT NOT NULL, seq INTEGER NOT NULL, record BLOB NOT NULL, PRIMARY KEY (run_id, seq)
    )
"""
# One statement, which takes the write lock before it reads.
_APPEND = """
    INSERT INTO records SELECT :run_id, :seq, :record
    WHERE :seq = 1 + coalesce((SELECT max(seq) FROM records WHERE run_id = :run_id), 0)
"""
_READ = "SELECT seq, record FROM records WHERE run_id = ? ORDER BY seq"


class SqliteStore:
    """Write-ahead logging. Under `synchronous="NORMAL"` a power cut can lose the last writes.

    What it creates is for the owner alone, unless `shared` leaves that to the umask.
    """

    def __init__(
        self,
        file: str | os.PathLike[str],
        *,
        synchronous: Synchronous = "FULL",
        shared: bool = False,
    ) -> None:
        self._file = SqliteFile(file, _SCHEMA, synchronous, shared=shared)

    def parameters(self) -> Mapping[str, str]:
        return {"kind": "sqlite"}

    async def append(self, run_id: str, seq: int, record: Record) -> None:
        row = {"run_id": run_id, "seq": seq, "record": encode(record)}

        def insert(db: Connection) -> bool:
            return db.execute(_APPEND, row).rowcount == 1

        if not (0 < seq <= LARGEST_SEQ and await self._file.run(insert)):
            raise conflict(run_id, seq)

    async def read(self, run_id: str) -> Sequence[Record]:
        def read(db: Connection) -> list[Record]:
            rows = db.execute(_READ, [run_id]).fetchall()
            return records_from(rows, f"{self._file.path}, run {run_id!r}")

        return await self._file.run(read)

    async def aclose(self) -> None:
        await self._file.aclose()
