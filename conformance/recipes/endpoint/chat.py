"""`POST /v1/chat/completions`."""

import json
import time
from collections.abc import Iterator
from itertools import chain, zip_longest

from conformance.recipes.endpoint.pairing import Calls, Message, Result
from conformance.recipes.endpoint.wire import (
    Answer,
    Json,
    arguments_for,
    as_json,
    chunks_of,
    new_id,
)
from conformance.recipes.services import Completion
from conformance.recipes.shared_state import SharedState

_USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


class ChatCompletion:
    def __init__(self, body: Json, state: SharedState) -> None:
        self._body = body
        self.shown = body["messages"]
        self.messages = [_message(each) for each in self.shown]

    def answer(self, completion: Completion, tool_name: str, *, interleaved: bool) -> Answer:
        calls = [
            {
                "id": new_id("call_"),
                "type": "function",
                "function": {"name": tool_name, "arguments": arguments_for(call)},
            }
            for call in completion.calls
        ]
        message: Json = {"role": "assistant", "content": completion.answer or None, "refusal": None}
        message |= {"tool_calls": calls} if calls else {}
        model = self._body.get("model", "")
        head = {"id": new_id("chatcmpl-"), "created": int(time.time()), "model": model}
        going_on = {"index": 0, "logprobs": None, "finish_reason": None}
        done = going_on | {"finish_reason": "tool_calls" if calls else "stop"}

        whole = {"object": "chat.completion", "choices": [done | {"message": message}]}
        deltas = _deltas(message, interleaved=interleaved)
        chunks: list[Json] = [{"choices": [going_on | {"delta": each}]} for each in deltas]
        chunks.append({"choices": [done | {"delta": {}}]})
        if (self._body.get("stream_options") or {}).get("include_usage"):
            chunks = [*(c | {"usage": None} for c in chunks), {"choices": [], "usage": _USAGE}]
        lines = [as_json(head | {"object": "chat.completion.chunk"} | each) for each in chunks]
        events = [f"data: {line}\n\n" for line in (*lines, "[DONE]")]
        return Answer(head | whole | {"usage": _USAGE}, events)


def _message(message: Json) -> Message:
    if message.get("role") == "tool":
        return Result(str(message.get("tool_call_id")))
    calls = message.get("tool_calls")
    return Calls({str(call.get("id")): json.dumps(call) for call in calls}) if calls else None


def _deltas(message: Json, *, interleaved: bool) -> Iterator[Json]:
    """Each piece of a call has its index, so a provider may send those of several in turn."""
    yield {"role": "assistant", "content": "" if message["content"] else None}
    yield from ({"content": chunk} for chunk in chunks_of(message["content"] or ""))
    calls = [_pieces(index, call) for index, call in enumerate(message.get("tool_calls", ()))]
    pieces = chain(*zip_longest(*calls)) if interleaved else chain(*calls)
    yield from ({"tool_calls": [piece]} for piece in pieces if piece)


def _pieces(index: int, call: Json) -> Iterator[Json]:
    function = call["function"]
    yield call | {"index": index, "function": function | {"arguments": ""}}
    for chunk in chunks_of(function["arguments"]):
        yield {"index": index, "function": {"arguments": chunk}}
