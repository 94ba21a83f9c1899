"""LangGraph savers, each with one mistake of the sort that adapters ship with."""

import json
from contextlib import suppress

import anyio
from langgraph.checkpoint.memory import InMemorySaver

from tests.correct.plain_savers import QueuedSaver, config_of, place_of
from tests.faulty import faulty


def in_memory(rule):
    return faulty(rule, durability="none")


class Saver(InMemorySaver):
    def __init__(self, path):
        super().__init__()


# Saving and loading checkpoints


@in_memory("reads-match-writes")
class ForgetsUnchangedChannels(Saver):
    def put(self, config, checkpoint, metadata, new_versions):
        versions = {k: new_versions.get(k, "0") for k in checkpoint["channel_versions"]}
        slim = {**checkpoint, "channel_versions": versions}
        return super().put(config, slim, metadata, new_versions)


@in_memory("reads-match-writes")
class KeepsAnEmptiedChannel(Saver):
    def put(self, config, checkpoint, metadata, new_versions):
        parent = place_of(config)[2] and self.get(config)
        values = (parent["channel_values"] if parent else {}) | checkpoint["channel_values"]
        return super().put(config, {**checkpoint, "channel_values": values}, metadata, new_versions)


@in_memory("reads-match-writes")
class TakesTheHeadForTheParent(Saver):
    def put(self, config, checkpoint, metadata, new_versions):
        thread, ns, _ = place_of(config)
        older = [id for id in self.storage[thread][ns] if id < checkpoint["id"]]
        config = config_of(thread, ns, max(older, default=None))
        return super().put(config, checkpoint, metadata, new_versions)


@in_memory("reads-match-writes")
class LatestIsTheLastWritten(Saver):
    def get_tuple(self, config):
        thread, ns, id = place_of(config)
        id = id or next(reversed(self.storage[thread][ns]), None)
        return super().get_tuple(config_of(thread, ns, id))


@in_memory("reads-match-writes")
class FallsBackToTheLatest(Saver):
    def get_tuple(self, config):
        return super().get_tuple(config) or super().get_tuple(
            config_of(*place_of(config)[:2], None)
        )


@in_memory("reads-match-writes")
class KeepsOnlyKnownMetadata(Saver):
    def put(self, config, checkpoint, metadata, new_versions):
        known = {k: v for k, v in metadata.items() if k in ("source", "step", "parents", "run_id")}
        return super().put(config, checkpoint, known, new_versions)


@in_memory("reads-match-writes")
class SplitsNestedNamespaces(Saver):
    def put(self, config, checkpoint, metadata, new_versions):
        thread, ns, parent = place_of(config)
        super().put(config_of(thread, ns.split("|")[0], parent), checkpoint, metadata, new_versions)
        return config_of(thread, ns, checkpoint["id"])


@in_memory("reads-match-writes")
class CutsLongNamespaces(Saver):
    def put(self, config, checkpoint, metadata, new_versions):
        thread, ns, parent = place_of(config)
        super().put(config_of(thread, ns[:191], parent), checkpoint, metadata, new_versions)
        return config_of(thread, ns, checkpoint["id"])


@in_memory("reads-match-writes")
class KeysBlobsByWholeVersion(Saver):
    """Two forks of one checkpoint then share a blob."""

    def put(self, config, checkpoint, metadata, new_versions):
        return super().put(config, checkpoint, metadata, self._whole(new_versions))

    def _load_blobs(self, thread_id, checkpoint_ns, versions):
        return super()._load_blobs(thread_id, checkpoint_ns, self._whole(versions))

    def _whole(self, versions):
        return {name: int(str(version).split(".")[0]) for name, version in versions.items()}


@in_memory("reads-match-writes")
class VersionsAreUnpaddedText(Saver):
    def get_next_version(self, current, channel):
        return str(int(current or 0) + 1)


@in_memory("reads-match-writes")
class StoresValuesAsJson(Saver):
    def put(self, config, checkpoint, metadata, new_versions):
        checkpoint = json.loads(json.dumps(checkpoint, default=str))
        return super().put(config, checkpoint, metadata, new_versions)


@in_memory("values-round-trip")
class DropsFalsyValues(Saver):
    def _load_blobs(self, *args):
        return {k: v for k, v in super()._load_blobs(*args).items() if v not in ("", 0, [], {})}


