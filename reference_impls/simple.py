"""The smallest useful model, parser, executor and sink: enough to run the loop offline."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import anyio.lowlevel

from conformance.seams import (
    Action,
    ActionOutcome,
    ActionStatus,
    Answer,
    Event,
    EventKind,
    ModelReply,
    ModelRequest,
    ParseFailure,
    ToolCall,
)


class ScriptedModel:
    """Gives its replies in turn, then the last one for ever. The history says whose turn it is."""

    def __init__(self, replies: Sequence[str]) -> None:
        if not replies:
            raise ValueError("a ScriptedModel needs at least one reply")
        self._replies = tuple(replies)

    def parameters(self) -> Mapping[str, str]:
        return {"script": hashlib.sha256(json.dumps(self._replies).encode()).hexdigest()}

    async def call(self, request: ModelRequest) -> ModelReply:
        await anyio.lowlevel.checkpoint()
        turn = sum(message.role == "assistant" for message in request.messages)
        return ModelReply(content=self._replies[min(turn, len(self._replies) - 1)])


class CommandParser:
    """Reads `/tool some text` as a tool call, and any other text as the answer."""

    def parameters(self) -> Mapping[str, str]:
        return {"format": "command"}

    def parse(self, reply: ModelReply) -> ToolCall | Answer | ParseFailure:
        text = reply.content.strip()
        if not text:
            return ParseFailure(raw_output=text, error="the reply is empty")
        if not text.startswith("/"):
            return Answer(raw_output=text, text=text)
        name, _, rest = text[1:].partition(" ")
        return ToolCall(raw_output=text, tool_name=name, tool_arguments={"text": rest})


class EchoExecutor:
    """Has one tool, `echo`, which returns its `text`."""

    def parameters(self) -> Mapping[str, str]:
        return {"tools": "echo"}

    async def execute(self, action: Action) -> ActionOutcome:
        await anyio.lowlevel.checkpoint()
        text = action.tool_arguments.get("text")
        if action.tool_name != "echo" or not isinstance(text, str):
            return ActionOutcome(status=ActionStatus.REJECTED, observation="only echo(text) exists")
        return ActionOutcome(status=ActionStatus.OK, observation=text)


class ListSink:
    """Collects step events in `events`."""

    def __init__(self) -> None:
        self.events: list[Event] = []

    def parameters(self) -> Mapping[str, str]:
        return {}

    async def emit(self, event: Event) -> None:
        await anyio.lowlevel.checkpoint()
        if event.kind == EventKind.STEP_FINISHED:
            self.events.append(event)
