"""One slip each in the designs of `tests.correct.storage_designs`."""

import asyncio
import os
from contextlib import suppress

from conformance.seams import SeqConflict
from tests.correct.storage_designs import (
    FilePerRecord,
    FramedLog,
    LogStore,
    PollingJournal,
    PushJournal,
)
from tests.faulty import faulty


@faulty("concurrent-calls-serialize", race=True)
class LooksThenRenames(FilePerRecord):
    def publish(self, draft, name):
        if name.exists():
            raise SeqConflict(f"{name.name} is taken")
        os.rename(draft, name)


@faulty("handles-agree")
class RemembersUnknownRuns(FilePerRecord):
    def __init__(self, path):
        super().__init__(path)
        self.unknown = set()

    def put(self, folder, seq, data):
        self.unknown.discard(folder)
        super().put(folder, seq, data)

    def load(self, folder):
        if not folder.exists():
            self.unknown.add(folder)
        return [] if folder in self.unknown else super().load(folder)


class _MarkedLog(FramedLog):
    def claim(self, path):
        self.marker = path / "owner"
        self.marker.touch(exist_ok=False)

    def close(self):
        self.marker.unlink()
        super().close()


@faulty("survives-kill")
def lock_file_outlives_its_owner(path):
    return LogStore(_MarkedLog(path))


@faulty("subscribe-is-gapless")
class DropsForSlowSubscribers(PushJournal):
    def deliver(self, inbox, event):
        if inbox.qsize() < 8:
            inbox.put_nowait(event)


@faulty("subscribe-is-gapless")
class CancelSkipsPublishing(PushJournal):
    async def append(self, run_id, type, payload, *, level="info"):
        return await self.publish(run_id, type, payload, level)


@faulty("subscribe-is-gapless")
class CancelSkipsTheWakeUp(PollingJournal):
    """The next append would bring the news, but there may be none."""

    def __init__(self, path):
        super().__init__(FramedLog(path))
        self.news = asyncio.Event()

    async def append(self, run_id, type, payload, *, level="info"):
        event = await super().append(run_id, type, payload, level=level)
        self.news.set()
        self.news = asyncio.Event()
        return event

    async def subscribe(self, run_id, *, after_seq=0):
        while True:
            news, page = self.news, await self.read_events(run_id, after_seq=after_seq)
            for event in page:
                after_seq = event.seq
                yield event
            if not page:
                await news.wait()


@faulty("subscribe-is-gapless")
class OneLeavesAndAllAreForgotten(PushJournal):
    def unsubscribe(self, run_id, inbox):
        self.inboxes.pop(run_id, None)


@faulty("cancel-passes-through")
class EndsItsStreamOnCancel(PushJournal):
    async def subscribe(self, run_id, *, after_seq=0):
        with suppress(asyncio.CancelledError):
            async for event in super().subscribe(run_id, after_seq=after_seq):
                yield event


@faulty("no-leaks")
class LeavesAHeartbeatPerSubscriber(PushJournal):
    def __init__(self, path):
        super().__init__(path)
        self.heartbeats = []

    async def backlog(self, run_id, after_seq):
        self.heartbeats.append(asyncio.create_task(asyncio.sleep(10**6)))
        return await super().backlog(run_id, after_seq)
