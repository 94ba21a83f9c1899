"""Google's ADK as a resumable app, with `SqliteSessionService`, `OpenAILlm` and tool confirmation.

The observer reads the events of `run_async`.
"""

from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.integrations.openai import OpenAILlm
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai.types import Content, FunctionResponse, Part

from conformance.recipes import World

_IDS: Any = {"user_id": "user", "session_id": "run"}
_CONFIRM = "adk_request_confirmation"


@dataclass
class Recipe:
    path: Path

    def __post_init__(self) -> None:
        self.sessions = SqliteSessionService(str(self.path / "db.sqlite"))

    async def start(self, world: World) -> None:
        await self._run(world, new_message=Content(role="user", parts=[Part(text=world.task)]))

    follow_up = start

    async def resume(self, world: World) -> None:
        if not (events := await self._events()):
            await self.start(world)
        elif waiting := _unconfirmed(events):
            await world.ask(next(iter(waiting)))
        elif not _has_answered(events):
            await self._run(world, invocation_id=events[-1].invocation_id)

    async def decide(self, world: World, call: str, approved: bool) -> None:
        if id := _unconfirmed(await self._events()).get(call):
            answer = FunctionResponse(id=id, name=_CONFIRM, response={"confirmed": approved})
            message = Content(role="user", parts=[Part(function_response=answer)])
            await self._run(world, new_message=message)
        else:
            await self.resume(world)

    async def _run(self, world: World, **given: Any) -> None:
        runner = Runner(app=_app(world), session_service=self.sessions, auto_create_session=True)
        async with aclosing(runner.run_async(**_IDS, **given)) as events:
            async for event in events:
                with suppress(Exception):  # this loop is ours, so ADK has no say in it
                    await world.observe(event.model_dump(include={"content"}))
        for call in _unconfirmed(await self._events()):
            await world.ask(call)

    async def _events(self) -> list[Any]:
        session = await self.sessions.get_session(app_name="recipe", **_IDS)
        return session.events if session else []


def _app(world: World) -> App:
    async def tool(call: str, tool_context: ToolContext) -> str:
        return await world.tool(call, key=tool_context.function_call_id)

    tool.__name__ = world.tool_name
    gated = FunctionTool(tool, require_confirmation=lambda call, **_: world.needs_approval(call))
    model = OpenAILlm(model="any", base_url=world.url, api_key="any")
    agent = LlmAgent(name="agent", model=model, instruction=world.prompt, tools=[gated])
    resumable = ResumabilityConfig(is_resumable=True)
    return App(name="recipe", root_agent=agent, resumability_config=resumable)


def _has_answered(events: list[Any]) -> bool:
    last = next(event.content for event in reversed(events) if event.content)
    return bool(last.role == "model" and last.parts[-1].text)


def _unconfirmed(events: list[Any]) -> dict[str, str]:
    """The id of each request for confirmation that has no answer, by its call."""
    answered = {each.id for event in events for each in event.get_function_responses()}
    return {
        each.args["originalFunctionCall"]["args"]["call"]: each.id
        for event in events
        for each in event.get_function_calls()
        if each.name == _CONFIRM and each.id not in answered
    }
