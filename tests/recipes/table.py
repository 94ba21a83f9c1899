"""Prints the table in docs/recipes.md: `python -m tests.recipes.table [PROFILE]`."""

import contextlib
import pkgutil
import sys
import tempfile
from functools import partial

import conformance
from conformance import Verdict

REFERENCE = "reference_impls.recipe:Recipe"
LANGGRAPH = "conformance.recipes.published.langgraph:Recipe"
DBOS = "conformance.recipes.published.dbos:Recipe"
PYDANTIC_AI = "conformance.recipes.published.pydantic_ai:Recipe"
OPENAI_AGENTS = "conformance.recipes.published.openai_agents:Recipe"
SYNC = {"durability": "sync"}
TWO_CHANNELS = {"channel": ["updates", "custom"]}

ROWS = {
    "The reference loop": (REFERENCE, {}),
    "LangGraph, default durability, `updates`": (LANGGRAPH, {}),
    "LangGraph, `exit`, `updates`": (LANGGRAPH, {"durability": "exit"}),
    "LangGraph, `sync`, `updates`": (LANGGRAPH, SYNC),
    "LangGraph, `sync`, `updates`, parallel nodes": (LANGGRAPH, SYNC | {"shape": "parallel"}),
    "LangGraph, `sync`, `updates` and `custom`": (LANGGRAPH, SYNC | TWO_CHANNELS),
    "LangGraph, `sync`, `checkpoints`": (LANGGRAPH, SYNC | {"channel": "checkpoints"}),
    "DBOS, observer in the workflow body": (DBOS, {}),
    "pydantic-ai, `StepPersistence`, tool results": (PYDANTIC_AI, {}),
    "OpenAI Agents, `on_tool_end`": (OPENAI_AGENTS, {}),
}
# Each rule's heading, and what to say when it holds and when it does not.
COLUMNS = {
    "write-before-emit": ("Stored before it is shown", "yes", "no"),
    "no-reemit-on-resume": ("Shown again on resume", "no", "yes"),
    "sink-failure-contained": ("A raising observer", "is contained", None),
    "snapshot-mismatch": ("A changed setting", "is rejected", None),
}


def cells(row, rules=tuple(COLUMNS), profile="quick"):
    target, options = ROWS[row]
    recipe = partial(pkgutil.resolve_name(target), **options)
    subject = conformance.Subject(recipe, profile=profile, backends=["asyncio"], seed=1)
    # The rows share a name, so one's saved failures must not be tried in the next.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        report = conformance.check(subject, rules=rules)
    results = {result.rule: result for result in report.results}
    return [_cell(results[rule]) for rule in rules]


def _cell(result):
    _, holds, violated = COLUMNS[result.rule]
    if result.verdict != Verdict.VIOLATED:
        return holds if result.verdict == Verdict.HOLDS else f"{result.verdict}: {result.message}"
    messages = sorted(each.message for each in result.counterexamples)
    return violated or "; ".join(
        text.removeprefix("a raising observer ").removeprefix("a changed ") for text in messages
    )


if __name__ == "__main__":
    print("| Runtime and channel |", " | ".join(each[0] for each in COLUMNS.values()), "|")
    print("|---" * (1 + len(COLUMNS)) + "|")
    for row in ROWS:
        found = cells(row, profile=sys.argv[1] if sys.argv[1:] else "default")
        print(f"| {row} |", " | ".join(found), "|", flush=True)
