"""Subjects that go wrong only when calls overlap."""

import threading
from contextlib import nullcontext

import anyio

from conformance.seams import SeqConflict
from tests.correct.plain_files import ExclusiveJournal, PlainFileJournal
from tests.correct.plain_stores import PlainJournal, PlainStore
from tests.faulty import faulty


@faulty("concurrent-calls-serialize", race=True)
class ChecksThenInserts(PlainStore):
    async def append(self, run_id, seq, record):
        body = self.dump(record)
        if seq != await self.transact(self.last_seq, run_id) + 1:
            raise SeqConflict(run_id)
        await self.transact(self.insert, run_id, seq, body)


@faulty("concurrent-calls-serialize", race=True)
class TakesNoLockInItsThreads(PlainFileJournal):
    def exclusively(self):
        return nullcontext()


@faulty("concurrent-calls-serialize", race=True)
class KeepsTheLastSeqOnSelf(PlainJournal):
    def add(self, run_id, body):
        self.last = super().add(run_id, body)

    def event(self, run_id, seq, body):
        return super().event(run_id, seq or self.last, body)


@faulty("handles-agree", race=True)
class LocksOnlyItsOwnHandle(PlainFileJournal):
    def __init__(self, path):
        super().__init__(path)
        self.lock = threading.Lock()

    def exclusively(self):
        return self.lock


@faulty("handles-agree", race=True)
class LocksOnlyItsOwnProcess(PlainFileJournal):
    lock = threading.Lock()

    def exclusively(self):
        return self.lock


@faulty("handles-agree")
class CachesEachRunsLength(PlainStore):
    def __init__(self, path):
        super().__init__(path)
        self.lengths = {}

    def last_seq(self, run_id):
        return self.lengths.get(run_id) or super().last_seq(run_id)

    def insert(self, run_id, seq, body):
        super().insert(run_id, seq, body)
        self.lengths[run_id] = seq


@faulty("subscribe-is-gapless")
class RegistersAfterTheBacklog(ExclusiveJournal):
    async def subscribe(self, run_id, *, after_seq=0):
        backlog = await self.backlog(run_id, after_seq)
        with self.inbox() as inbox:
            for event in backlog:
                yield event
            async for event in inbox:
                if event.run_id == run_id and event.seq > after_seq:
                    yield event


@faulty("subscribe-is-gapless")
class RepeatsWhatArrivesDuringTheBacklog(ExclusiveJournal):
    async def subscribe(self, run_id, *, after_seq=0):
        with self.inbox() as inbox:
            for event in await self.backlog(run_id, after_seq):
                yield event
            async for event in inbox:
                if event.run_id == run_id and event.seq > after_seq:
                    yield event


@faulty("subscribe-is-gapless")
class ReadsOnePageOfBacklog(ExclusiveJournal):
    async def backlog(self, run_id, after_seq):
        await anyio.lowlevel.checkpoint()
        return await self.read_events(run_id, after_seq=after_seq)


@faulty("subscribe-is-gapless")
class DropsEventsForASlowReader(ExclusiveJournal):
    room = 64


@faulty("concurrent-calls-serialize")
class ReadsTheCountAndTheRowsApart(PlainStore):
    """It takes a whole append between its two queries for damage."""

    async def read(self, run_id):
        length = await self.transact(self.last_seq, run_id)
        records = await super().read(run_id)
        if len(records) != length:
            raise ValueError(f"run {run_id!r} is damaged")
        return records


@faulty("handles-agree")
class ReadsApartUnderALockOfItsOwn(ReadsTheCountAndTheRowsApart):
    """The lock keeps out this handle's appends, and no other's."""

    def __init__(self, path):
        super().__init__(path)
        self.turn = anyio.Lock()

    async def append(self, run_id, seq, record):
        async with self.turn:
            await super().append(run_id, seq, record)

    async def read(self, run_id):
        async with self.turn:
            return await super().read(run_id)
