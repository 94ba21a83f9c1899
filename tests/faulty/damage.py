"""Stores that let one spoiled record, or a lock that is held for a moment, cost sound data."""

import base64
import json
import sqlite3
import zlib
from contextlib import closing, suppress

from tests.correct.storage_designs import FramedLog, LogStore
from tests.faulty import faulty
from tests.faulty.openai_sessions import ListSession

_COLUMNS = "id INTEGER PRIMARY KEY AUTOINCREMENT, session, body"  # no id is used twice


class RowSession:
    """Right about damage and locks: it skips a row that it cannot read, and waits for a lock."""

    patience = 5

    def __init__(self, path, session_id):
        self.session_id, self.file = session_id, path / "db"
        self.run(f"CREATE TABLE IF NOT EXISTS items ({_COLUMNS})")

    def run(self, query, *args):
        with closing(sqlite3.connect(self.file, timeout=self.patience, autocommit=True)) as db:
            return db.execute(query, args).fetchall()

    def encode(self, item):
        return json.dumps(item)

    def decode(self, body):
        return json.loads(body)

    def rows(self, limit=-1):
        query = "SELECT id, body FROM items WHERE session = ? ORDER BY id DESC LIMIT ?"
        return self.run(query, self.session_id, limit)[::-1]

    def readable(self, rows):
        items = {}
        for number, body in rows:
            with suppress(ValueError, zlib.error):
                items[number] = self.decode(body)
        return items

    async def get_items(self, limit=None):
        items = list(self.readable(self.rows()).values())
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items):
        bodies = json.dumps([self.encode(item) for item in items])
        query = "INSERT INTO items (session, body) SELECT ?, value FROM json_each(?)"
        self.run(query, self.session_id, bodies)

    async def pop_item(self):
        while rows := self.readable(self.rows()):
            number = max(rows)
            # Another process may have popped that row since it was read.
            if self.run("DELETE FROM items WHERE id = ? RETURNING id", number):
                return rows[number]
        return None

    async def clear_session(self):
        self.run("DELETE FROM items WHERE session = ?", self.session_id)


@faulty("damage-stays-local")
class LimitsBeforeItSkips(RowSession):
    async def get_items(self, limit=None):
        return list(self.readable(self.rows(-1 if limit is None else limit)).values())


@faulty("damage-stays-local")
class PopsTwoOnMeetingDamage(RowSession):
    async def pop_item(self):
        if not self.readable(self.rows(1)):
            await super().pop_item()
        return await super().pop_item()


@faulty("damage-stays-local")
class TakesOneBadTokenForAWrongKey(RowSession):
    """Its records are opaque, and a broken envelope raises, so only damage inside one shows it."""

    def encode(self, item):
        return json.dumps([base64.b64encode(zlib.compress(json.dumps(item).encode())).decode()])

    def readable(self, rows):
        tokens = {number: base64.b64decode(json.loads(body)[0]) for number, body in rows}
        try:
            return {number: json.loads(zlib.decompress(each)) for number, each in tokens.items()}
        except zlib.error:
            return {}


@faulty("damage-stays-local")
class StartsAfreshOnABadFile(ListSession):
    def __init__(self, path, session_id):
        super().__init__(path, session_id)
        self.file = path / session_id.encode().hex()
        with suppress(FileNotFoundError, ValueError):
            self.items = json.loads(self.file.read_text())

    def close(self):
        self.file.write_text(json.dumps(self.items))

    async def add_items(self, items):
        await super().add_items(items)
        self.close()


@faulty("damage-stays-local")
def takes_damage_for_a_torn_tail(path):
    class Log(FramedLog):
        def refuse_damage(self, data):
            pass

    return LogStore(Log(path))


class ImpatientSession(RowSession):
    patience = 0


@faulty("handles-agree")
class DropsAWriteThatMeetsALock(ImpatientSession):
    async def add_items(self, items):
        with suppress(sqlite3.OperationalError):
            await super().add_items(items)
