"""A right `SessionStore` for the Claude Agent SDK, and stores with one realistic fault each."""

import json
import time

import anyio.lowlevel
from claude_agent_sdk import fold_session_summary


class Right:
    """Rows of JSON, as a database would hold them."""

    def __init__(self, path=None):
        self.rows, self.summaries = {}, {}

    def place(self, key):
        return key["project_key"], key["session_id"], key.get("subpath")

    def encode(self, entry):
        return json.dumps(entry)

    def is_main(self, key):
        return "subpath" not in key

    def mtime(self):
        return time.time_ns() // 10**6

    def add(self, key, entries):
        lines = [self.encode(entry) for entry in entries]
        self.rows[self.place(key)] = [*self.rows.get(self.place(key), ()), *lines]

    def summarise(self, key, entries):
        if self.is_main(key):
            place = self.place(key)[:2]
            summary = fold_session_summary(self.summaries.get(place), key, entries)
            self.summaries[place] = summary | {"mtime": self.mtime()}

    async def append(self, key, entries):
        if entries:
            self.add(key, entries)
            self.summarise(key, entries)

    async def load(self, key):
        return [json.loads(line) for line in self.rows.get(self.place(key), ())] or None

    async def list_sessions(self, project_key):
        found = (each for place, each in self.summaries.items() if place[0] == project_key)
        return [{"session_id": each["session_id"], "mtime": each["mtime"]} for each in found]

    async def list_session_summaries(self, project_key):
        found = [each for place, each in self.summaries.items() if place[0] == project_key]
        return json.loads(json.dumps(found))

    def is_deleted(self, place, asked):
        return place[:2] == asked[:2] and asked[2] in (None, place[2])

    async def delete(self, key):
        asked = self.place(key)
        self.rows = {at: row for at, row in self.rows.items() if not self.is_deleted(at, asked)}
        if asked[2] is None:
            self.summaries.pop(asked[:2], None)

    async def list_subkeys(self, key):
        return [place[2] for place in self.rows if place[:2] == self.place(key)[:2] and place[2]]


class Overwrites(Right):
    def add(self, key, entries):
        self.rows[self.place(key)] = [self.encode(entry) for entry in entries]


class IgnoresTheProject(Right):
    async def load(self, key):
        rows = (row for place, row in self.rows.items() if place[1:] == self.place(key)[1:])
        return [json.loads(line) for row in rows for line in row] or None


class SortsByUuid(Right):
    async def load(self, key):
        return (found := await super().load(key)) and sorted(found, key=lambda e: e.get("uuid", ""))


class GivesAnEmptyListForNoSession(Right):
    async def load(self, key):
        return await super().load(key) or []


class DoesNotCascade(Right):
    def is_deleted(self, place, asked):
        return place == asked


class SummarisesSubagents(Right):
    def is_main(self, key):
        return True


class CountsInSeconds(Right):
    def mtime(self):
        return int(time.time())


class DeletesByPrefix(Right):
    def is_deleted(self, place, asked):
        same_session = place[0] == asked[0] and place[1].startswith(asked[1])
        return same_session and asked[2] in (None, place[2])


class DeletesSubpathsByPrefix(Right):
    def is_deleted(self, place, asked):
        return place[:2] == asked[:2] and (place[2] or "").startswith(asked[2] or "")


class IgnoresCase(Right):
    def place(self, key):
        return key["project_key"].lower(), key["session_id"], key.get("subpath")


class LoadsOnePage(Right):
    async def load(self, key):
        return (found := await super().load(key)) and found[:100]


class DropsRepeatsWithNoUuid(Right):
    def add(self, key, entries):
        super().add(key, entries)
        self.rows[self.place(key)] = list(dict.fromkeys(self.rows[self.place(key)]))


class StripsNul(Right):
    def encode(self, entry):
        return json.dumps(entry).replace("\\u0000", "")


class CutsLongText(Right):
    def encode(self, entry):
        return json.dumps({k: v[:65_535] if type(v) is str else v for k, v in entry.items()})


class DropsNulls(Right):
    def encode(self, entry):
        return json.dumps({name: value for name, value in entry.items() if value is not None})


class WritesEntryByEntry(Right):
    async def append(self, key, entries):
        for entry in entries:
            await anyio.lowlevel.checkpoint()
            await super().append(key, [entry])


class ReadsAndThenWrites(Right):
    async def append(self, key, entries):
        before = self.rows.get(self.place(key), [])
        await anyio.lowlevel.checkpoint()
        if entries:
            self.rows[self.place(key)] = [*before, *map(self.encode, entries)]
            self.summarise(key, entries)


FAULTY = Right.__subclasses__()
