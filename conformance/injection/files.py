"""Reaching a subject's files from the kit's own process, as another program on the machine could.

Never call this in the subject's process: closing a file there would drop the subject's own locks.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
lazy import sqlite3

from conformance.injection import disk

_HEADER = b"SQLite format 3\0"
_COMPANIONS = ("-wal", "-shm", "-journal")


def files_under(path: Path) -> tuple[list[Path], list[Path]]:
    """The SQLite databases, and the files that are no part of one. A link may lead to data that
    is not the check's, so links are left out."""
    every = [path / name for name in disk.sizes(path)]
    files = [file for file in every if file.is_file() and not file.is_symlink()]
    databases = list(filter(_is_database, files))
    taken = {f"{file}{ending}" for file in databases for ending in ("", *_COMPANIONS)}
    return databases, [file for file in files if str(file) not in taken]


@contextmanager
def connected(database: Path) -> Iterator[sqlite3.Connection]:
    """A connection that never waits for a lock."""
    with closing(sqlite3.connect(database, timeout=0, autocommit=True)) as connection:
        yield connection


def _is_database(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(len(_HEADER)) == _HEADER
    return False
