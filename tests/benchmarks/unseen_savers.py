"""How many faults does `quick` find in savers that were written without a look at the kit's checks?

    python -m tests.benchmarks.unseen_savers

Each variant of `TableSaver` has one fault. The set was fixed before the kit was first run on it.
`quick` then caught 19, of which `OneBatchOfWrites` only by a slip that has since been removed. The
kit has been mended for most of the rest, so today's figure is no longer a blind one.

Three are left. LangGraph never puts one checkpoint twice, so `SecondPutIgnored` harms no graph.
`ItemSizeLimit` refuses loudly, which the kit allows, and `IgnoresRunMetadata` gets advice.
"""

import asyncio
import contextlib
import copy
import fnmatch
import random
import tempfile
import threading

from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    CheckpointTuple,
    get_checkpoint_id,
    get_checkpoint_metadata,
)

import conformance


def address(thread, ns, checkpoint_id):
    return {
        "configurable": {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": checkpoint_id}
    }


class TableSaver(BaseCheckpointSaver):
    """A right saver with three tables, each keyed first by thread and namespace."""

    def __init__(self, path=None):
        super().__init__()
        self.lock = threading.RLock()
        self.checkpoints, self.blobs, self.writes = {}, {}, {}

    def scope(self, config):
        return config["configurable"]["thread_id"], config["configurable"].get("checkpoint_ns", "")

    def dump(self, value):
        return self.serde.dumps_typed(value)

    def stored_metadata(self, config, metadata):
        return get_checkpoint_metadata(config, metadata)

    def put(self, config, checkpoint, metadata, new_versions):
        scope, values = self.scope(config), checkpoint["channel_values"]
        blobs = {
            (*scope, name, v): self.dump(values[name])
            for name, v in new_versions.items()
            if name in values
        }
        row = (
            self.dump({**checkpoint, "channel_values": {}}),
            self.dump(self.stored_metadata(config, metadata)),
            get_checkpoint_id(config),
        )
        with self.lock:
            self.blobs.update(blobs)
            self.checkpoints[*scope, checkpoint["id"]] = row
        given = config["configurable"]
        return address(given["thread_id"], given.get("checkpoint_ns", ""), checkpoint["id"])

    def merge(self, rows, writes, task_id, task_path):
        for position, (channel, value) in enumerate(writes):
            index = WRITES_IDX_MAP.get(channel, position)
            if index < 0 or (task_id, index) not in rows:
                rows[task_id, index] = (task_path, task_id, index, channel, self.dump(value))
        return rows

    def put_writes(self, config, writes, task_id, task_path=""):
        key = (*self.scope(config), get_checkpoint_id(config))
        with self.lock:
            self.writes[key] = self.merge(
                dict(self.writes.get(key, {})), writes, task_id, task_path
            )

    def write_rows(self, key):
        return sorted(self.writes.get(key, {}).values())

    def load(self, key):
        loads, scope = self.serde.loads_typed, key[:2]
        body, metadata, parent = self.checkpoints[key]
        checkpoint = loads(body)
        for name, version in checkpoint["channel_versions"].items():
            if blob := self.blobs.get((*scope, name, version)):
                checkpoint["channel_values"][name] = loads(blob)
        writes = [
            (task, channel, loads(value)) for _, task, _, channel, value in self.write_rows(key)
        ]
        return CheckpointTuple(
            address(*key), checkpoint, loads(metadata), parent and address(*scope, parent), writes
        )

    def get_tuple(self, config):
        scope = self.scope(config)
        with self.lock:
            wanted = get_checkpoint_id(config) or max(
                (k[2] for k in self.checkpoints if k[:2] == scope), default=None
            )
            return self.load((*scope, wanted)) if (*scope, wanted) in self.checkpoints else None

    def scan(self, config):
        keys = sorted(self.checkpoints, key=lambda key: key[2], reverse=True)
        if not config:
            return keys
        width = 2 if "checkpoint_ns" in config["configurable"] else 1
        scope, wanted = self.scope(config)[:width], get_checkpoint_id(config)
        return [key for key in keys if key[:width] == scope and wanted in (None, key[2])]

    def matches(self, metadata, filter):
        return all(metadata.get(name) == value for name, value in filter.items())

    def list(self, config, *, filter=None, before=None, limit=None):
        with self.lock:
            keys = [
                key for key in self.scan(config) if not before or key[2] < get_checkpoint_id(before)
            ]
            found = [
                each for each in map(self.load, keys) if self.matches(each.metadata, filter or {})
            ]
        yield from found[:limit]

    def drop(self, doomed):
        with self.lock:
            for table in (self.checkpoints, self.blobs, self.writes):
                for key in [key for key in table if doomed(key)]:
                    del table[key]

    def delete_thread(self, thread_id):
        self.drop(lambda key: key[0] == thread_id)

    def get_next_version(self, current, channel=None):
        return f"{int(current.split('.')[0]) + 1 if current else 1:032}.{random.random():016}"

    async def aput(self, config, checkpoint, metadata, new_versions):
        return self.put(config, checkpoint, metadata, new_versions)

    async def aput_writes(self, config, writes, task_id, task_path=""):
        self.put_writes(config, writes, task_id, task_path)

    async def aget_tuple(self, config):
        return self.get_tuple(config)

    async def alist(self, config, **query):
        for each in self.list(config, **query):
            yield each

    async def adelete_thread(self, thread_id):
        self.delete_thread(thread_id)


class DeletesByPrefix(TableSaver):
    """Deleting user-1 also deletes user-10."""

    def delete_thread(self, thread_id):
        self.drop(lambda key: key[0].startswith(thread_id))


class ThreadIsAPattern(TableSaver):
    """Lists with Redis's KEYS, and does not escape the thread."""

    def scan(self, config):
        if not config:
            return super().scan(config)
        thread = config["configurable"]["thread_id"]
        threads = {key[0] for key in self.checkpoints if fnmatch.fnmatchcase(key[0], thread)}
        scan = super().scan
        return [
            k
            for t in sorted(threads)
            for k in scan({"configurable": config["configurable"] | {"thread_id": t}})
        ]


class CaseBlindThreads(TableSaver):
    """MySQL's default collation: threads that differ in case are one thread."""

    def scope(self, config):
        thread, ns = super().scope(config)
        return next(
            (key[0] for key in [*self.checkpoints] if key[0].lower() == thread.lower()), thread
        ), ns


class ShortNamespaceColumn(TableSaver):
    """VARCHAR(150), which four nested subgraphs overflow."""

    def put(self, config, checkpoint, metadata, new_versions):
        if len(self.scope(config)[1]) > 150:
            raise ValueError("Data too long for column 'checkpoint_ns'")
        return super().put(config, checkpoint, metadata, new_versions)


class ItemSizeLimit(TableSaver):
    """DynamoDB's 400 kB for one item."""

    def dump(self, value):
        kind, data = super().dump(value)
        if len(data) > 400_000:
            raise ValueError("Item size has exceeded the maximum allowed size")
        return kind, data


class FirstPageOfHistory(TableSaver):
    """Never asks for the second page of 100."""

    def scan(self, config):
        return super().scan(config)[:100]


class FirstPageOfWrites(TableSaver):
    """A search that gives 100 results at most, which a wide fan-out exceeds."""

    def write_rows(self, key):
        return super().write_rows(key)[:100]


class OneBatchOfWrites(TableSaver):
    """Sends one batch of 25, and not the rest."""

    def put_writes(self, config, writes, task_id, task_path=""):
        super().put_writes(config, [*writes][:25], task_id, task_path)


class IndexSortsAsText(TableSaver):
    """A task's write 10 comes before its write 2."""

    def write_rows(self, key):
        return sorted(
            super().write_rows(key), key=lambda row: (*row[:2], min(row[2], 0), str(row[2]))
        )


class CountingVersions(TableSaver):
    """Inherits integer versions, so two forks share a blob."""

    get_next_version = BaseCheckpointSaver.get_next_version


class UnpaddedVersions(TableSaver):
    """Version 10 sorts before version 9."""

    def get_next_version(self, current, channel=None):
        return super().get_next_version(current).lstrip("0")


class FilterSkipsFalsy(TableSaver):
    """`if value:` drops the condition step=0."""

    def matches(self, metadata, filter):
        return super().matches(metadata, {name: value for name, value in filter.items() if value})


class FiltersIndexedFieldsOnly(TableSaver):
    """Ignores a condition on a key of the user's own."""

    def matches(self, metadata, filter):
        return super().matches(
            metadata, {k: v for k, v in filter.items() if k in {"source", "step", "run_id"}}
        )


class IgnoresRunMetadata(TableSaver):
    """What the caller puts in the config's metadata cannot be found in the history."""

    def stored_metadata(self, config, metadata):
        return metadata


class NoneIsEmpty(TableSaver):
    """A channel that holds None comes back unset."""

    def put(self, config, checkpoint, metadata, new_versions):
        values = {
            name: value for name, value in checkpoint["channel_values"].items() if value is not None
        }
        return super().put(config, {**checkpoint, "channel_values": values}, metadata, new_versions)


class KeepsFirstResume(TableSaver):
    """Only errors and interrupts are replaced, so the answer to a second interrupt is lost."""

    def merge(self, rows, writes, task_id, task_path):
        fresh = super().merge({}, writes, task_id, task_path)
        return (
            rows | fresh
            if all(channel in {"__error__", "__interrupt__"} for channel, _ in writes)
            else fresh | rows
        )


class OneWritePerChannel(TableSaver):
    """A task's two Sends become one."""

    def write_rows(self, key):
        return [*{(row[1], row[3]): row for row in super().write_rows(key)}.values()]


class StaleLatestCache(TableSaver):
    """Caches the latest checkpoint, and `put_writes` does not clear the cache."""

    def __init__(self, path=None):
        super().__init__()
        self.cache = {}

    def get_tuple(self, config):
        if get_checkpoint_id(config):
            return super().get_tuple(config)
        with self.lock:
            if self.scope(config) not in self.cache:
                self.cache[self.scope(config)] = super().get_tuple(config)
            return copy.deepcopy(self.cache[self.scope(config)])

    def put(self, config, checkpoint, metadata, new_versions):
        with self.lock:
            self.cache.clear()
            return super().put(config, checkpoint, metadata, new_versions)

    def delete_thread(self, thread_id):
        with self.lock:
            self.cache.clear()
            super().delete_thread(thread_id)


class DotsInChannelNames(TableSaver):
    """Escapes dots in field names for MongoDB, and never puts them back."""

    def put(self, config, checkpoint, metadata, new_versions):
        seen = {
            node.replace(".", "_"): versions
            for node, versions in checkpoint["versions_seen"].items()
        }
        versions = {
            name.replace(".", "_"): version
            for name, version in checkpoint["channel_versions"].items()
        }
        escaped = {**checkpoint, "versions_seen": seen, "channel_versions": versions}
        return super().put(config, escaped, metadata, new_versions)


class UnknownIdGivesLatest(TableSaver):
    """Falls back to the latest checkpoint when the one asked for is not there."""

    def get_tuple(self, config):
        return super().get_tuple(config) or super().get_tuple(address(*self.scope(config), None))


class RacyWritesDocument(TableSaver):
    """Reads, changes and writes one document of writes, so parallel tasks overwrite each other."""

    async def aput_writes(self, config, writes, task_id, task_path=""):
        key = (*self.scope(config), get_checkpoint_id(config))
        rows = self.merge(dict(self.writes.get(key, {})), writes, task_id, task_path)
        await asyncio.sleep(0)
        self.writes[key] = rows


class SecondPutIgnored(TableSaver):
    """ON CONFLICT DO NOTHING, where LangGraph's savers update the checkpoint."""

    def put(self, config, checkpoint, metadata, new_versions):
        key = (*self.scope(config), checkpoint["id"])
        return (
            address(*key)
            if key in self.checkpoints
            else super().put(config, checkpoint, metadata, new_versions)
        )


class SwallowsSerializerErrors(TableSaver):
    """Stores the text of a value that cannot be serialized, and reports success."""

    def dump(self, value):
        try:
            return super().dump(value)
        except TypeError:
            return super().dump(str(value))


class PruneSeversDeltas(TableSaver):
    """Keeps just the latest checkpoint, so a DeltaChannel comes back empty."""

    def prune(self, thread_ids, *, strategy="keep_latest"):
        with self.lock:
            latest = (
                {key[:2]: key for key in sorted(self.checkpoints)}
                if strategy == "keep_latest"
                else {}
            )
            self.drop(
                lambda k: (
                    k[0] in thread_ids
                    and (k[:2] not in latest or (len(k) == 3 and k < latest[k[:2]]))
                )
            )

    async def aprune(self, thread_ids, *, strategy="keep_latest"):
        self.prune(thread_ids, strategy=strategy)


class CopyForgetsSubgraphWrites(TableSaver):
    """A copy of a thread that waits inside a subgraph has lost its interrupt."""

    def copy_thread(self, source_thread_id, target_thread_id):
        with self.lock:
            for table in (self.checkpoints, self.blobs, self.writes):
                keys = [
                    key
                    for key in table
                    if key[0] == source_thread_id and not (table is self.writes and key[1])
                ]
                table.update({(target_thread_id, *key[1:]): table[key] for key in keys})

    async def acopy_thread(self, source_thread_id, target_thread_id):
        self.copy_thread(source_thread_id, target_thread_id)


FAULTY = TableSaver.__subclasses__()


def quick_catches(saver):
    options = {"durability": "none", "profile": "quick", "backends": ["asyncio"], "seed": 1}
    report = conformance.check(saver, exit_first=True, jobs=1, **options)
    return any(result.verdict == "violated" for result in report.results)


def main():
    from tests.benchmarks.against_langgraph_suite import peer_catches

    for name, catches in [("quick", quick_catches), ("LangGraph's suite", peer_catches)]:
        missed = []
        for saver in [TableSaver, *FAULTY]:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                if not catches(saver):
                    missed.append(saver)
        alarm = "" if TableSaver in missed else ", and fails the right saver"
        names = [saver.__name__ for saver in missed if saver is not TableSaver]
        print(f"{name} catches {len(FAULTY) - len(names)} of {len(FAULTY)}{alarm}")
        print("  missed:", ", ".join(names) or "none", flush=True)


if __name__ == "__main__":
    main()
