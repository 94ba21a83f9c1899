"""Subjects that leak, block the event loop, or take their process down."""

import asyncio
import ctypes
import os
import subprocess
import threading
import time

import anyio

from tests.correct.plain_files import PlainFileJournal
from tests.correct.plain_loop import PlainLoop
from tests.correct.plain_seams import ACTIONS, REQUESTS
from tests.correct.plain_stores import PlainStore
from tests.faulty import faulty
from tests.faulty.small_seams import Executor, Model


@faulty("no-leaks")
class ForgetsToCloseItsFolder(PlainFileJournal):
    def sync_folder(self):
        os.fsync(os.open(self.path, os.O_RDONLY))


@faulty("no-leaks")
async def starts_its_thread_before_it_awaits(path):
    stopping = threading.Event()
    threading.Thread(target=stopping.wait, daemon=True).start()
    store = await anyio.to_thread.run_sync(PlainStore, path)
    store.close = lambda: (stopping.set(), PlainStore.close(store))
    return store


@faulty("no-leaks", samples=ACTIONS[:1])
class KillsItsCommandOnlyWhenDone(Executor):
    async def execute(self, action):
        command = subprocess.Popen(["sleep", "60"])
        outcome = await super().execute(action)
        command.kill()
        await anyio.to_thread.run_sync(command.wait)
        return outcome


@faulty("no-leaks")
class KeepsAHeartbeatAfterACancel(PlainLoop):
    async def guarded(self, run):
        self.hearts = [*getattr(self, "hearts", ()), asyncio.create_task(asyncio.sleep(1e6))]
        heart = self.hearts[-1]
        try:
            result = await super().guarded(run)
        except Exception:
            heart.cancel()
            raise
        heart.cancel()
        return result


@faulty("loop-stays-free")
class QueriesOnTheLoop(PlainStore):
    async def transact(self, work, *args):
        return self.locked(work, *args)


@faulty("loop-stays-free")
class SyncsOnTheLoop(PlainFileJournal):
    async def append(self, *args, **options):
        event = await super().append(*args, **options)
        self.sync_folder()
        return event


@faulty("loop-stays-free", samples=REQUESTS)
class ThrottlesWithTimeSleep(Model):
    async def call(self, request):
        time.sleep(0.001)
        return await super().call(request)


class AtSeqTwo(PlainStore):
    async def append(self, run_id, seq, record):
        if seq == 2:
            self.misbehave()
        await super().append(run_id, seq, record)


@faulty("no-hang")
class Segfaults(AtSeqTwo):
    def misbehave(self):
        ctypes.string_at(0)


@faulty("no-hang")
class Exits(AtSeqTwo):
    def misbehave(self):
        os._exit(3)
