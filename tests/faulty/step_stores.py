"""pydantic-ai step stores: the harness' own, each time with one method gone wrong."""

from tests.faulty import faulty
from tests.faulty.patching import patched


def store_with(**methods):
    from pydantic_ai_harness.step_persistence import InMemoryStepStore

    return patched(InMemoryStepStore(), **methods)


@faulty("reads-match-writes", durability="none")
def appends_a_retried_event_again(path):
    async def append_event(store, append, event):
        store._events[event.run_id].append(event)

    return store_with(append_event=append_event)


@faulty("reads-match-writes", durability="none")
def resumes_from_the_highest_step_index(path):
    async def latest_snapshot(store, latest, **query):
        snapshots = await store.list_snapshots(**query)
        return max(snapshots, key=lambda snapshot: snapshot.step_index, default=None)

    return store_with(latest_snapshot=latest_snapshot)


@faulty("reads-match-writes", durability="none")
def hides_a_complete_snapshot_behind_an_interrupted_one(path):
    async def latest_snapshot(store, latest, *, run_id, include_interrupted=False):
        newest = await latest(run_id=run_id, include_interrupted=True)
        return newest if include_interrupted or (newest and newest.state == "complete") else None

    return store_with(latest_snapshot=latest_snapshot)


@faulty("reads-match-writes", durability="none")
def looks_for_a_complete_snapshot_among_the_last_ten(path):
    async def latest_snapshot(store, latest, *, run_id, include_interrupted=False):
        found = await latest(run_id=run_id, include_interrupted=include_interrupted)
        every = await store.list_snapshots(run_id=run_id, include_interrupted=True)
        return found if found in every[-10:] else None

    return store_with(latest_snapshot=latest_snapshot)


@faulty("ids-stay-apart", durability="none")
def keys_effects_by_the_call_id_alone(path):
    async def record_tool_effect(store, record_it, record):
        effects = store._tool_effects.items()
        store._tool_effects = {key: old for key, old in effects if key[1] != record.tool_call_id}
        await record_it(record)

    return store_with(record_tool_effect=record_tool_effect)


@faulty("paging-is-exact", durability="none")
def drops_one_of_two_filters(path):
    async def list_runs(store, list_them, *, parent_run_id=None, conversation_id=None):
        if parent_run_id is not None:
            return await list_them(parent_run_id=parent_run_id)
        return await list_them(conversation_id=conversation_id)

    return store_with(list_runs=list_runs)


@faulty("survives-full-disk")
def takes_a_key_as_used_before_its_event_is_stored(path):
    from pydantic_ai_harness.step_persistence import SqliteStepStore

    used = set()

    async def append_event(store, append, event):
        key = event.run_id, event.idempotency_key
        if event.idempotency_key is None or key not in used:
            used.add(key)
            await append(event)

    return patched(SqliteStepStore(database=path / "db.sqlite"), append_event=append_event)
