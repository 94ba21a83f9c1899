"""Each published recipe works, and its row in docs/recipes.md is what the kit finds."""

import pytest

from conformance.core.scenario import step
from tests.commands import ROOT
from tests.recipes import table
from tests.recipes.playing import play
from tests.recipes.table import kill

# One for each framework, and none whose cells depend on how a race goes.
ROWS = [
    "LangGraph, `sync`, `messages`",
    "DBOS, a workflow's stream",
    "pydantic-ai, `SnapshotSavedEvent`",
    "OpenAI Agents, `on_tool_end`",
    "ADK, events of `run_async`",
]


@pytest.mark.parametrize("row", ROWS)
def test_the_docs_say_what_it_does(row):
    line = f"| {row} | {' | '.join(table.cells(row))} |"

    assert line in (ROOT / "docs/recipes.md").read_text().splitlines()


def test_the_docs_say_what_a_raising_observer_and_a_change_do():
    row = "LangGraph, `sync`"  # each row takes nine processes
    line = f"| {row} | {' | '.join(table.framework_cells(row))} |"

    assert line in (ROOT / "docs/recipes.md").read_text().splitlines()


@pytest.mark.parametrize("row", ROWS)
def test_it_waits_for_decisions_and_keeps_the_turn(row):
    start = step("start", calls=[1, 1], gated=["1", "2"])
    refusal = kill(step("decide", refused=True), "return")

    [client] = play(table.subject(row), [start, step("decide"), refusal, step("follow_up")])

    assert client.ignored == []
    assert client.tally.exercised["approval-gates-effect"] == 2
    assert client.tally.exercised["turns-are-kept"] == 1
