"""LangGraph savers unlike the published ones: async with every optional method, and shallow."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import anyio.to_thread
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver

_TABLES = """
CREATE TABLE IF NOT EXISTS checkpoints (
    thread {0}, ns TEXT, id TEXT, parent TEXT, run TEXT, type TEXT, body BLOB,
    PRIMARY KEY (thread, ns, id));
CREATE TABLE IF NOT EXISTS writes (
    thread {0}, ns TEXT, id TEXT, path TEXT, task TEXT, idx INT, channel TEXT, type TEXT, body BLOB,
    PRIMARY KEY (thread, ns, id, task, idx));
"""


def config_of(thread, ns, id):
    return {"configurable": {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": id}}


def place_of(config):
    place = config["configurable"]
    return place["thread_id"], place.get("checkpoint_ns", ""), place.get("checkpoint_id")


class QueuedSaver(BaseCheckpointSaver):
    """One worker runs each transaction in turn, so a cancel can neither split nor reorder them."""

    thread_type = "TEXT"

    def __init__(self, path):
        super().__init__()
        self.db = sqlite3.connect(path / "saver.db", check_same_thread=False, timeout=3)
        self.db.executescript("PRAGMA journal_mode=WAL;" + _TABLES.format(self.thread_type))
        self.worker = ThreadPoolExecutor(1)

    def close(self):
        self.worker.shutdown()
        self.db.close()

    async def in_turn(self, function, *args):
        return await anyio.to_thread.run_sync(self.worker.submit(function, *args).result)

    async def execute(self, *statements):
        await self.in_turn(self.transact, statements)

    def transact(self, statements):
        with self.db:
            for sql, *values in statements:
                self.db.execute(sql, values)

    def select(self, thread, ns, id, before, filter, limit):
        given = {"thread =": thread, "ns =": ns, "id =": id, "id <": before}
        given = {test: value for test, value in given.items() if value is not None}
        where = " AND ".join([f"{test} ?" for test in given] or ["1"])
        query = f"SELECT * FROM checkpoints WHERE {where} ORDER BY id DESC"
        found = []
        with self.db:
            self.db.execute("BEGIN")
            for row in self.db.execute(query, [*given.values()]):
                if len(found) == limit:
                    break
                each = self.load(*row)
                if (filter or {}).items() <= each.metadata.items():
                    found.append(each)
        return found

    def load(self, thread, ns, id, parent, run, *body):
        checkpoint, metadata = self.serde.loads_typed(body)
        rows = self.db.execute(
            "SELECT task, channel, type, body FROM writes WHERE (thread, ns, id) = (?, ?, ?) "
            "ORDER BY path, task, idx",
            (thread, ns, id),
        )
        writes = [(task, channel, self.serde.loads_typed(body)) for task, channel, *body in rows]
        parent = parent and config_of(thread, ns, parent)
        return CheckpointTuple(config_of(thread, ns, id), checkpoint, metadata, parent, writes)

    async def aget_tuple(self, config):
        found = await self.in_turn(self.select, *place_of(config), None, None, 1)
        return found[0] if found else None

    async def alist(self, config, *, filter=None, before=None, limit=None):
        scope = map((config or {}).get("configurable", {}).get, ("thread_id", "checkpoint_ns"))
        before = before and before["configurable"]["checkpoint_id"]  # it may name no thread
        for each in await self.in_turn(self.select, *scope, None, before, filter, limit):
            yield each

    async def aput(self, config, checkpoint, metadata, new_versions):
        thread, ns, parent = place_of(config)
        row = thread, ns, checkpoint["id"], parent, metadata.get("run_id")
        body = self.serde.dumps_typed([checkpoint, config.get("metadata", {}) | metadata])
        await self.execute(("REPLACE INTO checkpoints VALUES (?,?,?,?,?,?,?)", *row, *body))
        return config_of(thread, ns, checkpoint["id"])

    async def aput_writes(self, config, writes, task_id, task_path=""):
        statements = []
        for index, (channel, value) in enumerate(writes):
            verb = "REPLACE" if channel in WRITES_IDX_MAP else "INSERT OR IGNORE"
            slot = *place_of(config), task_path, task_id, WRITES_IDX_MAP.get(channel, index)
            sql = f"{verb} INTO writes VALUES (?,?,?,?,?,?,?,?,?)"
            statements.append((sql, *slot, channel, *self.serde.dumps_typed(value)))
        await self.execute(*statements)

    async def adelete_thread(self, thread_id):
        await self.execute(*self.wiping(thread_id))

    async def adelete_for_runs(self, run_ids):
        await self.execute(*(each for run in run_ids for each in self.dropping("run = ?", run)))

    async def aprune(self, thread_ids, *, strategy="keep_latest"):
        if strategy == "delete":
            await self.execute(*(each for thread in thread_ids for each in self.wiping(thread)))
        else:
            await self.in_turn(self.keep_latest, thread_ids)

    def keep_latest(self, threads):
        plain = [thread for thread in threads if not self.has_deltas(thread)]
        self.transact([each for thread in plain for each in self.pruning(thread)])

    def has_deltas(self, thread):
        """A DeltaChannel is rebuilt from a checkpoint's ancestors, so its thread is left whole."""
        saved = self.select(thread, None, None, None, None, None)
        return any("counters_since_delta_snapshot" in each.metadata for each in saved)

    async def acopy_thread(self, source_thread_id, target_thread_id):
        await self.execute(*self.copying(source_thread_id, target_thread_id))

    def wiping(self, thread):
        return [(f"DELETE FROM {t} WHERE thread = ?", thread) for t in ("checkpoints", "writes")]

    def dropping(self, where, *values):
        doomed = f"(thread, ns, id) IN (SELECT thread, ns, id FROM checkpoints WHERE {where})"
        return [(f"DELETE FROM {t} WHERE {doomed}", *values) for t in ("writes", "checkpoints")]

    def pruning(self, thread):
        heads = "SELECT max(id) FROM checkpoints WHERE thread = ? GROUP BY ns"
        return self.dropping(f"thread = ? AND id NOT IN ({heads})", thread, thread)

    def copying(self, source, target):
        columns = {
            "checkpoints": "ns, id, parent, run, type, body",
            "writes": "ns, id, path, task, idx, channel, type, body",
        }
        return [
            (f"INSERT INTO {table} SELECT ?, {rest} FROM {table} WHERE thread = ?", target, source)
            for table, rest in columns.items()
        ]


class LatestOnly(InMemorySaver):
    """It keeps no history, on purpose."""

    def __init__(self, path):
        super().__init__()

    def put(self, config, checkpoint, metadata, new_versions):
        thread, ns, _ = place_of(config)
        saved = super().put(config_of(thread, ns, None), checkpoint, metadata, new_versions)
        self.storage[thread][ns] = dict([max(self.storage[thread][ns].items())])
        return saved
