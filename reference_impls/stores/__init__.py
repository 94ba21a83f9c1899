"""Stores. Where one keeps its data is not among its `parameters()`, so the data can be moved."""

from reference_impls.stores.file import FileStore
from reference_impls.stores.memory import MemoryStore
from reference_impls.stores.sqlite import SqliteStore

__all__ = ["FileStore", "MemoryStore", "SqliteStore"]
