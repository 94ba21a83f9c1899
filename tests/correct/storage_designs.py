"""Correct stores and journals whose designs have little in common."""

import asyncio
import copy
import fcntl
import hashlib
import json
import os
import queue
import struct
import threading
import uuid
import zlib
from concurrent.futures import Future
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import anyio
from anyio.to_thread import run_sync

from conformance.seams import JournalEvent, SeqConflict, decode, encode


def sync_folder(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def digest(run_id):
    return hashlib.sha256(run_id.encode("utf-8", "surrogatepass")).hexdigest()


class FilePerRecord:
    """Each record is a file, published by a hard link, which fails if the name is taken."""

    def __init__(self, path):
        self.path = path

    def parameters(self):
        return {}

    async def append(self, run_id, seq, record):
        await run_sync(self.put, self.path / digest(run_id), seq, encode(record))

    def put(self, folder, seq, data):
        if seq < 1 or (seq > 1 and not (folder / str(seq - 1)).exists()):
            raise SeqConflict(f"{seq} is not next")
        folder.mkdir(exist_ok=True)
        sync_folder(self.path)
        draft = folder / f"draft-{uuid.uuid4().hex}"
        try:
            self.write(draft, data)
            self.publish(draft, folder / str(seq))
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(folder)

    def write(self, draft, data):
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def publish(self, draft, name):
        try:
            os.link(draft, name)
        except FileExistsError:
            raise SeqConflict(f"{name.name} is taken") from None

    async def read(self, run_id):
        return await run_sync(self.load, self.path / digest(run_id))

    def load(self, folder):
        records = []
        while (file := folder / str(len(records) + 1)).exists():
            records.append(decode(file.read_bytes()))
        return records


class FramedLog:
    """One file of length-prefixed, checksummed frames, with one owner and an index in memory."""

    HEAD = struct.Struct(">II")

    def __init__(self, path):
        self.runs, self.end, self.lock = {}, 0, threading.RLock()
        self.fd = os.open(path / "log", os.O_RDWR | os.O_CREAT)
        try:
            self.claim(path)
            sync_folder(path)
            self.recover()
        except BaseException:
            os.close(self.fd)
            raise

    def claim(self, path):
        fcntl.flock(self.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def recover(self):
        data = os.pread(self.fd, os.fstat(self.fd).st_size, 0)
        while body := self.frame_at(data, self.end):
            self.index(body)
        self.refuse_damage(data)
        self.cut_tail()

    def frame_at(self, data, start):
        if start + self.HEAD.size > len(data):
            return None
        size, checksum = self.HEAD.unpack_from(data, start)
        body = data[start + self.HEAD.size :][:size]
        return body if len(body) == size and zlib.crc32(body) == checksum else None

    def refuse_damage(self, data):
        """A crash tears only the last frame, so a bad one with a sound one behind it is damage."""
        if self.end + self.HEAD.size <= len(data):
            size, _ = self.HEAD.unpack_from(data, self.end)
            if self.frame_at(data, self.end + self.HEAD.size + size):
                raise ValueError(f"the log is damaged at byte {self.end}")

    def cut_tail(self):
        os.ftruncate(self.fd, self.end)

    def index(self, body):
        self.runs.setdefault(body[:64].decode(), []).append(body[64:])
        self.end += self.HEAD.size + len(body)

    def rows(self, run_id):
        with self.lock:
            return list(self.runs.get(digest(run_id), ()))

    def add(self, run_id, data):
        body = digest(run_id).encode() + data
        try:
            self.write(self.HEAD.pack(len(body), zlib.crc32(body)) + body)
        except OSError:
            self.cut_tail()
            raise
        self.index(body)

    def write(self, frame):
        done = 0
        while done < len(frame):
            done += os.pwrite(self.fd, frame[done:], self.end + done)
        os.fdatasync(self.fd)

    def put(self, run_id, seq, data):
        with self.lock:
            if seq != len(self.rows(run_id)) + 1:
                raise SeqConflict(f"{seq} is not next")
            self.add(run_id, data)

    def close(self):
        with self.lock:
            os.close(self.fd)


class LogStore:
    def __init__(self, log):
        self.log = log

    def parameters(self):
        return {}

    async def call(self, function, *arguments):
        return await run_sync(function, *arguments)

    async def append(self, run_id, seq, record):
        await self.call(self.log.put, run_id, seq, encode(record))

    async def read(self, run_id):
        return [decode(row) for row in await self.call(self.log.rows, run_id)]

    def close(self):
        self.log.close()


class WriterThread(LogStore):
    """One thread serves every call in turn, so a read waits for a cancelled write."""

    def __init__(self, log):
        super().__init__(log)
        self.jobs = queue.SimpleQueue()
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def serve(self):
        for future, function, arguments in iter(self.jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments))
                except Exception as error:
                    future.set_exception(error)

    async def call(self, function, *arguments):
        future = Future()
        self.jobs.put((future, function, arguments))
        return await asyncio.wrap_future(future)

    def close(self):
        self.jobs.put(None)
        self.thread.join()
        super().close()


class GroupCommit(LogStore):
    """A task gathers the calls of two milliseconds, and serves them in one trip to a thread."""

    def __init__(self, log):
        super().__init__(log)
        self.waiting, self.wake = [], anyio.Event()

    async def call(self, function, *arguments):
        future, done = Future(), anyio.Event()
        self.waiting.append((future, done, function, arguments))
        self.wake.set()
        await done.wait()
        return future.result()

    async def serve(self):
        while True:
            await self.wake.wait()
            await anyio.sleep(0.002)
            batch, self.waiting, self.wake = self.waiting, [], anyio.Event()
            await run_sync(self.commit, batch)
            for _, done, _, _ in batch:
                done.set()

    def commit(self, batch):
        for future, _, function, arguments in batch:
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)


