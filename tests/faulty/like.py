"""Stores of a user's own protocols, each checked against a fake."""

import hashlib
import os
import sqlite3

import anyio
import anyio.lowlevel

from tests.faulty import faulty
from tests.like.protocols import Documents, Jobs, Outbox, SqliteDocuments, SqliteJobs, SqliteOutbox


@faulty("reads-match-writes", like=Jobs, profile="quick")
class RetriesAJobOnlyOnce(SqliteJobs):
    """It takes a claim, a retry, a claim and a retry of one job."""

    def claim(self, queue):
        with self.transaction():
            sql = "SELECT max(id) FROM jobs WHERE queue = ? AND taken IN (0, 2)"
            ((job,),) = self.rows(sql, queue)
            self.rows("UPDATE jobs SET taken = taken + 1 WHERE id = ?", job)
        return job

    def retry(self, job):
        sql = "UPDATE jobs SET taken = 2 WHERE id = ? AND taken = 1 RETURNING 1"
        return bool(self.rows(sql, job))

    def waiting(self, queue, limit):
        sql = "SELECT id FROM jobs WHERE queue = ? AND taken IN (0, 2) ORDER BY id LIMIT ?"
        return [job for (job,) in self.rows(sql, queue, limit)]


@faulty("handles-agree", like=Jobs, profile="quick", race=True)
class ClaimsOutsideATransaction(SqliteJobs):
    def claim(self, queue):
        ((job,),) = self.rows("SELECT max(id) FROM jobs WHERE queue = ? AND NOT taken", queue)
        self.rows("UPDATE jobs SET taken = 1 WHERE id = ?", job)
        return job


@faulty("concurrent-calls-serialize", like=Documents, profile="quick", race=True)
class ChecksTheVersionAndThenWrites(SqliteDocuments):
    async def put(self, key, value, expected):
        await self.atomically(lambda: self.check(key, expected))
        return await self.atomically(lambda: self.write(key, expected + 1, value))


@faulty("cancel-is-atomic", like=Documents, profile="quick")
class RenamesInTwoSteps(SqliteDocuments):
    def __init__(self, path):
        super().__init__(path)
        self.turn = anyio.Lock()

    async def rename(self, old, new):
        async with self.turn:
            await self.atomically(lambda: self.check(new, 0))
            if not (found := await self.atomically(lambda: self.find(old))):
                raise KeyError(old)
            await self.atomically(lambda: self.write(new, *found))
            await self.atomically(lambda: self.rows("DELETE FROM documents WHERE key = ?", old))


@faulty("survives-kill", like=Outbox, profile="quick")
class CommitsEachMessage(SqliteOutbox):
    """Only a pop can show the half of a batch that it leaves."""

    def push(self, messages):
        for message in messages:
            self.rows("INSERT INTO outbox VALUES (NULL, ?)", message)


class Mail:
    def __init__(self):
        self.waiting, self.sent, self.keys = [], [], []

    def post(self, body: bytes, once: str | None = None) -> bool:
        if once is not None and once in self.keys:
            return False
        self.keys.append(once)
        self.waiting.append((once, body))
        return True

    def take(self) -> bytes | None:
        if not self.waiting:
            return None
        self.sent.append(self.waiting.pop(0))
        return self.sent[-1][1]

    def ack(self) -> bool:
        return bool(self.sent and self.sent.pop())


@faulty("reads-match-writes", like=Mail, durability="none", profile="quick")
class ForgetsTheKeyOnAck(Mail):
    def __init__(self, path):
        super().__init__()

    def ack(self):
        if self.sent:
            self.keys.remove(self.sent[-1][0])
        return super().ack()


class Seats:
    def __init__(self):
        self.taken = []

    def book(self, guest: str) -> bool:
        if guest not in self.taken and len(self.taken) < 4:
            self.taken.append(guest)
        return guest in self.taken

    def guests(self) -> list[str]:
        return sorted(self.taken)


@faulty("concurrent-calls-serialize", like=Seats, durability="none", profile="quick")
class SellsTheLastSeatTwice(Seats):
    def __init__(self, path):
        super().__init__()

    async def book(self, guest):
        has_room = len(self.taken) < 4
        await anyio.lowlevel.checkpoint()
        if guest not in self.taken and has_room:
            self.taken.append(guest)
        return guest in self.taken


class Blobs:
    def __init__(self):
        self.data = None

    def put(self, data: bytes) -> None:
        self.data = data

    def get(self) -> bytes | None:
        return self.data


@faulty("survives-kill", like=Blobs, profile="quick")
class TrustsAHalfWrittenBlob:
    """It shows only when the same bytes are put again."""

    def __init__(self, path):
        self.path = path

    def put(self, data):
        blob = self.path / hashlib.sha256(data).hexdigest()
        if not blob.exists():
            with open(blob, "wb") as file:
                file.write(data)
        link = self.path / os.urandom(8).hex()
        link.symlink_to(blob.name)
        link.replace(self.path / "head")

    def get(self):
        head = self.path / "head"
        return head.read_bytes() if head.exists() else None


class Document:
    def __init__(self):
        self.texts = []

    def save(self, text: str, if_version: int | None = None) -> bool:
        if if_version not in (None, len(self.texts)):
            return False
        self.texts.append(text)
        return True

    def versions(self) -> list[str]:
        return self.texts


@faulty("handles-agree", like=Document)
class ChecksTheVersionInATransactionOfItsOwn:
    def __init__(self, path):
        self.db = sqlite3.connect(path / "db", isolation_level=None)
        self.db.execute("CREATE TABLE IF NOT EXISTS versions (text)")

    def save(self, text, if_version=None):
        if if_version not in (None, len(self.versions())):
            return False
        self.db.execute("INSERT INTO versions VALUES (?)", [text])
        return True

    def versions(self):
        return [text for (text,) in self.db.execute("SELECT text FROM versions ORDER BY rowid")]

    def close(self):
        self.db.close()
