"""LangGraph with its SQLite saver. The observer reads `astream`."""

import operator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Durability, Send, StreamMode
from langsmith import tracing_context

from conformance.recipes import World


class State(TypedDict):
    history: Annotated[list[str], operator.add]
    calls: list[str]


@dataclass
class Recipe:
    path: Path
    durability: Durability = "async"  # LangGraph's default
    channel: StreamMode | list[StreamMode] = "updates"
    shape: Literal["chain", "parallel"] = "chain"  # one node for a turn's calls, or one for each

    async def start(self, world: World) -> None:
        thread: Any = {"configurable": {"thread_id": "run"}}
        modes: dict[str, Any] = {"stream_mode": self.channel, "durability": self.durability}
        async with AsyncSqliteSaver.from_conn_string(str(self.path / "db.sqlite")) as saver:
            graph = self._graph(world).compile(checkpointer=saver)
            given = None if await saver.aget_tuple(thread) else {"history": [world.task]}
            with tracing_context(enabled=False):
                async for event in graph.astream(given, thread, **modes):
                    await world.observe(event)

    resume = start

    def _graph(self, world: World) -> Any:
        async def model(state: State) -> State:
            reply = await world.model(world.prompt, state["history"])
            return {"history": [*reply.calls] or [reply.answer], "calls": [*reply.calls]}

        async def tools(state: State) -> dict[str, list[str]]:
            return {"history": [await world.tool(call) for call in state["calls"]]}

        def route(state: State) -> str | list[Send]:
            if self.shape == "parallel":
                return [Send(world.tool_name, {"calls": [call]}) for call in state["calls"]]
            return world.tool_name if state["calls"] else END

        graph = StateGraph(State).add_node("model", model).add_node(world.tool_name, tools)
        graph.add_edge(START, "model").add_edge(world.tool_name, "model")
        return graph.add_conditional_edges("model", route)
