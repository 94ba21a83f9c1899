"""Subjects that tempt a checker into a wrong verdict. Some are faulty, and some are right."""

import asyncio
import ctypes
import os
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import anyio

from conformance.seams import SeqConflict, StepCompleted, decode, encode
from reference_impls import FileStore


class OneFile:
    """Right, for one handle at a time. Each write replaces the whole file."""

    def __init__(self, path):
        self.path, self.file = path, path / "all"

    def parameters(self):
        return {}

    def rows(self):
        lines = self.file.read_bytes().splitlines() if self.file.exists() else []
        return [line.split(b" ", 1) for line in lines]

    def replace_file(self, content):
        (self.path / "draft").write_bytes(content)
        (self.path / "draft").replace(self.file)

    async def append(self, run_id, seq, record):
        rows, name = self.rows(), run_id.encode().hex().encode()
        if seq != 1 + sum(each == name for each, _ in rows):
            raise SeqConflict(run_id)
        self.replace_file(b"".join(b"%s %s\n" % (*row,) for row in [*rows, (name, encode(record))]))

    async def read(self, run_id):
        return [
            decode(line) for name, line in self.rows() if name == run_id.encode().hex().encode()
        ]


class ForgetsAfterOneKill(OneFile):
    """The first time ever that it finds its last owner dead, it starts empty."""

    def __init__(self, path):
        super().__init__(path)
        self.owner, once = path / "owner", Path("it-has-happened")
        died = self.owner.exists() and self.owner.read_text() not in ("", str(os.getpid()))
        if died and self.file.exists() and not once.exists():
            once.touch()
            self.file.unlink()
        self.owner.write_text(str(os.getpid()))

    def close(self):
        self.owner.unlink(missing_ok=True)


class StallsOnce(FileStore):
    async def append(self, run_id, seq, record):
        if seq == 12 and not Path("it-has-happened").exists():
            Path("it-has-happened").touch()
            await anyio.to_thread.run_sync(time.sleep, 60)
        await super().append(run_id, seq, record)


class LosesASlotAtEachCancel(FileStore):
    def __init__(self, path, slots=None):
        super().__init__(path)
        self.slots = slots or asyncio.Semaphore(20)

    async def append(self, run_id, seq, record):
        await self.slots.acquire()
        try:
            await super().append(run_id, seq, record)
        except SeqConflict:
            self.slots.release()
            raise
        self.slots.release()


_SLOTS = asyncio.Semaphore(20)


def shares_its_leaky_pool(path):
    return LosesASlotAtEachCancel(path, _SLOTS)


class LosesASlotAtEachConflict(FileStore):
    def __init__(self, path):
        super().__init__(path)
        self.slots = asyncio.Semaphore(15)

    async def append(self, run_id, seq, record):
        await self.slots.acquire()
        await super().append(run_id, seq, record)
        self.slots.release()


class Exclusive(OneFile):
    """A second handle meets `error`, on opening or else at each call."""

    def __init__(self, path, error, *, on_opening=True):
        super().__init__(path)
        self.mark = path / "taken"
        self.error = error if self.mark.exists() else None
        if on_opening:
            self.rows()
        self.mark.touch()

    def rows(self):
        if self.error:
            raise self.error
        return super().rows()

    def close(self):
        if not self.error:
            self.mark.unlink()


class LocksEachRun(OneFile):
    """Right. A run belongs to the handle that first used it, until that closes."""

    def __init__(self, path):
        super().__init__(path)
        self.mine = set()

    def take(self, run_id):
        mark = self.path / f"{run_id.encode().hex()}.taken"
        if mark not in self.mine and mark.exists():
            raise RuntimeError("store busy")
        mark.touch()
        self.mine.add(mark)

    async def append(self, run_id, seq, record):
        self.take(run_id)
        await super().append(run_id, seq, record)

    async def read(self, run_id):
        self.take(run_id)
        return await super().read(run_id)

    def close(self):
        for mark in self.mine:
            mark.unlink()


class TakesAnySeq(OneFile):
    async def append(self, run_id, seq, record):
        await super().append(run_id, min(seq, len(await self.read(run_id)) + 1), record)


