"""pydantic-ai with `StepPersistence` on SQLite, `OpenAIChatModel` and deferred tools.

The observer is a hook, for each tool result or for each saved snapshot.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic_ai import Agent, ApprovalRequired, FunctionToolResultEvent, RunContext, Tool
from pydantic_ai.capabilities import Hooks
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart, repair_messages
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults
from pydantic_ai_harness.step_persistence import (
    SnapshotSavedEvent,
    SqliteStepStore,
    StepPersistence,
)

from conformance.recipes import World


@dataclass
class Recipe:
    path: Path
    channel: Literal["snapshots", "results"] = "snapshots"

    def __post_init__(self) -> None:
        self.store = SqliteStepStore(database=self.path / "db.sqlite")

    async def start(self, world: World) -> None:
        await self._run(world, world.task, repair_messages(await self._history()))

    follow_up = start

    async def resume(self, world: World) -> None:
        history = await self._history()
        if history and isinstance(history[-1], ModelResponse) and not history[-1].tool_calls:
            return None  # it had finished
        calls = _open_calls(history)
        approved = {id: not self._mark(call, False).exists() for id, call in calls.items()}
        for id, call in calls.items():
            if world.needs_approval(call) and approved[id] != self._mark(call, True).exists():
                return await world.ask(call)
        results = DeferredToolResults(approvals={**approved}) if calls else None
        return await self._run(world, None if history else world.task, history, results)

    async def decide(self, world: World, call: str, approved: bool) -> None:
        self._mark(call, approved).touch()  # a run takes all its decisions at once, so they wait
        await self.resume(world)

    def _mark(self, call: str, approved: bool) -> Path:
        return self.path / f"{call}.{'approved' if approved else 'refused'}"

    async def _run(self, world: World, task: str | None, history: Any, results: Any = None) -> None:
        async def tool(context: RunContext[Any], call: str) -> str:
            if world.needs_approval(call) and not context.tool_call_approved:
                raise ApprovalRequired
            return await world.tool(call, key=context.tool_call_id)

        hooks, snapshots = Hooks[Any](), self.channel == "snapshots"

        @hooks.on.event(SnapshotSavedEvent if snapshots else FunctionToolResultEvent)
        async def show(context: RunContext[Any], event: Any) -> None:
            await world.observe((await self._history())[-1:] if snapshots else event)

        agent: Agent[Any, Any] = Agent(
            OpenAIChatModel("any", provider=OpenAIProvider(base_url=world.url, api_key="any")),
            instructions=world.prompt,
            output_type=[str, DeferredToolRequests],
            tools=[Tool(tool, name=world.tool_name)],
            capabilities=[StepPersistence(store=self.store, capture_frontier=True), hooks],
        )
        result = await agent.run(task, message_history=history, deferred_tool_results=results)
        if isinstance(result.output, DeferredToolRequests):
            await world.ask(result.output.approvals[0].args_as_dict()["call"])

    async def _history(self) -> list[ModelMessage]:
        """Each resume is a run of its own, which may have died before its first snapshot."""
        for run in reversed(await self.store.list_runs()):
            if saved := await self.store.latest_snapshot(
                run_id=run.run_id, include_interrupted=True
            ):
                return list(saved.messages)
        return []


def _open_calls(history: list[ModelMessage]) -> dict[str, str]:
    parts = [part for message in history for part in message.parts]
    done = {part.tool_call_id for part in parts if isinstance(part, ToolReturnPart)}
    calls = [
        call for each in history if isinstance(each, ModelResponse) for call in each.tool_calls
    ]
    return {c.tool_call_id: c.args_as_dict()["call"] for c in calls if c.tool_call_id not in done}
