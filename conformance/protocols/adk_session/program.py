"""What an application does with ADK's `Runner`: turns, confirmations, compaction and rewinding."""

import warnings
from collections.abc import AsyncGenerator, Mapping, Sequence
from functools import cache
from typing import Any

from google.adk.agents import LlmAgent, RunConfig
from google.adk.apps.app import App, EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.auth.auth_tool import AuthConfig
from google.adk.events import Event
from google.adk.models import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from conformance.core.scenario import Scenario, step
from conformance.core.values import source
from conformance.protocols import filling
from conformance.stores.programs.program import Actions, Program

_TURNS = {
    "answer": "the model answers",
    "remember": "a tool sets state of each scope",
    "pay": "a tool asks for confirmation",
    "transfer_to_agent": "the model hands over to another agent",
    "image": "the user sends an image",
    "stream": "the answer is streamed",
}
_OWNER = {"app_name": "app", "user_id": "ann"}
_CONFIRMATION = "adk_request_confirmation"
_API_KEY = {"auth_scheme": {"type": "apiKey", "in": "header", "name": "key"}}
_RUN = step("run")


class RunnerProgram(Program):
    memory = "InMemorySessionService"

    @classmethod
    def actions(cls, spec: Any) -> Actions:
        return {
            "run": {"turn": tuple(_TURNS), "compacts": (False, False, True)},
            "confirm": {"confirmed": (True, False)},
            "rewind": {"back": (1, 2)},
            "look": {},
        }

    @classmethod
    def tours(cls, spec: Any) -> Sequence[Scenario]:
        remember, pay = _RUN.but(turn="remember"), _RUN.but(turn="pay")
        return [
            [remember, remember.but(key="b"), remember, step("rewind"), _RUN],
            [pay, step("confirm"), pay, step("confirm", confirmed=False)],
            [_RUN, _RUN.but(compacts=True), _RUN],
            [pay.but(compacts=True), step("confirm"), _RUN],
            [_RUN.but(turn=turn) for turn in ("image", "stream", "transfer_to_agent", "answer")],
            [step("append_every_field")],
        ]

    @classmethod
    def describe(cls, op: str, args: Mapping[str, Any]) -> str:
        run = f"runner.{source('run_async', session_id=args['key'])}"
        match op:
            case "run":
                return f"{run}  # {_TURNS[args['turn']]}{', then compaction' * args['compacts']}"
            case "confirm":
                return f"{run}  # the user {'confirms' if args['confirmed'] else 'refuses'}"
            case "rewind":
                return f"runner.{source('rewind_async', session_id=args['key'], back=args['back'])}"
            case "look":
                return f"service.{source('get_session', args['key'])}"
        return f"service.{source('append_event', args['key'])}  # an Event with every field set"

    def in_memory(self, subject: Any) -> Any:
        from conformance.protocols.adk_session.driver import Driver

        return Driver(InMemorySessionService())

    async def run(self, key: str, turn: str, compacts: bool) -> Any:
        parts = [types.Part(text=f"{turn} {self.turn}")]
        if turn == "image":
            parts.append(types.Part.from_bytes(data=b"\x89PNG\x00\xff", mime_type="image/png"))
        return await self._send(key, parts, compacts=compacts, streams=turn == "stream")

    async def confirm(self, key: str, confirmed: bool) -> Any:
        # Not by their place, since a service may sort the events of a turn by time.
        said = [each for each in (await self._session(key)).events if each.content]
        turn = [each for each in said if each.invocation_id == said[-1].invocation_id]
        answered = {reply.id for event in turn for reply in event.get_function_responses()}
        asked = [call for event in turn for call in _asked(event) if call.id not in answered]
        if not asked:
            return "nothing to confirm"
        answer = {"id": asked[0].id, "name": _CONFIRMATION, "response": {"confirmed": confirmed}}
        return await self._send(key, [types.Part.model_validate({"function_response": answer})])

    async def rewind(self, key: str, back: int) -> Any:
        events = (await self._session(key)).events
        turns = list(dict.fromkeys(each.invocation_id for each in events if each.content))
        if turns:
            await self._runner(_Scripted()).rewind_async(
                user_id="ann", session_id=key, rewind_before_invocation_id=turns[-back:][0]
            )
            await self._flush()
        return {"state": _state(await self._session(key))}

    async def append_every_field(self, key: str) -> None:
        event = Event.model_validate_json(every_field())
        await self.store.service.append_event(await self._session(key), event)
        await self._flush()

    async def look(self, key: str) -> Any:
        session = await self._session(key)
        # ADK stamps a request for confirmation after the event that it appends next. A service may
        # sort the two by time, as long as the model is shown the same.
        return {
            "state": _state(session),
            "events": [_view(each) for each in session.events if not _asked(each)],
            "confirmations": [_view(each) for each in session.events if _asked(each)],
        }

    async def _send(
        self, key: str, parts: list[types.Part], *, compacts: bool = False, streams: bool = False
    ) -> Any:
        await self._session(key)
        model = _Scripted()
        events = self._runner(model, compacts=compacts).run_async(
            user_id="ann",
            session_id=key,
            new_message=types.Content(role="user", parts=parts),
            run_config=RunConfig.model_validate({"streaming_mode": "sse"}) if streams else None,
        )
        with warnings.catch_warnings(action="ignore"):  # that a feature is experimental
            seen = [_view(each) async for each in events]
        await self._flush()
        return {"shown to the model": model.shown, "events": seen}

    def _runner(self, model: BaseLlm, *, compacts: bool = False) -> Runner:
        with warnings.catch_warnings(action="ignore"):
            agent = LlmAgent(
                name="agent",
                model=model,
                instruction="State: {x?} {user:x?} {app:x?}",
                tools=[remember, FunctionTool(pay, require_confirmation=True)],
                sub_agents=[LlmAgent(name="helper", model=model)],
            )
            compaction = EventsCompactionConfig(
                summarizer=LlmEventSummarizer(_Scripted()), compaction_interval=1, overlap_size=0
            )
            app = App(name="app", root_agent=agent)
            app.events_compaction_config = compaction if compacts else None
            return Runner(app=app, session_service=self.store.service)

    async def _session(self, key: str) -> Any:
        service = self.store.service
        found = await service.get_session(**_OWNER, session_id=key)
        return found or await service.create_session(**_OWNER, session_id=key)

    async def _flush(self) -> None:
        if flush := getattr(self.store.service, "flush", None):
            await flush()


