"""LangGraph changes a join's barrier while the checkpoint that holds it waits to be saved."""

import asyncio
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph


class SlowSaver(InMemorySaver):
    async def aput(self, *args):
        await asyncio.sleep(0.3)
        return await super().aput(*args)


class State(TypedDict):
    value: int


async def nothing(state):
    return {}


async def next_nodes(saver):
    builder = StateGraph(State)
    for name in ("left", "right", "join"):
        builder.add_node(name, nothing)
    builder.add_edge(START, "left").add_edge(START, "right").add_edge(["left", "right"], "join")
    graph, config = builder.compile(saver), {"configurable": {"thread_id": "a"}}
    await graph.ainvoke({"value": 1}, config)
    _, before_the_join, *_ = [each async for each in graph.aget_state_history(config)]
    await graph.ainvoke({"value": 2}, before_the_join.config)
    return [each.next async for each in graph.aget_state_history(config)]


quick, slow = asyncio.run(next_nodes(InMemorySaver())), asyncio.run(next_nodes(SlowSaver()))
assert quick != slow
print(f"the history says {slow} over a slow saver, and {quick} over a quick one")
