"""pydantic-ai-harness' own step stores, each from a bare factory."""

from pydantic_ai_harness.step_persistence import FileStepStore, InMemoryStepStore, SqliteStepStore

from conformance import Subject


def in_memory_store(path):
    return InMemoryStepStore()


def file_store(path):
    return FileStepStore(path)


def sqlite_store(path):
    return SqliteStepStore(database=path / "db.sqlite")


SUBJECTS = {
    "pydantic-ai-harness InMemoryStepStore": Subject(in_memory_store, durability="none"),
    "pydantic-ai-harness FileStepStore": Subject(file_store),
    "pydantic-ai-harness SqliteStepStore": Subject(sqlite_store),
}