async def remember(number: int, tool_context: ToolContext) -> dict[str, Any]:
    for name in ("x", "user:x", "app:x", "temp:x"):
        tool_context.state[name] = number
    tool_context.state[f"note{number}"] = {"by": ["né", None]}
    return {"remembered": number}


async def pay(number: int) -> dict[str, Any]:
    return {"paid": number}


class _Scripted(BaseLlm):
    """It calls the tool that the user's message names, and then answers."""

    model: str = "scripted"
    shown: list[Any] = []  # noqa: RUF012 (pydantic copies it)

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse]:
        contents = [each.model_dump(mode="json") for each in llm_request.contents]
        instruction = llm_request.config.system_instruction
        self.shown.append({"instruction": instruction, "contents": _set_only(contents)})
        last = (llm_request.contents[-1].parts or [])[0]
        turn, _, number = (last.text or "").partition(" ")
        part = types.Part(text="done")
        if turn in llm_request.tools_dict and "pay" in llm_request.tools_dict:  # not the helper
            handover = turn == "transfer_to_agent"
            args = {"agent_name": "helper"} if handover else {"number": int(number)}
            call = types.FunctionCall(name=turn, args=args)
            part = types.Part(function_call=call, thought_signature=b"\xff\x00")
        content = types.Content(role="model", parts=[part])
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=len(contents))
        if stream:
            yield LlmResponse(content=content, partial=True)
        yield LlmResponse(content=content, usage_metadata=usage)


@cache
def every_field() -> str:
    """As JSON, so that it holds nothing which ADK's own serializer would change."""
    parts = [
        {name: filling.filled(field.annotation, name=name)}  # a part is one of these, not all
        for name, field in types.Part.model_fields.items()
    ]
    given: dict[str, Any] = {"parts": parts, "role": "model", "partial": None}
    given["requested_auth_configs"] = {"call": AuthConfig.model_validate(_API_KEY)}
    event: Event = filling.filled(Event, given)
    return event.model_dump_json(exclude={"id", "timestamp"})


def _asked(event: Event) -> list[types.FunctionCall]:
    return [call for call in event.get_function_calls() if call.name == _CONFIRMATION]


def _state(session: Any) -> dict[str, Any]:
    """A rewind removes a key by setting it to `None`."""
    return {name: value for name, value in session.state.items() if value is not None}


def _view(event: Event) -> Any:
    return _set_only(event.model_dump(mode="json", exclude={"id"}))


def _set_only(data: Any) -> Any:
    """A schema with a column for each field gives back an empty value for one that was unset."""
    if isinstance(data, dict):
        return {key: kept for key, each in data.items() if (kept := _set_only(each))}
    return [*map(_set_only, data)] if isinstance(data, list) else data
