"""Stores."""

import json
import re

import anyio
import orjson

from conformance.seams import SeqConflict, decode, encode
from reference_impls import FileStore
from tests.correct.plain_stores import PlainStore
from tests.faulty import faulty


@faulty("reads-match-writes")
class SortsSeqAsText(PlainStore):
    def rows(self, run_id):
        return sorted(super().rows(run_id), key=lambda row: str(row[0]))


@faulty("contiguous-seq")
class AcceptsAGap(PlainStore):
    def add(self, run_id, seq, body):
        if seq <= self.last_seq(run_id):
            raise SeqConflict(run_id)
        self.insert(run_id, seq, body)


@faulty("values-round-trip")
class TurnsNaNIntoNull(PlainStore):
    def dump(self, record):
        return re.sub(rb'\{"\$float":"\w+"\}', b"null", encode(record))


@faulty("values-round-trip")
class StripsNul(PlainStore):
    def dump(self, record):
        return re.sub(rb"(?<!\\)\\u0000", b"", encode(record))


@faulty("ids-stay-apart")
class MatchesIdsWithLike(PlainStore):
    def rows(self, run_id):
        query = "SELECT seq, body FROM log WHERE run LIKE ? ORDER BY seq"
        return self.db.execute(query, [run_id]).fetchall()


@faulty("ids-stay-apart")
class UsesTheIdAsAPath(FileStore):
    def _path(self, run_id):
        return self._folder / f"{run_id}.jsonl" if ".." in run_id else super()._path(run_id)


@faulty("no-aliasing", durability="none")
class KeepsTheCallersObjects:
    def __init__(self, path):
        self.logs = {}

    def parameters(self):
        return {}

    async def append(self, run_id, seq, record):
        encode(record)
        if seq != len(self.logs.get(run_id, ())) + 1:
            raise SeqConflict(run_id)
        self.logs.setdefault(run_id, []).append(record)

    async def read(self, run_id):
        return list(self.logs.get(run_id, ()))


@faulty("survives-reopen")
class DropsItsTableOnOpening(PlainStore):
    def __init__(self, path):
        super().__init__(path)
        self.db.execute("DELETE FROM log")


@faulty("failed-write-is-atomic")
class NeverRollsBack(PlainStore):
    def locked(self, work, *args):
        with self.lock:
            self.db.execute("BEGIN IMMEDIATE")
            result = work(*args)
            self.db.execute("COMMIT")
            return result


@faulty("cancel-is-atomic")
class AwaitsInsideItsTransaction(PlainStore):
    def __init__(self, path):
        super().__init__(path)
        self.turn = anyio.Lock()

    async def transact(self, work, *args):
        async with self.turn:
            try:
                await anyio.to_thread.run_sync(self.db.execute, "BEGIN IMMEDIATE")
                result = await anyio.to_thread.run_sync(work, *args)
                await anyio.to_thread.run_sync(self.db.commit)
            except Exception:
                self.db.rollback()
                raise
            return result


@faulty("cancel-is-atomic")
class KeepsItsLockWhenCancelled(PlainStore):
    def __init__(self, path):
        super().__init__(path)
        self.turn = anyio.Semaphore(1)

    async def transact(self, work, *args):
        await self.turn.acquire()
        try:
            result = await super().transact(work, *args)
        except Exception:
            self.turn.release()
            raise
        self.turn.release()
        return result


@faulty("cancel-passes-through")
class WrapsEveryError(PlainStore):
    async def read(self, run_id):
        try:
            return await super().read(run_id)
        except BaseException as error:
            raise RuntimeError("storage failed") from error


@faulty("write-before-emit")
class CommitsInBatches(PlainStore):
    """Its own reads see the batch, so only another handle can tell."""

    def __init__(self, path):
        super().__init__(path)
        self.batch = []

    def last_seq(self, run_id):
        return len(self.rows(run_id))

    def insert(self, run_id, seq, body):
        self.batch.append((run_id, seq, body))

    def rows(self, run_id):
        return super().rows(run_id) + [row[1:] for row in self.batch if row[0] == run_id]

    def close(self):
        self.db.executemany("INSERT OR IGNORE INTO log VALUES (?, ?, ?)", self.batch)
        super().close()


@faulty("snapshot-mismatch")
class ReportsItsRowCount(PlainStore):
    def parameters(self):
        return {"rows": str(self.db.total_changes)}


@faulty("no-hang")
class WaitsForAGapToClose(PlainStore):
    async def append(self, run_id, seq, record):
        if seq > len(await self.read(run_id)) + 1:
            await anyio.Event().wait()
        await super().append(run_id, seq, record)


@faulty("values-round-trip")
class HasRoomForAMegabyte(PlainStore):
    def dump(self, record):
        return super().dump(record)[: 2**20]


@faulty("values-round-trip")
class JoinsChunksInTextOrder(PlainStore):
    """Chunk 10 sorts before chunk 2. The length is kept, and so is a text that only repeats."""

    def dump(self, record):
        text, size = super().dump(record), 100_000
        *chunks, last = (text[at : at + size] for at in range(0, len(text), size))
        names = sorted(range(len(chunks)), key=str)
        return text[:0].join([*(chunks[name] for name in names), last])


@faulty("values-round-trip")
class SplitsOnEveryLineBreak(PlainStore):
    def dump(self, record):
        return json.dumps(orjson.loads(encode(record)), ensure_ascii=False)

    async def read(self, run_id):
        text = "\n".join(body for _, body in await self.transact(self.rows, run_id))
        return [decode(line) for line in text.splitlines()]
