"""LangGraph with its SQLite saver, `ChatOpenAI` and `interrupt`. The observer reads `astream`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from langchain_core.messages import SystemMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Durability, Send, StreamMode, interrupt
from langsmith import tracing_context
from pydantic import SecretStr

from conformance.recipes import World

_THREAD: Any = {"configurable": {"thread_id": "run"}}
_PARAMETERS = {"type": "object", "properties": {"call": {"type": "string"}}}


@dataclass
class Recipe:
    path: Path
    durability: Durability = "async"  # LangGraph's default
    channel: StreamMode | list[StreamMode] = "updates"
    shape: Literal["chain", "parallel"] = "chain"  # one node for a reply's calls, or one for each
    subgraph: bool = False  # the agent is one node of an outer graph, and is streamed through it

    async def start(self, world: World) -> None:
        async with self._graph(world) as graph:
            await self._run(world, graph, {"messages": [("user", world.task)]})

    follow_up = start

    async def resume(self, world: World) -> None:
        async with self._graph(world) as graph:
            stored = await graph.checkpointer.aget_tuple(_THREAD)
            await self._run(world, graph, None if stored else {"messages": [("user", world.task)]})

    async def decide(self, world: World, call: str, approved: bool) -> None:
        async with self._graph(world) as graph:
            waiting = (await graph.aget_state(_THREAD)).interrupts
            answers = {each.id: approved for each in waiting if each.value == call}
            await self._run(world, graph, Command(resume=answers) if answers else None)

    async def _run(self, world: World, graph: Any, given: object) -> None:
        modes = {"stream_mode": self.channel, "durability": self.durability}
        with tracing_context(enabled=False):
            async for event in graph.astream(given, _THREAD, subgraphs=self.subgraph, **modes):
                with suppress(Exception):  # this loop is ours, so LangGraph has no say in it
                    await world.observe(event)
        for each in (await graph.aget_state(_THREAD)).interrupts:
            await world.ask(each.value)

    @asynccontextmanager
    async def _graph(self, world: World) -> AsyncIterator[Any]:
        chat = ChatOpenAI(model="any", base_url=world.url, api_key=SecretStr("any"))
        bound = chat.bind_tools([{"name": world.tool_name, "parameters": _PARAMETERS}])

        async def model(state: MessagesState) -> Any:
            messages = [SystemMessage(world.prompt), *state["messages"]]
            return {"messages": [await bound.ainvoke(messages)]}

        async def tools(state: Any) -> Any:
            calls = {each["id"]: each["args"]["call"] for each in state["calls"]}
            # A node starts over after an interrupt, so all of those come before any work.
            refused = [c for c in calls.values() if world.needs_approval(c) and not interrupt(c)]
            results = {
                id: "Refused." if call in refused else await world.tool(call, key=id)
                for id, call in calls.items()
            }
            return {"messages": [ToolMessage(r, tool_call_id=id) for id, r in results.items()]}

        def route(state: Any) -> Any:
            calls = state["messages"][-1].tool_calls
            batches = [[call] for call in calls] if self.shape == "parallel" else [calls]
            return [Send(world.tool_name, {"calls": each}) for each in batches] if calls else END

        graph = StateGraph(MessagesState).add_node("model", model).add_node(world.tool_name, tools)
        graph.add_edge(START, "model").add_edge(world.tool_name, "model")
        graph.add_conditional_edges("model", route)
        if self.subgraph:
            graph = StateGraph(MessagesState).add_node("agent", graph.compile())
            graph.add_edge(START, "agent")
        async with AsyncSqliteSaver.from_conn_string(str(self.path / "db.sqlite")) as saver:
            yield graph.compile(checkpointer=saver)
