"""The OpenAI Agents SDK with a `SQLiteSession`. The observer is the `on_tool_end` hook."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents import Agent, RunConfig, RunHooks, Runner, SQLiteSession, function_tool
from agents.testing import ModelCall, ModelStep, ScriptedModel, assistant_message, function_call

from conformance.recipes import World


@dataclass
class Recipe:
    path: Path

    async def start(self, world: World) -> None:
        async def respond(request: ModelCall) -> ModelStep:
            reply = await world.model(request.system_instructions, request.input)
            calls = [function_call(world.tool_name, {"call": c}, call_id=c) for c in reply.calls]
            return ModelStep(output=calls or [assistant_message(reply.answer)])

        class Hooks(RunHooks[None]):
            async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
                await world.observe(result)

        agent = Agent[None](
            name="agent",
            instructions=world.prompt,
            model=ScriptedModel([ModelStep.respond(respond)] * 20),
            tools=[function_tool(world.tool, name_override=world.tool_name)],
        )
        with closing(SQLiteSession("run", self.path / "db.sqlite")) as session:
            stored = await session.get_items()
            if stored and stored[-1].get("role") == "assistant":
                return  # it had finished
            await Runner.run(
                agent,
                [] if stored else world.task,
                session=session,
                hooks=Hooks(),
                max_turns=20,
                run_config=RunConfig(tracing_disabled=True),
            )

    resume = start
