"""An agent loop, stores and a journal to use in production or to copy. All of it passes the kit.

The lower-case names are factories, as the kit takes them: each is given a folder.
"""

from pathlib import Path

from reference_impls.journal import FileJournal
from reference_impls.line_log import DamagedLog
from reference_impls.loop import Loop
from reference_impls.stores import FileStore, MemoryStore, SqliteStore

__all__ = [
    "DamagedLog",
    "FileJournal",
    "FileStore",
    "Loop",
    "MemoryStore",
    "SqliteStore",
    "file_journal",
    "file_store",
    "memory_store",
    "runtime",
    "sqlite_store",
]


def runtime(path: Path) -> Loop:
    return Loop()


def memory_store(path: Path) -> MemoryStore:
    return MemoryStore()


def file_store(path: Path) -> FileStore:
    return FileStore(path)


def sqlite_store(path: Path) -> SqliteStore:
    return SqliteStore(Path(path) / "runs.sqlite")


def file_journal(path: Path) -> FileJournal:
    return FileJournal(path)