class NeverAppends(OneFile):
    async def append(self, run_id, seq, record):
        await anyio.sleep_forever()


class StopsAtABreakpoint(OneFile):
    async def append(self, run_id, seq, record):
        breakpoint()


class SpoilsText(FileStore):
    """It drops NUL. With SHORTEN in the environment it has a second fault."""

    async def append(self, run_id, seq, record):
        if isinstance(record, StepCompleted):
            text = record.step.raw_output.replace("\0", "")[
                : 5000 if os.getenv("SHORTEN") else None
            ]
            record = replace(record, step=replace(record.step, raw_output=text))
        await super().append(run_id, seq, record)


class OrdersByText(FileStore):
    async def read(self, run_id):
        records = await super().read(run_id)
        return [records[int(seq) - 1] for seq in sorted(map(str, range(1, len(records) + 1)))]


class NeedsAThread(FileStore):
    """Right. Its reads go through a loop that runs in a thread started on import."""

    loop = asyncio.new_event_loop()
    if os.getenv("START_THREAD"):
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def read(self, run_id):
        errand = asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self.loop)
        await anyio.to_thread.run_sync(errand.result, 2)
        return await super().read(run_id)


class ImportsSlowly(FileStore):
    """Right. The module is the test's, and takes longer to load than any call may."""

    async def append(self, run_id, seq, record):
        if seq == 105:
            import slow_to_load  # noqa: F401
        await super().append(run_id, seq, record)


class FindsNoLoopOnEither(FileStore):
    async def append(self, run_id, seq, record):
        if seq == 12:
            await anyio.to_thread.run_sync(asyncio.get_running_loop)
        await super().append(run_id, seq, record)


class IgnoresItsPath:
    def __init__(self, path):
        pass

    def parameters(self):
        return {}

    async def append(self, run_id, seq, record):
        with closing(sqlite3.connect("real.db")) as database, database:
            database.execute("INSERT INTO rows VALUES (?, ?)", (run_id, encode(record)))

    async def read(self, run_id):
        with closing(sqlite3.connect("real.db")) as database:
            found = database.execute("SELECT line FROM rows WHERE run = ?", (run_id,))
            return [decode(line) for (line,) in found]


class Durable(OneFile):
    """Right under power loss. Subclasses get the bytes into the draft in their own ways."""

    def replace_file(self, content):
        self.write_draft(content, self.path / "draft")
        (self.path / "draft").replace(self.file)
        folder = os.open(self.path, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)

    def write_draft(self, content, draft):
        with draft.open("wb", buffering=0) as file:
            self.fill(file.fileno(), content)
            self.sync(file.fileno())

    def fill(self, descriptor, content):
        os.write(descriptor, content)

    def sync(self, descriptor):
        os.fsync(descriptor)


class UsesPwritev2(Durable):
    def fill(self, descriptor, content):
        # Through libc, since not every build of Python has the call.
        start = ctypes.cast(content, ctypes.c_void_p).value
        vector, rwf_dsync = (ctypes.c_size_t * 2)(start, len(content)), 2
        ctypes.CDLL(None).pwritev2(descriptor, vector, 1, ctypes.c_long(0), rwf_dsync)

    def sync(self, descriptor):
        pass


class UsesSendfile(Durable):
    def fill(self, descriptor, content):
        (self.path / "source").write_bytes(content)
        with (self.path / "source").open("rb") as source:
            os.sendfile(descriptor, source.fileno(), 0, len(content))


class UsesTmpfile(Durable):
    def write_draft(self, content, draft):
        unnamed = os.open(self.path, os.O_TMPFILE | os.O_WRONLY)
        os.write(unnamed, content)
        self.sync(unnamed)
        draft.unlink(missing_ok=True)
        os.link(f"/proc/self/fd/{unnamed}", draft, follow_symlinks=True)
        os.close(unnamed)


class UsesTmpfileUnsynced(UsesTmpfile):
    def sync(self, descriptor):
        pass


class RunsAChild(Durable):
    """The child closes its copy of the descriptor, which the parent goes on using."""

    def fill(self, descriptor, content):
        if not (child := os.fork()):
            os.close(descriptor)
            os._exit(0)
        os.waitpid(child, 0)
        os.write(descriptor, content)
