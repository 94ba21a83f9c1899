"""A store and a journal that keep their data in one SQLite table, through a worker thread."""

import json
import sqlite3
import threading
import time
import uuid
from datetime import UTC, datetime

import anyio

from conformance.seams import JournalEvent, SeqConflict, decode, encode


class Table:
    schema = "CREATE TABLE IF NOT EXISTS log (run TEXT, seq INTEGER, body BLOB)"
    pragmas = ("journal_mode = DELETE", "synchronous = EXTRA")

    def __init__(self, path):
        self.path = path
        self.lock = threading.Lock()
        self.db = sqlite3.connect(path / "db", isolation_level=None, check_same_thread=False)
        for pragma in self.pragmas:
            self.db.execute(f"PRAGMA {pragma}")
        self.db.execute(self.schema)

    def close(self):
        with self.lock:
            self.db.close()

    async def transact(self, work, *args):
        return await anyio.to_thread.run_sync(self.locked, work, *args)

    def locked(self, work, *args):
        with self.lock, self.db:
            self.db.execute("BEGIN IMMEDIATE")
            return work(*args)

    def last_seq(self, run_id):
        return self.db.execute("SELECT count(*) FROM log WHERE run = ?", [run_id]).fetchone()[0]

    def insert(self, run_id, seq, body):
        self.db.execute("INSERT INTO log VALUES (?, ?, ?)", [run_id, seq, body])

    def rows(self, run_id):
        query = "SELECT seq, body FROM log WHERE run = ? ORDER BY seq"
        return self.db.execute(query, [run_id]).fetchall()


class PlainStore(Table):
    schema = "CREATE TABLE IF NOT EXISTS log (run TEXT, seq INTEGER, body BLOB, UNIQUE (run, seq))"

    def parameters(self):
        return {"path": str(self.path)}

    def last_seq(self, run_id):
        query = "SELECT coalesce(max(seq), 0) FROM log WHERE run = ?"
        return self.db.execute(query, [run_id]).fetchone()[0]

    async def append(self, run_id, seq, record):
        await self.transact(self.add, run_id, seq, self.dump(record))

    def add(self, run_id, seq, body):
        if seq != self.last_seq(run_id) + 1:
            raise SeqConflict(run_id)
        self.insert(run_id, seq, body)

    def dump(self, record):
        return encode(record)

    async def read(self, run_id):
        return tuple(decode(body) for _, body in await self.transact(self.rows, run_id))


class SlowStore(PlainStore):
    """A slow disk: its writes are still under way after `Task.cancel()` has let the caller go."""

    def insert(self, run_id, seq, body):
        time.sleep(0.001)
        super().insert(run_id, seq, body)


class PlainJournal(Table):
    schema = PlainStore.schema
    last_seq = PlainStore.last_seq

    async def append(self, run_id, type, payload, *, level="info"):
        stamp = {"id": self.new_id(), "timestamp": datetime.now(UTC).isoformat()}
        body = self.dump({**stamp, "type": type, "level": level, "payload": payload})
        return self.event(run_id, await self.transact(self.add, run_id, body), body)

    def new_id(self):
        return uuid.uuid4().hex

    def dump(self, fields):
        return json.dumps(fields)

    def add(self, run_id, body):
        seq = self.last_seq(run_id) + 1
        self.insert(run_id, seq, body)
        return seq

    def event(self, run_id, seq, body):
        fields = json.loads(body)
        fields["timestamp"] = datetime.fromisoformat(fields["timestamp"])
        return JournalEvent(seq=seq, run_id=run_id, **fields)

    async def read_events(
        self, run_id, *, after_seq=None, before_seq=None, limit=100, invocation_id=None
    ):
        rows = await self.transact(self.window, run_id, after_seq, before_seq, limit, invocation_id)
        return self.page(
            [self.event(run_id, *row) for row in rows], before_seq, limit, invocation_id
        )

    def window(self, run_id, after, before, limit, invocation_id):
        query = "SELECT seq, body FROM log WHERE run = ? AND seq > ? AND seq < ? ORDER BY seq"
        query += " LIMIT ?" if before is None else " DESC LIMIT ?"
        bounds = [after or 0, 2**62 if before is None else before]
        most = limit if invocation_id is None else -1
        return sorted(self.db.execute(query, [run_id, *bounds, most]))

    def page(self, events, before, limit, invocation_id):
        events = [e for e in events if invocation_id is None or self.concerns(e, invocation_id)]
        return events[:limit] if before is None else events[-limit:]

    def concerns(self, event, invocation_id):
        scope = event.payload.get("eventScope", {})
        return invocation_id in (scope.get("invocationId"), *scope.get("relatedInvocationIds", ()))
