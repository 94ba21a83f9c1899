"""What an application does with the OpenAI Agents SDK's `Runner`, over several turns."""

import json
import operator
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

import agents
from agents import Agent, ModelResponse, RunConfig, Runner, SQLiteSession, Usage, function_tool
from agents.items import TResponseInputItem
from openai.types import responses

from conformance.core.scenario import Scenario, step
from conformance.core.values import source
from conformance.protocols import filling
from conformance.stores.programs.program import Actions, Program

_TURNS = {
    "answer": "the model answers",
    "tool": "the model reasons, and calls a tool",
    "parallel": "the model calls two tools at once",
    "handoff": "the model hands off to another agent",
    "image": "the user sends an image",
    "endless": "it runs out of turns",
}
_IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"}
_LIMITS = (None, 1, 3, 0) if hasattr(agents, "SessionSettings") else (None,)
_ALL = 100_000
_RUN = step("run")


class RunnerProgram(Program):
    """Its store is a handle, which gives a session for each id."""

    memory = "an in-memory SQLiteSession"

    @classmethod
    def actions(cls, spec: Any) -> Actions:
        run = {"turn": tuple(_TURNS), "streamed": (False, True), "limit": _LIMITS}
        return {"run": run, "undo": {}, "look": {}}

    @classmethod
    def tours(cls, spec: Any) -> Sequence[Scenario]:
        turns = [_RUN.but(turn=turn) for turn in _TURNS]
        return [
            [*turns, _RUN],
            [each.but(streamed=True) for each in turns],
            [turns[1], *(_RUN.but(limit=limit) for limit in _LIMITS), step("undo"), _RUN],
            [step("add_every_type")],
        ]

    @classmethod
    def describe(cls, op: str, args: Mapping[str, Any]) -> str:
        session = source("sessions.get", args["key"])
        match op:
            case "run":
                limit = "" if args["limit"] is None else f", limit={args['limit']}"
                call = f"Runner.run{'_streamed' * args['streamed']}(session={session}{limit})"
                return f"{call}  # {_TURNS[args['turn']]}"
            case "undo":
                return f"{session}.pop_item()  # twice"
            case "look":
                return f"{session}.get_items()"
        return f"{session}.add_items([...])  # one of each type, with every field set"

    def in_memory(self, subject: Any) -> Any:
        return _InMemory(getattr(subject, "session_settings", None))

    async def run(self, key: str, turn: str, streamed: bool, limit: int | None) -> Any:
        model, config = _Scripted(turn, self.turn), RunConfig(tracing_disabled=True)
        if limit is not None:
            config.session_settings = agents.SessionSettings(limit=limit)
        helper = Agent[None]("helper", model=model)
        agent = Agent[None]("agent", model=model, tools=[_tool], handoffs=[helper])
        said: Any = f"turn {self.turn}"
        if turn == "image":
            said = [{"role": "user", "content": [{"type": "input_text", "text": said}, _IMAGE]}]
            config.session_input_callback = operator.add  # older releases need it for a list
        session = await self.store.get(key)
        options: Any = {"session": session, "run_config": config, "max_turns": 2}
        try:
            if streamed:
                async for _ in Runner.run_streamed(agent, said, **options).stream_events():
                    pass
            else:
                await Runner.run(agent, said, **options)
        except agents.MaxTurnsExceeded:
            return {"shown to the model": model.shown, "ran out of turns": True}
        return {"shown to the model": model.shown}

    async def undo(self, key: str) -> Any:
        session = await self.store.get(key)
        return [await session.pop_item() for _ in range(2)]

    async def add_every_type(self, key: str) -> None:
        items = json.loads(json.dumps([*filling.each_filled(TResponseInputItem)], default=str))
        await (await self.store.get(key)).add_items(items)

    async def look(self, key: str) -> Any:
        return await (await self.store.get(key)).get_items(limit=_ALL)


class _InMemory:
    def __init__(self, settings: Any) -> None:
        self._options = {"session_settings": settings} if settings else {}
        self._sessions: dict[str, SQLiteSession] = {}

    async def get(self, session_id: str) -> SQLiteSession:
        if session_id not in self._sessions:
            self._sessions[session_id] = SQLiteSession(session_id, **self._options)
        return self._sessions[session_id]

    def __del__(self) -> None:
        for session in self._sessions.values():
            session.close()


@function_tool(name_override="tool")
async def _tool(number: int) -> str:
    return f"né {number}"


class _Scripted(agents.Model):
    """Releases differ in what they pass to a model, and in which arguments they name."""

    def __init__(self, turn: str, number: int) -> None:
        self._turn, self._number = turn, number
        self.shown: list[Any] = []

    async def get_response(self, *args: Any, **keywords: Any) -> ModelResponse:
        return ModelResponse(self._reply(args, keywords), Usage(), response_id=None)

    async def stream_response(self, *args: Any, **keywords: Any) -> AsyncIterator[Any]:
        whole = responses.Response.model_construct(id="resp", output=self._reply(args, keywords))
        yield responses.ResponseCompletedEvent.model_construct(
            type="response.completed", response=whole, sequence_number=0
        )

    def _reply(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> list[Any]:
        self.shown.append(json.loads(json.dumps(keywords["input"] if not args else args[1])))
        name = f"{self._number}_{len(self.shown)}"
        match self._turn if len(self.shown) == 1 or self._turn == "endless" else "answer":
            case "tool" | "endless":
                thought = {"id": f"rs_{name}", "summary": [], "encrypted_content": "gAAA=="}
                reasoning = responses.ResponseReasoningItem.model_validate(
                    thought | {"type": "reasoning"}
                )
                return [reasoning, _call("tool", name)]
            case "parallel":
                return [_call("tool", f"{name}a"), _call("tool", f"{name}b")]
            case "handoff":
                return [_call("transfer_to_helper", name)]
        text = {"type": "output_text", "text": f"answer {name}", "annotations": []}
        message = {"type": "message", "role": "assistant", "status": "completed"}
        fields = {**message, "id": f"msg_{name}", "content": [text]}
        return [responses.ResponseOutputMessage.model_validate(fields)]


def _call(tool: str, name: str) -> Any:
    return responses.ResponseFunctionToolCall(
        type="function_call", name=tool, call_id=f"call_{name}", arguments='{"number": 1}'
    )
