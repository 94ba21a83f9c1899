"""LangGraph savers."""

from langgraph.checkpoint.memory import InMemorySaver

from tests.faulty import faulty


class Saver(InMemorySaver):
    def __init__(self, path):
        super().__init__()


@faulty("reads-match-writes", durability="none")
class LeavesWritesBehindOnDelete(Saver):
    def delete_thread(self, thread_id):
        self.storage.pop(thread_id, None)


@faulty("reads-match-writes", durability="none")
class ForgetsUnchangedChannels(Saver):
    def _load_blobs(self, thread_id, checkpoint_ns, versions):
        newest = max(versions.values(), default=None)
        changed = {name: version for name, version in versions.items() if version == newest}
        return super()._load_blobs(thread_id, checkpoint_ns, changed)


@faulty("paging-is-exact", durability="none")
class IgnoresFalsyFilters(Saver):
    def list(self, config, *, filter=None, **query):
        truthy = {key: value for key, value in (filter or {}).items() if value}
        return super().list(config, filter=truthy, **query)


@faulty("ids-stay-apart", durability="none")
class DeletesByPrefix(Saver):
    def delete_thread(self, thread_id):
        for other in [*self.storage, thread_id]:
            if other.startswith(thread_id):
                super().delete_thread(other)
