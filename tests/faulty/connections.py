"""Sessions in Redis that are right until their connection breaks, or their server does."""

import asyncio
import copy
import json
from contextlib import suppress

from tests.correct.redis_sessions import RaisingSession
from tests.faulty import faulty
from tests.scratch_servers import ScratchRedis

lost_connection = faulty("survives-lost-connection", profile="quick", starts=ScratchRedis)
BROKEN = (ConnectionError, EOFError)


@lost_connection
class RetriesBlindly(RaisingSession):
    async def command(self, *words):
        try:
            return await super().command(*words)
        except BROKEN:
            return await super().command(*words)


@lost_connection
class RetriesAfterATimeout(RaisingSession):
    async def command(self, *words):
        try:
            return await super().command(*words)
        except TimeoutError:
            return await super().command(*words)


@lost_connection
class WritesItemByItem(RaisingSession):
    async def add_items(self, items):
        for item in items:
            await super().add_items([item])


@lost_connection
class SwallowsAFailedWrite(RaisingSession):
    async def add_items(self, items):
        with suppress(*BROKEN):
            await super().add_items(items)


@lost_connection
class IsEmptyWhenRetriesRunOut(RaisingSession):
    async def get_items(self, limit=None):
        for _ in range(3):
            with suppress(*BROKEN):
                return await super().get_items(limit)
        return []


@lost_connection
class TakesHalfAReplyForAll(RaisingSession):
    async def get_items(self, limit=None):
        self.seen = []
        try:
            return await super().get_items(limit)
        except EOFError:
            if not self.seen:
                raise
            return self.seen

    async def reply(self, reader):
        answer = await super().reply(reader)
        if isinstance(answer, bytes) and hasattr(self, "seen"):
            self.seen.append(json.loads(answer))
        return answer


@lost_connection
class KeepsAConnectionThatTimedOut(RaisingSession):
    def after_error(self, error):
        if not isinstance(error, TimeoutError):
            self.close()


@lost_connection
class KeepsACancelledConnection(RaisingSession):
    def after_error(self, error):
        if not isinstance(error, asyncio.CancelledError):
            self.close()


@lost_connection
class LosesASlotWithEachConnection(RaisingSession):
    slots = None

    async def command(self, *words):
        self.slots = self.slots or asyncio.Semaphore(10)
        await self.slots.acquire()
        lost = False
        try:
            return await super().command(*words)
        except BROKEN:
            lost = True
            raise
        finally:
            if not lost:
                self.slots.release()


@lost_connection
class LosesASlotWithEachFailureToConnect(RaisingSession):
    slots = timeout = None

    async def exchange(self, words):
        if self.streams:
            return await super().exchange(words)
        self.slots = self.slots or asyncio.Semaphore(10)
        await self.slots.acquire()
        answer = await super().exchange(words)
        self.slots.release()
        return answer


@lost_connection
class ReconnectsWithoutAutocommit(RaisingSession):
    """On a new connection a read begins a transaction, which nothing ever commits."""

    has_reconnected = False
    uncommitted = None

    def after_error(self, error):
        super().after_error(error)
        self.has_reconnected, self.uncommitted = True, None

    async def get_items(self, limit=None):
        items = await super().get_items() + (self.uncommitted or [])
        if self.has_reconnected and self.uncommitted is None:
            self.uncommitted = []
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items):
        if self.uncommitted is None:
            return await super().add_items(items)
        return self.uncommitted.extend(copy.deepcopy(items))


@faulty("survives-server-crash", profile="quick", starts=ScratchRedis)
class WithNoAppendOnlyFile(RaisingSession):
    pass
