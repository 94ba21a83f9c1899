"""What an application does with `StepPersistence`: runs that go on from the one before."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic_ai import Agent, BinaryImage, ModelRetry, RunContext, messages
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai_harness import step_persistence as harness

from conformance.core.scenario import Scenario, step
from conformance.core.values import source
from conformance.protocols import filling
from conformance.stores.programs.program import Actions, Program, as_data

_TURNS = {
    "answer": "the model answers",
    "tool": "a tool annotates its effect",
    "retry": "a tool asks the model to try again",
    "error": "a tool raises",
    "delegate": "a tool runs another agent",
    "image": "the user sends an image",
}
_RUN = step("run")


class _ToolFailed(Exception):
    pass


class AgentProgram(Program):
    """A `key` is a conversation."""

    memory = "InMemoryStepStore"

    @classmethod
    def actions(cls, spec: Any) -> Actions:
        return {"run": {"turn": tuple(_TURNS)}, "look": {}}

    @classmethod
    def tours(cls, spec: Any) -> Sequence[Scenario]:
        return [[*(_RUN.but(turn=turn) for turn in _TURNS), _RUN], [step("save_every_field")]]

    @classmethod
    def describe(cls, op: str, args: Mapping[str, Any]) -> str:
        match op:
            case "run":
                call = source("agent.run", conversation_id=args["key"])
                return f"{call}  # {_TURNS[args['turn']]}"
            case "look":
                return f"{source('store.list_runs', conversation_id=args['key'])}  # and their data"
        return "store.save_snapshot(...)  # and a run, an event and an effect, with every field set"

    def in_memory(self, subject: Any) -> Any:
        return harness.InMemoryStepStore()

    async def run(self, key: str, turn: str) -> Any:
        history: list[messages.ModelMessage] = []
        for run in await self.store.list_runs(conversation_id=key):
            with suppress(LookupError):
                history = await harness.continue_run(self.store, run_id=run.run_id)
        prompt: list[Any] = [f"turn {self.turn}"]
        if turn == "image":
            prompt.append(BinaryImage(b"\x89PNG\x00\xff" * 20_000, media_type="image/png"))
        shown: list[Any] = []
        with suppress(_ToolFailed):
            agent = self._agent(f"run-{self.turn}", turn, shown)
            await agent.run(prompt, message_history=history, conversation_id=key)
        return {"shown to the model": shown}

    async def save_every_field(self, key: str) -> None:
        given = {"run_id": "filled", "conversation_id": key, "state": "complete"}
        given |= {"status": "started", "idempotency_key": "1:1:complete"}
        store = self.store
        await store.register_run(filling.filled(harness.RunRecord, given))
        await store.append_event(filling.filled(harness.StepEvent, given))
        await store.record_tool_effect(filling.filled(harness.ToolEffectRecord, given))
        with_messages = {**given, "messages": every_part()}
        await store.save_snapshot(filling.filled(harness.ContinuableSnapshot, with_messages))

    async def look(self, key: str) -> Any:
        runs = await self.store.list_runs(conversation_id=key)
        children = [await self.store.list_runs(parent_run_id=each.run_id) for each in runs]
        runs = [*runs, *(child for found in children for child in found)]
        return {each.run_id: await self._all_of(each) for each in runs}

    async def _all_of(self, run: Any) -> dict[str, Any]:
        store, place = self.store, {"run_id": run.run_id}
        events = await store.list_events(**place)
        calls = dict.fromkeys(each.tool_call_id for each in events if each.tool_call_id)
        return {
            "run": run,
            "events": events,
            "snapshot": await store.latest_snapshot(**place, include_interrupted=True),
            "effects": [await store.get_tool_effect(**place, tool_call_id=each) for each in calls],
            "unresolved": await store.list_unresolved_tool_effects(**place),
        }

    def _agent(self, run_id: str, turn: str, shown: list[Any]) -> Agent[None, str]:
        async def respond(history: list[Any], info: AgentInfo) -> messages.ModelResponse:
            shown.append(as_data(history))
            if len(shown) > 1 or turn in ("answer", "image"):
                return messages.ModelResponse([messages.TextPart(f"answer of {run_id}")])
            thought = messages.ThinkingPart("so", signature="c2ln")
            call = messages.ToolCallPart("tool", {"number": 1}, f"call of {run_id}")
            return messages.ModelResponse([thought, call])

        async def tool(context: RunContext[None], number: int) -> Any:
            await harness.annotate_tool_effect(self.store, context, effect_summary="sent")
            match turn:
                case "retry":
                    raise ModelRetry("again")
                case "error":
                    raise _ToolFailed
                case "delegate":
                    await self._agent(f"{run_id}-child", "answer", []).run("help")
            return {"né": [number, None]}

        persistence = harness.StepPersistence[None](store=self.store, run_id=run_id)
        return Agent(
            FunctionModel(respond),
            instructions="Be kind.",
            tools=[tool],
            capabilities=[persistence],
        )


def every_part() -> list[messages.ModelMessage]:
    """A message for each type of part, as pydantic-ai's own serializer gives it back."""
    found, adapter = [], messages.ModelMessagesTypeAdapter
    for cls, parts in (
        (messages.ModelRequest, messages.ModelRequestPart),
        (messages.ModelResponse, messages.ModelResponsePart),
    ):
        for part in filling.each_filled(parts, {"media_type": "image/png"}):
            with suppress(ValueError):
                message = filling.filled(cls, {"parts": [part]})
                found += adapter.validate_json(adapter.dump_json([message], warnings=False))
    return found