@in_memory("values-round-trip")
class StripsNul(Saver):
    def put_writes(self, config, writes, *args, **kwargs):
        clean = [(k, v.replace("\0", "") if isinstance(v, str) else v) for k, v in writes]
        super().put_writes(config, clean, *args, **kwargs)


@in_memory("no-aliasing")
class CachesWhatItLoaded(Saver):
    def __init__(self, path):
        super().__init__(path)
        self.cache = {}

    def put(self, *args):
        self.cache.clear()
        return super().put(*args)

    def _load_blobs(self, thread_id, checkpoint_ns, versions):
        values = super()._load_blobs(thread_id, checkpoint_ns, versions)
        return dict(self.cache.setdefault((thread_id, checkpoint_ns, str(versions)), values))


# Pending writes


@in_memory("reads-match-writes")
class KeepsOneWritePerChannel(Saver):
    def put_writes(self, config, writes, *args, **kwargs):
        super().put_writes(config, [*dict(writes).items()], *args, **kwargs)


@in_memory("reads-match-writes")
class KeepsTheFirstInterrupt(Saver):
    def put_writes(self, config, writes, task_id, task_path=""):
        before = dict(self.writes[place_of(config)])
        super().put_writes(config, writes, task_id, task_path)
        self.writes[place_of(config)] |= before


@in_memory("reads-match-writes")
class ReplacesAllOfATasksWrites(Saver):
    def put_writes(self, config, writes, task_id, task_path=""):
        stored = self.writes[place_of(config)]
        for slot in [slot for slot in stored if slot[0] == task_id]:
            del stored[slot]
        super().put_writes(config, writes, task_id, task_path)


@in_memory("reads-match-writes")
class SortsWriteIndexesAsText(Saver):
    def _ordered_writes(self, *place):
        stored = self.writes.get(place, {})
        order = sorted(stored, key=lambda k: (stored[k][3], k[0], k[1] if k[1] < 0 else 0, str(k)))
        return [stored[slot] for slot in order]


@in_memory("reads-match-writes")
class IgnoresTheTaskPath(Saver):
    def put_writes(self, config, writes, task_id, task_path=""):
        super().put_writes(config, writes, task_id)


@in_memory("reads-match-writes")
class ClearsWritesOfTheParent(Saver):
    def put(self, config, *args):
        self.writes.pop(place_of(config), None)
        return super().put(config, *args)


@in_memory("reads-match-writes")
class ListsWithoutWrites(Saver):
    def list(self, config, **query):
        return (each._replace(pending_writes=[]) for each in super().list(config, **query))


@in_memory("reads-match-writes")
class LoadsOnePageOfWrites(Saver):
    def _ordered_writes(self, *place):
        return super()._ordered_writes(*place)[:100]


# Listing


@in_memory("paging-is-exact")
class IgnoresFalsyFilters(Saver):
    def list(self, config, *, filter=None, **query):
        truthy = {key: value for key, value in (filter or {}).items() if value}
        return super().list(config, filter=truthy, **query)


@in_memory("paging-is-exact")
class LimitsBeforeFiltering(Saver):
    def list(self, config, *, filter=None, **query):
        page = super().list(config, **query)
        return (each for each in page if (filter or {}).items() <= each.metadata.items())


@in_memory("paging-is-exact")
class FiltersBySubstring(Saver):
    def list(self, config, *, filter=None, limit=None, **query):
        wanted = [json.dumps({key: value})[1:-1] for key, value in (filter or {}).items()]
        every = super().list(config, **query)
        return [e for e in every if all(part in json.dumps(e.metadata) for part in wanted)][:limit]


@in_memory("paging-is-exact")
class BeforeIsInclusive(Saver):
    def list(self, config, *, before=None, **query):
        before = before and config_of(*place_of(before)[:2], place_of(before)[2] + "~")
        return super().list(config, before=before, **query)


@in_memory("reads-match-writes")
class ListsOnlyTheFirstPage(Saver):
    def list(self, config, *, limit=None, **query):
        return super().list(config, limit=100 if limit is None else limit, **query)


@in_memory("reads-match-writes")
class TakesTheRootNamespaceForAny(Saver):
    def list(self, config, **query):
        given = config and {"configurable": {k: v for k, v in config["configurable"].items() if v}}
        return super().list(given, **query)


# Deleting, pruning and copying


@in_memory("reads-match-writes")
class LeavesWritesBehindOnDelete(Saver):
    def delete_thread(self, thread_id):
        self.storage.pop(thread_id, None)


