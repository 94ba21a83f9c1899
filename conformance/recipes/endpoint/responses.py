"""`POST /v1/responses`. Replies are kept, for `previous_response_id` and for item references."""

import json
import time
from collections.abc import Iterator
from typing import Any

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

_USAGE = {
    "input_tokens": 1,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 1,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 2,
}
_ECHOED: Json = {  # the request's settings that a response repeats, with their defaults
    "model": "",
    "instructions": None,
    "previous_response_id": None,
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
    "metadata": {},
    "temperature": 1.0,
    "top_p": 1.0,
}


class Response:
    def __init__(self, body: Json, state: SharedState) -> None:
        if body.get("conversation"):
            raise ValueError("`conversation` is not served: send `previous_response_id` or `input`")
        self._body, self._state = body, state
        given, previous = body.get("input", []), body.get("previous_response_id")
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        self._items: list[Json] = self._recall(previous) if previous else []
        self._items += [self._recall(item["id"]) if _is_reference(item) else item for item in given]
        self.shown = [body.get("instructions"), self._items]
        self.messages = _messages(self._items)

    def answer(self, completion: Completion, tool_name: str, *, interleaved: bool) -> Answer:
        """Items come one after another here, whatever is asked for."""
        output = [_call(tool_name, call) for call in completion.calls]
        output = output or [_assistant_message(completion.answer)]
        whole: Json = {
            **{name: self._body.get(name, default) for name, default in _ECHOED.items()},
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "error": None,
            "incomplete_details": None,
            "output": output,
            "usage": _USAGE,
        }
        self._state.setdefault(whole["id"], json.dumps(self._items + output))
        for item in output:
            self._state.setdefault(item["id"], json.dumps(item))
        events = [
            {"type": f"response.{name}", "sequence_number": number, **fields}
            for number, (name, fields) in enumerate(_events(whole))
        ]
        return Answer(whole, [f"event: {e['type']}\ndata: {as_json(e)}\n\n" for e in events])

    def _recall(self, id: str) -> Any:
        if (stored := self._state.get(id)) is None:
            raise ValueError(f"no response or item has the id {id!r}")
        return json.loads(stored)


def _is_reference(item: Json) -> bool:
    return item.get("type") == "item_reference" or item.keys() == {"id"}


def _messages(items: list[Json]) -> list[Message]:
    """Here one reply is several items in a row: its calls, its text and its reasoning."""
    messages: list[Message] = []
    for item in items:
        kind, id = item.get("type"), str(item.get("call_id"))
        last = messages[-1] if messages else None
        if kind == "function_call_output":
            messages.append(Result(id))
        elif kind == "function_call" and isinstance(last, Calls):
            messages[-1] = Calls({**last.arguments, id: json.dumps(item)})
        elif kind == "function_call":
            messages.append(Calls({id: json.dumps(item)}))
        elif not (isinstance(last, Calls) and item.get("role", "assistant") == "assistant"):
            messages.append(None)
    return messages


def _call(name: str, call: str) -> Json:
    ids = {"id": new_id("fc_"), "call_id": new_id("call_")}
    function = {"name": name, "arguments": arguments_for(call)}
    return {"type": "function_call", "status": "completed"} | ids | function


def _assistant_message(text: str) -> Json:
    part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
    message = {"type": "message", "id": new_id("msg_"), "status": "completed", "role": "assistant"}
    return {**message, "content": [part]}


def _events(whole: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = {**whole, "status": "in_progress", "output": [], "usage": None}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(whole["output"]):
        is_call = item["type"] == "function_call"
        empty: Json = {"arguments": ""} if is_call else {"content": []}
        empty["status"] = "in_progress"
        yield "output_item.added", {"output_index": index, "item": item | empty}
        for name, fields in _argument_events(item) if is_call else _text_events(item):
            yield name, fields | {"output_index": index, "item_id": item["id"]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": whole}


def _argument_events(call: Json) -> Iterator[tuple[str, Json]]:
    for chunk in chunks_of(call["arguments"]):
        yield "function_call_arguments.delta", {"delta": chunk}
    yield "function_call_arguments.done", {"name": call["name"], "arguments": call["arguments"]}


def _text_events(message: Json) -> Iterator[tuple[str, Json]]:
    [part] = message["content"]
    yield "content_part.added", {"content_index": 0, "part": part | {"text": ""}}
    for chunk in chunks_of(part["text"]):
        yield "output_text.delta", {"content_index": 0, "delta": chunk, "logprobs": []}
    yield "output_text.done", {"content_index": 0, "text": part["text"], "logprobs": []}
    yield "content_part.done", {"content_index": 0, "part": part}
