"""Each kind is detected from a bare factory, passes a right store and catches a wrong one."""

import pytest

import conformance
from conformance import Verdict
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


def test_a_session_store_needs_only_two_methods():
    class Least:
        def __init__(self, path):
            store = more_stores.claude_memory(path)
            self.append, self.load = store.append, store.load

    assert result_of(Least, "ids-stay-apart") == ("claude-session-store", Verdict.HOLDS)


def test_a_delete_that_also_removes_a_neighbour_is_caught():
    assert result_of(DeletesSubpathsByPrefix, "reads-match-writes")[1] == Verdict.VIOLATED
