"""The OpenAI Agents SDK with a `SQLiteSession`, the Responses API and `needs_approval`.

The observer is the `on_tool_end` hook. A paused `RunState` is the caller's to keep, here in a file.
"""

import json
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents import Agent, OpenAIResponsesModel, RunConfig, RunHooks, Runner, RunState, SQLiteSession
from agents.tool import function_tool
from agents.tool_context import ToolContext
from openai import AsyncOpenAI

from conformance.recipes import World


@dataclass
class Recipe:
    path: Path

    async def start(self, world: World) -> None:
        await self._run(world, _agent(world), world.task)

    follow_up = start

    async def decide(self, world: World, call: str = "", approved: bool = False) -> None:
        agent, paused = _agent(world), self.path / "paused.json"
        with closing(self._session()) as session:
            stored: list[Any] = await session.get_items()
        if paused.exists():
            state = await RunState.from_string(agent, paused.read_text())
            waiting = {_call_of(each): each for each in state.get_interruptions()}
            done = {each["call_id"] for each in stored if "output" in each}
            if any(each.call_id not in done for each in waiting.values()):
                if call in waiting:
                    (state.approve if approved else state.reject)(waiting[call])
                return await self._run(world, agent, state)
        if not stored or stored[-1].get("role") != "assistant":
            await self._run(world, agent, [] if stored else world.task)
        return None

    resume = decide

    async def _run(self, world: World, agent: Agent[Any], given: Any) -> None:
        class Hooks(RunHooks[None]):
            async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
                await world.observe(result)

        config = RunConfig(tracing_disabled=True)
        with closing(self._session()) as session:
            result = await Runner.run(
                agent, given, session=session, hooks=Hooks(), max_turns=20, run_config=config
            )
        if result.interruptions:
            (draft := self.path / "draft.json").write_text(result.to_state().to_string())
            draft.replace(self.path / "paused.json")
            await world.ask(_call_of(result.interruptions[0]))

    def _session(self) -> SQLiteSession:
        return SQLiteSession("run", self.path / "db.sqlite")


def _agent(world: World) -> Agent[Any]:
    async def needs_approval(context: Any, arguments: dict[str, Any], id: str) -> bool:
        return world.needs_approval(arguments["call"])

    @function_tool(name_override=world.tool_name, needs_approval=needs_approval)
    async def tool(context: ToolContext[Any], call: str) -> str:
        return await world.tool(call, key=context.tool_call_id)

    model = OpenAIResponsesModel("any", AsyncOpenAI(base_url=world.url, api_key="any"))
    return Agent(name="agent", instructions=world.prompt, model=model, tools=[tool])


def _call_of(interruption: Any) -> str:
    return str(json.loads(interruption.arguments)["call"])
