"""Stores of a user's own protocols, each checked against a fake."""

import anyio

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
