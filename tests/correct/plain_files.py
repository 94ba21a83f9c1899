"""Journals in files, and one that pushes events to its subscribers."""

import fcntl
import json
import math
import os
from contextlib import contextmanager
from hashlib import sha256

import anyio

from reference_impls.shielding import in_thread, uninterrupted
from tests.correct.plain_stores import PlainJournal


class PlainFileJournal(PlainJournal):
    """Reads its files backwards from the end, and polls."""

    def __init__(self, path):
        self.path = path

    def close(self):
        pass

    async def transact(self, work, *args):
        return await in_thread(self.locked, work, *args)

    def locked(self, work, *args):
        with self.exclusively():
            return work(*args)

    @contextmanager
    def exclusively(self):
        with open(self.path / "lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def file(self, run_id):
        return self.path / sha256(run_id.encode()).hexdigest()[:12]

    def lines_backwards(self, run_id):
        """Each intact line, with where it ends."""
        file = self.file(run_id)
        end = file.stat().st_size if file.exists() else 0
        tail = b""
        while end:
            start = max(end - len(tail) - 8192, 0)
            with open(file, "rb") as stream:
                stream.seek(start)
                tail = stream.read(end - start)
            while (cut := tail.rfind(b"\n", 0, -1) + 1) or (tail and not start):
                if self.is_intact(tail[cut:]):
                    yield tail[cut:], end
                end, tail = end - len(tail[cut:]), tail[:cut]

    def is_intact(self, line):
        return line.endswith(b"\n") and b"\0" not in line

    def add(self, run_id, body):
        line, end = next(self.lines_backwards(run_id), (b"[0]", 0))
        seq = json.loads(line)[0] + 1
        with open(self.file(run_id), "ab", buffering=0) as stream:
            self.repair(stream, end)
            self.sync_folder()
            self.write(stream, json.dumps([seq, body]).encode() + b"\n")
            self.sync(stream)
        return seq

    def repair(self, stream, end):
        stream.truncate(end)

    def write(self, stream, data):
        while data:
            data = data[stream.write(data) :]

    def sync(self, stream):
        os.fsync(stream.fileno())

    def sync_folder(self):
        folder = os.open(self.path, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)

    def window(self, run_id, after, before, limit, invocation_id):
        rows = []
        for line, _ in self.lines_backwards(run_id):
            seq, body = json.loads(line)
            if (after or 0) < seq < (math.inf if before is None else before):
                rows.append((seq, body))
            if before is not None and invocation_id is None and len(rows) == limit:
                break
        return rows[::-1]

    async def subscribe(self, run_id, *, after_seq=0):
        while True:
            for event in await self.read_events(run_id, after_seq=after_seq):
                after_seq = event.seq
                yield event
            await anyio.sleep(0.25)


class ExclusiveJournal(PlainFileJournal):
    """Refuses a second handle, and so can push events to its subscribers."""

    room = math.inf

    def __init__(self, path):
        super().__init__(path)
        self.owner = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(self.owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            self.close()
            raise
        self.turn = anyio.Lock()
        self.inboxes = []

    def close(self):
        os.close(self.owner)

    async def append(self, run_id, type, payload, *, level="info"):
        async def store_and_push():
            async with self.turn:
                event = await PlainJournal.append(self, run_id, type, payload, level=level)
                self.push(event)
                return event

        await anyio.lowlevel.checkpoint_if_cancelled()
        return await uninterrupted(store_and_push)

    def push(self, event):
        for inbox in self.inboxes:
            if inbox.statistics().current_buffer_used < self.room:
                inbox.send_nowait(event)

    @contextmanager
    def inbox(self):
        send, receive = anyio.create_memory_object_stream(math.inf)
        self.inboxes.append(send)
        with send, receive:
            try:
                yield receive
            finally:
                self.inboxes.remove(send)

    async def backlog(self, run_id, after_seq):
        events = []
        while page := await self.read_events(run_id, after_seq=after_seq + len(events)):
            events += page
        return events

    async def subscribe(self, run_id, *, after_seq=0):
        with self.inbox() as inbox:
            for event in await self.backlog(run_id, after_seq):
                after_seq = event.seq
                yield event
            async for event in inbox:
                if event.run_id == run_id and event.seq > after_seq:
                    yield event