@asynccontextmanager
async def group_commit(path):
    store = GroupCommit(FramedLog(path))
    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(store.serve)
            yield store
            tasks.cancel_scope.cancel()
    finally:
        store.close()


def writer_thread(path):
    return WriterThread(FramedLog(path))


def in_scope(event, invocation_id):
    scope = event.payload.get("eventScope")
    if not isinstance(scope, dict):
        return False
    related = scope.get("relatedInvocationIds")
    return scope.get("invocationId") == invocation_id or (
        isinstance(related, list) and invocation_id in related
    )


class PollingJournal:
    def __init__(self, log):
        self.log = log

    async def append(self, run_id, type, payload, *, level="info"):
        fields = {
            "id": uuid.uuid4().hex,
            "run_id": run_id,
            "level": level,
            "type": type,
            "payload": payload,
        }
        data = json.dumps([datetime.now(UTC).isoformat(), fields]).encode()
        return self.event(await run_sync(self.put, run_id, data), data)

    def put(self, run_id, data):
        with self.log.lock:
            self.log.add(run_id, data)
            return len(self.log.rows(run_id))

    def event(self, seq, data):
        time, fields = json.loads(data)
        return JournalEvent(seq=seq, timestamp=datetime.fromisoformat(time), **fields)

    async def events(self, run_id):
        rows = await run_sync(self.log.rows, run_id)
        return [self.event(seq, row) for seq, row in enumerate(rows, 1)]

    async def read_events(
        self, run_id, *, after_seq=None, before_seq=None, limit=100, invocation_id=None
    ):
        events = await self.events(run_id)
        if invocation_id is not None:
            events = [event for event in events if in_scope(event, invocation_id)]
        if before_seq is not None:
            return [event for event in events if event.seq < before_seq][-limit:]
        return [event for event in events if event.seq > (after_seq or 0)][:limit]

    async def subscribe(self, run_id, *, after_seq=0):
        while True:
            page = await self.read_events(run_id, after_seq=after_seq)
            for event in page:
                after_seq = event.seq
                yield event
            if not page:
                await anyio.sleep(0.05)

    def close(self):
        self.log.close()


class PushJournal(PollingJournal):
    """Each subscriber has a queue. An append runs in its own task, which a cancel cannot stop."""

    def __init__(self, path):
        super().__init__(FramedLog(path))
        self.inboxes, self.turn = {}, asyncio.Lock()

    async def append(self, run_id, type, payload, *, level="info"):
        return await asyncio.shield(self.publish(run_id, type, copy.deepcopy(payload), level))

    async def publish(self, run_id, type, payload, level):
        async with self.turn:
            event = await super().append(run_id, type, payload, level=level)
            for inbox in self.inboxes.get(run_id, ()):
                self.deliver(inbox, copy.deepcopy(event))
            return event

    def deliver(self, inbox, event):
        inbox.put_nowait(event)

    async def subscribe(self, run_id, *, after_seq=0):
        inbox = asyncio.Queue()
        self.inboxes.setdefault(run_id, []).append(inbox)
        try:
            backlog = iter(await self.backlog(run_id, after_seq))
            while event := next(backlog, None) or await inbox.get():
                if event.seq > after_seq:
                    after_seq = event.seq
                    yield event
        finally:
            self.unsubscribe(run_id, inbox)

    async def backlog(self, run_id, after_seq):
        return await self.events(run_id)

    def unsubscribe(self, run_id, inbox):
        self.inboxes[run_id].remove(inbox)

    async def aclose(self):
        async with self.turn:
            self.close()


def polling_journal(path):
    return PollingJournal(FramedLog(path))
