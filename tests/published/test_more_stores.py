"""Each kind is detected from a bare factory, passes a right store and catches a wrong one."""

from dataclasses import replace

import pytest

import conformance
from conformance import Verdict
from conformance.checking import check as checking
from conformance.core.scenario import step
from conformance.search.replays import Replay
from tests.like.claude_stores import DeletesSubpathsByPrefix
from tests.published import more_stores


def result_of(factory, rule):
    options = {"durability": "none", "backends": ["asyncio"], "profile": "quick", "seed": 1}
    report = conformance.check(factory, rules=[rule], jobs=1, exit_first=True, **options)
    return report.kind, report.results[0].verdict


@pytest.mark.parametrize(
    ("factory", "kind", "delete"),
    [
        (more_stores.langgraph_memory, "langgraph-store", "adelete"),
        (more_stores.strands_memory, "strands-storage", "delete"),
        (more_stores.a2a_memory, "a2a-task-store", "delete"),
        (more_stores.claude_memory, "claude-session-store", "delete"),
        (more_stores.agent_framework_memory, "agent-framework-checkpoints", "delete"),
    ],
)
def test_the_frameworks_own_store_passes_and_one_that_never_deletes_fails(factory, kind, delete):
    async def do_nothing(self, *args):
        pass

    forgetful = type("Forgetful", (type(factory(None)),), {delete: do_nothing})

    assert result_of(factory, "concurrent-calls-serialize") == (kind, Verdict.HOLDS)
    assert result_of(lambda path: forgetful(), "reads-match-writes") == (kind, Verdict.VIOLATED)


def test_a_folder_that_a_killed_write_left_is_not_held_against_strands():
    write = step("write()", key="a/b")
    kills = [[step("kill", write, changes=n), step("look"), step("read()")] for n in range(1, 5)]
    about = "", None, "strands-storage", "process", 1, "asyncio", "survives-kill", "storage"
    job = checking.Job(conformance.Subject(more_stores.strands_files), "")

    reports = [checking.replay(job, Replay(*about, steps)) for steps in kills]

    assert Verdict.VIOLATED not in {each.verdict for report in reports for each in report.results}


def test_a_session_store_needs_only_two_methods():
    class Least:
        def __init__(self, path):
            store = more_stores.claude_memory(path)
            self.append, self.load = store.append, store.load

    assert result_of(Least, "ids-stay-apart") == ("claude-session-store", Verdict.HOLDS)


def test_a_delete_that_also_removes_a_neighbour_is_caught():
    assert result_of(DeletesSubpathsByPrefix, "reads-match-writes")[1] == Verdict.VIOLATED


def with_fault(factory, fault):
    patchable = type("Faulty", (type(factory(None)),), {})

    def faulty(path):
        store = patchable()
        vars(store).update(fault(store))
        return store

    return faulty


def merges_values(store):
    async def aput(namespace, key, value):
        old = await store.aget(namespace, key)
        await type(store).aput(store, namespace, key, (old.value if old else {}) | value)

    return {"aput": aput}


def uses_only_the_first_operator(store):
    async def asearch(namespace, filter, **page):
        first = {k: dict([*v.items()][:1]) for k, v in (filter or {}).items() if type(v) is dict}
        return await type(store).asearch(store, namespace, filter=(filter or {}) | first, **page)

    return {"asearch": asearch}


def lists_one_page(store):
    async def list_keys(query):
        return (await type(store).list(store, query))[:100]

    return {"list": list_keys}


def sorts_history_by_id(store):
    async def get(task_id, context):
        if task := await type(store).get(store, task_id, context):
            task.history.sort(key=lambda each: each.message_id)
        return task

    return {"get": get}


def never_moves_the_mtime(store):
    first = {}

    async def append(key, entries):
        await type(store).append(store, key, entries)
        for each in await type(store).list_sessions(store, key["project_key"]):
            first.setdefault((key["project_key"], each["session_id"]), each)

    async def list_sessions(project_key):
        listed = await type(store).list_sessions(store, project_key)
        return [dict(first[project_key, each["session_id"]]) for each in listed]

    return {"append": append, "list_sessions": list_sessions}


def sorts_entries_by_time(store):
    async def load(key):
        entries = await type(store).load(store, key)
        timed = iter(
            sorted((e for e in entries or () if "timestamp" in e), key=lambda e: e["timestamp"])
        )
        return entries and [next(timed) if "timestamp" in each else each for each in entries]

    return {"load": load}


def makes_every_key_a_string(store):
    async def save(checkpoint):
        value = checkpoint.state["v"]
        value = {str(k): v for k, v in value.items()} if isinstance(value, dict) else value
        return await type(store).save(store, replace(checkpoint, state={"v": value}))

    return {"save": save}


def drops_pending_requests(store):
    async def save(checkpoint):
        return await type(store).save(store, replace(checkpoint, pending_request_info_events={}))

    return {"save": save}


@pytest.mark.parametrize(
    ("factory", "fault"),
    [
        (more_stores.langgraph_memory, merges_values),
        (more_stores.langgraph_memory, uses_only_the_first_operator),
        (more_stores.strands_memory, lists_one_page),
        (more_stores.a2a_memory, sorts_history_by_id),
        (more_stores.claude_memory, never_moves_the_mtime),
        (more_stores.claude_memory, sorts_entries_by_time),
        (more_stores.agent_framework_memory, makes_every_key_a_string),
        (more_stores.agent_framework_memory, drops_pending_requests),
    ],
)
def test_a_fault_that_needs_a_particular_call_is_caught(factory, fault):
    assert result_of(with_fault(factory, fault), "reads-match-writes")[1] == Verdict.VIOLATED


def joins_labels_with_colons(store):
    def split(namespace):
        return tuple(":".join(namespace).split(":"))

    async def aput(namespace, key, value):
        for each in await store.asearch((), limit=1000):
            if (split(each.namespace), each.key) == (split(namespace), key):
                await store.adelete(each.namespace, key)
        await type(store).aput(store, namespace, key, value)

    return {"aput": aput}


def matches_a_suffix_as_text(store):
    async def alist_namespaces(suffix=None, **options):
        if not suffix or "*" in suffix or options["max_depth"]:
            return await type(store).alist_namespaces(store, suffix=suffix, **options)
        found = await type(store).alist_namespaces(store, **options)
        return [each for each in found if ".".join(each).endswith(".".join(suffix))]

    return {"alist_namespaces": alist_namespaces}


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        (joins_labels_with_colons, "ids-stay-apart"),
        (matches_a_suffix_as_text, "reads-match-writes"),
    ],
)
def test_labels_that_run_together_are_caught(fault, rule):
    faulty = with_fault(more_stores.langgraph_memory, fault)

    assert result_of(faulty, rule)[1] == Verdict.VIOLATED


def test_a_store_may_say_that_it_has_no_offset():
    from langgraph.store.memory import InMemoryStore

    class WithoutOffset(InMemoryStore):
        async def asearch(self, *args, offset=0, **options):
            if offset:
                raise NotImplementedError("offset")
            return await super().asearch(*args, **options)

    options = {"durability": "none", "profile": "quick", "backends": ["asyncio"], "seed": 1}
    report = conformance.check(lambda path: WithoutOffset(), rules="reads-match-writes", **options)

    assert [each.verdict for each in report.results] == ["holds"]
