"""Sessions of the OpenAI Agents SDK. The protocol is structural, so none imports the SDK."""

import asyncio
import copy
import json

from tests.faulty import faulty


class ListSession:
    """Correct, and in memory."""

    def __init__(self, path, session_id):
        self.session_id = session_id
        self.items = []

    async def get_items(self, limit=None):
        first = 0 if limit is None else max(len(self.items) - limit, 0)
        return copy.deepcopy(self.items[first:])

    async def add_items(self, items):
        self.items += copy.deepcopy(items)

    async def pop_item(self):
        return self.items.pop() if self.items else None

    async def clear_session(self):
        self.items = []


@faulty("paging-is-exact", durability="none")
class GivesTheOldestForALimit(ListSession):
    async def get_items(self, limit=None):
        return (await super().get_items())[:limit]


@faulty("paging-is-exact", durability="none")
class TakesALimitOfZeroForNone(ListSession):
    async def get_items(self, limit=None):
        return await super().get_items(limit or None)


@faulty("reads-match-writes", durability="none")
class KeepsOneItemForEachId(ListSession):
    async def add_items(self, items):
        for item in items:
            if "id" not in item or all(item["id"] != old.get("id") for old in self.items):
                await super().add_items([item])


@faulty("cancel-is-atomic", durability="none")
class SavesATurnItemByItem(ListSession):
    async def add_items(self, items):
        for item in items:
            await super().add_items([item])
            await asyncio.sleep(0)


@faulty("survives-reopen")
class ForgetsToSaveAPop(ListSession):
    def __init__(self, path, session_id):
        self.file = path / f"{session_id.encode().hex()}.json"
        self.items = json.loads(self.file.read_text()) if self.file.exists() else []

    async def add_items(self, items):
        self.file.write_text(json.dumps(self.items + items))
        await super().add_items(items)

    async def clear_session(self):
        self.file.unlink(missing_ok=True)
        await super().clear_session()


@faulty("failed-write-is-atomic", durability="none")
class SavesABatchInChunks(ListSession):
    async def add_items(self, items):
        for start in range(0, len(items), 25):
            await super().add_items(items[start : start + 25])
