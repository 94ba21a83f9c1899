"""pydantic-ai with `StepPersistence` on SQLite. The observer is shown each tool result's event."""

from dataclasses import dataclass
from pathlib import Path

from pydantic_ai import Agent, FunctionToolResultEvent, Tool
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai_harness.step_persistence import SqliteStepStore, StepPersistence, StepStore

from conformance.recipes import World


@dataclass
class Recipe:
    path: Path

    async def start(self, world: World) -> None:
        async def respond(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
            reply = await world.model(info.instructions, [each.parts for each in messages])
            calls = [ToolCallPart(world.tool_name, {"call": c}, c) for c in reply.calls]
            return ModelResponse(calls) if calls else ModelResponse([TextPart(reply.answer)])

        store = SqliteStepStore(database=self.path / "db.sqlite")
        agent = Agent(
            FunctionModel(respond),
            instructions=world.prompt,
            tools=[Tool(world.tool, name=world.tool_name)],
            capabilities=[StepPersistence(store=store)],
        )
        history = await _stored_history(store)
        if history and isinstance(history[-1], ModelResponse):
            return  # it had finished
        async with agent.iter(None if history else world.task, message_history=history) as run:
            async for node in run:
                if Agent.is_call_tools_node(node):
                    async with node.stream(run.ctx) as events:
                        async for event in events:
                            if isinstance(event, FunctionToolResultEvent):
                                await world.observe(event)

    resume = start


async def _stored_history(store: StepStore) -> list[ModelMessage]:
    """Each resume is a run of its own, which may have died before its first snapshot."""
    for run in reversed(await store.list_runs()):
        if snapshot := await store.latest_snapshot(run_id=run.run_id):
            return list(snapshot.messages)
    return []
