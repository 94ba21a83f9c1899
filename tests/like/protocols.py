"""Three protocols of different shapes: a fake of each, and a right implementation."""

import json
import sqlite3
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, NewType

import anyio
from hypothesis import strategies as st

import conformance
from conformance.seams import Json

JobId = NewType("JobId", int)


@dataclass
class Body:
    title: str
    data: dict[str, Json]


class Jobs:
    """Ids that the subject picks, and an answer that may be any of several."""

    def __init__(self):
        self.rows = {}

    def add(self, queue: str, body: Body) -> JobId:
        job = conformance.chosen()
        self.rows[job] = [queue, body, "ready"]
        return job

    def get(self, job: JobId) -> Body:
        return self.rows[job][1]

    def claim(self, queue: str) -> JobId | None:
        if not (ready := self.waiting(queue, None)):
            return None
        job = conformance.one_of(ready)
        self.rows[job][2] = "taken"
        return job

    def retry(self, job: JobId) -> bool:
        was_taken = job in self.rows and self.rows[job][2] == "taken"
        if was_taken:
            self.rows[job][2] = "ready"
        return was_taken

    def remove(self, job: JobId) -> bool:
        return self.rows.pop(job, None) is not None

    def waiting(self, queue: str, limit: Annotated[int, st.integers(1, 5)]) -> list[JobId]:
        return [job for job, (q, _, at) in self.rows.items() if (q, at) == (queue, "ready")][:limit]


class Database:
    schema = ""
    shared = False

    def __init__(self, path):
        self.db = sqlite3.connect(path / "db", autocommit=True, check_same_thread=not self.shared)
        self.db.executescript(self.schema)

    def close(self):
        self.db.close()

    def rows(self, sql, *args):
        return self.db.execute(sql, args).fetchall()

    @contextmanager
    def transaction(self):
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            if self.db.in_transaction:
                self.rows("ROLLBACK")


class SqliteJobs(Database):
    """Sync. It gives the id of a removed job out again, and claims the newest."""

    schema = "CREATE TABLE IF NOT EXISTS jobs (id INTEGER PRIMARY KEY, queue, body, taken)"

    def add(self, queue, body):
        sql = "INSERT INTO jobs VALUES (NULL, ?, ?, 0) RETURNING id"
        return self.rows(sql, queue, json.dumps(vars(body)))[0][0]

    def get(self, job):
        for (body,) in self.rows("SELECT body FROM jobs WHERE id = ?", job):
            return Body(**json.loads(body))
        raise KeyError(job)

    def claim(self, queue):
        with self.transaction():
            ((job,),) = self.rows("SELECT max(id) FROM jobs WHERE queue = ? AND NOT taken", queue)
            self.rows("UPDATE jobs SET taken = 1 WHERE id = ?", job)
        return job

    def retry(self, job):
        return bool(self.rows("UPDATE jobs SET taken = 0 WHERE id = ? AND taken RETURNING 1", job))

    def remove(self, job):
        return bool(self.rows("DELETE FROM jobs WHERE id = ? RETURNING 1", job))

    def waiting(self, queue, limit):
        sql = "SELECT id FROM jobs WHERE queue = ? AND NOT taken ORDER BY id LIMIT ?"
        return [job for (job,) in self.rows(sql, queue, limit)]


class Conflict(Exception):
    pass


class Documents:
    """Async, with versions that the caller must get right, and a listing by prefix."""

    def __init__(self):
        self.documents = {}

    async def put(self, key: str, value: bytes, expected: int) -> int:
        if self.documents.get(key, (0,))[0] != expected:
            raise Conflict
        self.documents[key] = expected + 1, value
        return expected + 1

    async def get(self, key: str) -> tuple[int, bytes] | None:
        return self.documents.get(key)

    async def rename(self, old: str, new: str) -> None:
        if new in self.documents:
            raise Conflict
        self.documents[new] = self.documents.pop(old)

    async def keys(self, prefix: str = "") -> list[str]:
        return conformance.any_order(key for key in self.documents if key.startswith(prefix))


class SqliteDocuments(Database):
    schema = "CREATE TABLE IF NOT EXISTS documents (key PRIMARY KEY, version, value)"
    shared = True

    def __init__(self, path):
        super().__init__(path)
        self.lock = threading.Lock()

    async def atomically(self, work):
        """A cancel waits for the work, so that it cannot land behind a later call."""
        done, abandoned = threading.Lock(), []

        def run():
            with done, self.lock, self.transaction():
                return None if abandoned else work()

        try:
            return await anyio.to_thread.run_sync(run)
        finally:
            with done:
                abandoned.append(True)

    def find(self, key):
        return next(
            iter(self.rows("SELECT version, value FROM documents WHERE key = ?", key)), None
        )

    def check(self, key, expected):
        if (self.find(key) or (0,))[0] != expected:
            raise Conflict

    def write(self, key, version, value):
        self.rows("REPLACE INTO documents VALUES (?, ?, ?)", key, version, value)
        return version

    def move(self, old, new):
        self.check(new, 0)
        if not self.rows("UPDATE documents SET key = ? WHERE key = ? RETURNING 1", new, old):
            raise KeyError(old)

    async def put(self, key, value, expected):
        return await self.atomically(
            lambda: self.check(key, expected) or self.write(key, expected + 1, value)
        )

    async def get(self, key):
        return await self.atomically(lambda: self.find(key))

    async def rename(self, old, new):
        await self.atomically(lambda: self.move(old, new))

    async def keys(self, prefix=""):
        for (key,) in await self.atomically(lambda: self.rows("SELECT key FROM documents")):
            if key.startswith(prefix):
                yield key


class Outbox:
    """A queue with no read at all."""

    def __init__(self):
        self.messages = []

    def push(self, messages: list[str]) -> None:
        self.messages += messages

    def pop(self) -> str:
        return self.messages.pop(0)


class SqliteOutbox(Database):
    schema = "CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, message)"

    def push(self, messages):
        with self.transaction():
            for message in messages:
                self.rows("INSERT INTO outbox VALUES (NULL, ?)", message)

    def pop(self):
        sql = "DELETE FROM outbox WHERE id = (SELECT min(id) FROM outbox) RETURNING message"
        return self.rows(sql)[0][0]