@in_memory("reads-match-writes")
class DeletesOnlyTheRootNamespace(Saver):
    def delete_thread(self, thread_id):
        children = {ns: saved for ns, saved in self.storage[thread_id].items() if ns}
        super().delete_thread(thread_id)
        self.storage[thread_id].update(children)


@in_memory("ids-stay-apart")
class DeletesByPrefix(Saver):
    def delete_thread(self, thread_id):
        for other in [*self.storage, thread_id]:
            if other.startswith(thread_id):
                super().delete_thread(other)


@faulty("reads-match-writes")
class PrunesAcrossNamespaces(QueuedSaver):
    def pruning(self, thread):
        head = "SELECT max(id) FROM checkpoints WHERE thread = ?"
        return self.dropping(f"thread = ? AND id < ({head})", thread, thread)


@faulty("framework-agrees", profile="quick")
class PrunesWhatADeltaChannelNeeds(QueuedSaver):
    def has_deltas(self, thread):
        return False


@faulty("reads-match-writes")
class CopiesWithoutParents(QueuedSaver):
    def copying(self, source, target):
        return [(s.replace("parent", "NULL"), *v) for s, *v in super().copying(source, target)]


@faulty("reads-match-writes")
class DeletesOnlyTheFirstRun(QueuedSaver):
    async def adelete_for_runs(self, run_ids):
        await super().adelete_for_runs(run_ids[:1])


# Databases, restarts, cancels and races


@faulty("ids-stay-apart")
class ThreadIdsIgnoreCase(QueuedSaver):
    thread_type = "TEXT COLLATE NOCASE"


@faulty("survives-reopen")
class ClearsWritesOnOpening(QueuedSaver):
    def __init__(self, path):
        super().__init__(path)
        self.transact([("DELETE FROM writes",)])


@faulty("survives-reopen")
class KeepsItsIndexInMemory(QueuedSaver):
    def __init__(self, path):
        super().__init__(path)
        self.written = set()

    async def aput(self, config, *args):
        self.written.add(place_of(config)[0])
        return await super().aput(config, *args)

    async def alist(self, config, **query):
        if config is None or place_of(config)[0] in self.written:
            async for each in super().alist(config, **query):
                yield each


@faulty("cancel-is-atomic")
class CommitsEachStatement(QueuedSaver):
    async def execute(self, *statements):
        for statement in statements:
            await super().execute(statement)


@faulty("cancel-passes-through")
class SwallowsACancel(QueuedSaver):
    async def aput_writes(self, *args, **kwargs):
        with suppress(anyio.get_cancelled_exc_class()):
            await super().aput_writes(*args, **kwargs)


@faulty("cancel-is-atomic", durability="none")
class KeepsItsLockAfterACancel(Saver):
    def __init__(self, path):
        super().__init__(path)
        self.lock = anyio.Semaphore(1)

    async def aput(self, *args):
        await self.lock.acquire()
        await anyio.sleep(0)
        self.lock.release()
        return self.put(*args)


@faulty("concurrent-calls-serialize", durability="none", race=True)
class RewritesAThreadFromAStaleCopy(Saver):
    """A thread is one document, which is fetched, changed and sent back."""

    async def aput(self, config, *args):
        thread, ns, _ = place_of(config)
        fetched = dict(self.storage[thread][ns])
        await anyio.sleep(0)
        self.storage[thread][ns] = fetched
        return self.put(config, *args)


@faulty("handles-agree")
class RemembersTheLatestThatItWrote(QueuedSaver):
    def __init__(self, path):
        super().__init__(path)
        self.latest = {}

    async def aput(self, config, *args):
        saved = self.latest[place_of(config)[:2]] = await super().aput(config, *args)
        return saved

    async def aget_tuple(self, config):
        thread, ns, id = place_of(config)
        known = None if id else self.latest.get((thread, ns))
        return (known and await super().aget_tuple(known)) or await super().aget_tuple(config)


class HoldsItsLockWhileListing(Saver):
    """It gets only advice, as LangGraph makes no call while it lists."""

    def __init__(self, path):
        super().__init__(path)
        self.lock = anyio.Semaphore(1)

    async def aget_tuple(self, config):
        async with self.lock:
            return self.get_tuple(config)

    async def alist(self, config, **query):
        async with self.lock:
            for each in list(self.list(config, **query)):
                yield each
