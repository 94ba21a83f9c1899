"""The references beside their nearest alternatives, taking turns so that noise hits both alike.

python -m tests.benchmarks.reference_speed [steps] [appends] [scale]
"""

import asyncio
import json
import operator
import os
import sqlite3
import sys
import tempfile
import time
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from typing import Annotated, TypedDict

from conformance.seams import Definition, ModelReply, RunRequest
from reference_impls import FileJournal, Loop, MemoryStore, SqliteStore
from reference_impls.executor import FunctionExecutor
from reference_impls.parser import JsonParser

os.environ |= {"LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}

CALL = json.dumps({"tool": "echo", "arguments": {"text": "hello " * 20}})
PAYLOAD = {"tool_name": "echo", "text": "hello " * 20}


class Model:
    def parameters(self):
        return {}

    async def call(self, request):
        return ModelReply(content=CALL)


async def echo(text: str):
    return text


class State(TypedDict):
    messages: Annotated[list, operator.add]  # plain dicts: cheaper than LangChain's messages


async def timed(work):
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


async def in_turns(rounds, *contenders):
    """The median of each contender's seconds."""
    turns = [[await contender() for contender in contenders] for _ in range(rounds)]
    return [median(seconds) for seconds in zip(*turns, strict=True)]


def row(what, first, second, target=""):
    print(f"{what:<44}{first * 1e6:>9,.0f}{second * 1e6:>11,.0f}{second / first:>8.1f}  {target}")


def heading(what, first, second):
    print(f"\n{what:<44}{first:>9}{second:>11}{'ratio':>8}  target")


def new_file(folder):
    return folder / f"{uuid.uuid4().hex}.sqlite"


async def loop_step(folder, synchronous, steps):
    store = SqliteStore(new_file(folder), synchronous=synchronous) if synchronous else MemoryStore()
    await store.read("warm")
    definition = Definition(
        model=Model(), parser=JsonParser(), executor=FunctionExecutor([echo]), store=store
    )
    seconds = await timed(
        Loop().run(definition, RunRequest(run_id="r", messages=(), max_steps=steps))
    )
    assert len(await store.read("r")) == 4 * steps + 2
    if synchronous:
        await store.aclose()
    return seconds / steps


async def langgraph_step(folder, synchronous, steps):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    if not synchronous:
        return await run_graph(InMemorySaver(), steps)
    async with AsyncSqliteSaver.from_conn_string(str(new_file(folder))) as saver:
        await saver.setup()
        await saver.conn.execute(f"PRAGMA synchronous = {synchronous}")
        return await run_graph(saver, steps)


async def run_graph(saver, steps):
    from langgraph.graph import END, START, StateGraph

    async def model(state):
        return {"messages": [{"role": "assistant", "content": CALL}]}

    async def tool(state):
        arguments = json.loads(state["messages"][-1]["content"])["arguments"]
        return {"messages": [{"role": "user", "content": await echo(**arguments)}]}

    async def route(state):
        return "model" if len(state["messages"]) < 2 * steps else END

    builder = StateGraph(State).add_node(model).add_node(tool)
    builder.add_edge(START, "model").add_edge("model", "tool").add_conditional_edges("tool", route)
    graph = builder.compile(checkpointer=saver)
    config = {"configurable": {"thread_id": "r"}, "recursion_limit": 2 * steps + 2}
    seconds = await timed(graph.ainvoke({"messages": []}, config, durability="sync"))
    assert len((await graph.aget_state(config)).values["messages"]) == 2 * steps
    return seconds / steps


async def steps(folder):
    heading("A model-and-tool step, in µs", "Loop", "LangGraph")
    for synchronous, target in ((None, 5), ("NORMAL", 2), ("FULL", 2)):
        for count, rounds in ((50, 5), (500, 1)):
            contenders = (
                partial(step, folder, synchronous, count) for step in (loop_step, langgraph_step)
            )
            where = f"SQLite, synchronous={synchronous}" if synchronous else "in memory"
            row(f"{where}, {count} steps", *await in_turns(rounds, *contenders), f">= {target}")


async def appends(folder):
    from pydantic_ai_harness.step_persistence import SqliteStepStore, StepEvent

    journal = FileJournal(folder / "appends")

    async def compare(what, store, target=""):
        def theirs():
            event = StepEvent(run_id="r", kind="tool_call_started", step_index=1, metadata=PAYLOAD)
            return timed(store.append_event(event))

        def ours():
            return timed(journal.append("r", "tool_call_requested", PAYLOAD))

        row(what, *await in_turns(500, ours, theirs), target)

    heading("A synced append, in µs", "journal", "StepStore")
    await compare(
        "SqliteStepStore(database=...)", SqliteStepStore(database=new_file(folder)), ">= 2"
    )
    with closing(
        sqlite3.connect(new_file(folder), isolation_level=None, check_same_thread=False)
    ) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        await compare("given an open WAL connection", SqliteStepStore(connection=db))


async def journal_of(folder, length):
    """One real event, then copies of its line: appending a million would take minutes."""
    await FileJournal(folder).append("r", "tool_call_requested", PAYLOAD)
    with (folder / "r" / "events.jsonl").open("rb+") as file:
        rest = file.read().removeprefix(b'{"seq":1,')
        file.writelines(b'{"seq":%d,%b' % (seq, rest) for seq in range(2, length + 1))
        file.flush()
        os.fsync(file.fileno())
    return folder, length


async def scale(folder):
    random = Random(1)

    async def page(folder, **cursor):
        assert len(await FileJournal(folder).read_events("r", limit=100, **cursor)) == 100

    # Every call opens the journal afresh, so each figure includes a reopen.
    operations = {
        "reopen and read the newest event": lambda folder, _: FileJournal(folder).read_events(
            "r", before_seq=10**9, limit=1
        ),
        "first page": lambda folder, _: page(folder),
        "newest page": lambda folder, length: page(folder, before_seq=length + 1),
        "random page, forwards": lambda folder, length: page(
            folder, after_seq=random.randrange(length - 100)
        ),
        "random page, backwards": lambda folder, length: page(
            folder, before_seq=random.randrange(101, length)
        ),
        "append": lambda folder, _: FileJournal(folder).append("r", "noted", PAYLOAD),
    }
    journals = [await journal_of(folder / str(length), length) for length in (1_000, 1_000_000)]
    heading("The journal at two lengths, in µs", "1,000", "1,000,000")
    for what, operation in operations.items():
        contenders = (lambda each=each, work=operation: timed(work(*each)) for each in journals)
        row(what, *await in_turns(200, *contenders), "about 1")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, appends, scale)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            asyncio.run(parts[name](Path(scratch)))
