"""A parser for replies in JSON, which also finds them inside a Markdown code fence."""

import json
import re
from collections.abc import Mapping

from conformance.seams import Answer, ModelReply, ParseFailure, ToolCall
from conformance.seams.exact_json import wrap

_FORMS = '{"tool": "<name>", "arguments": {...}} or {"answer": "<text>"}'
_FENCE = "```"
_OPENING_FENCE = re.compile(r"`{3,}[ \t]*\w*")


class JsonParser:
    """Reads `{"tool": name, "arguments": {...}}` and `{"answer": text}`, ignoring other keys."""

    instructions = f"Reply with exactly one JSON object: {_FORMS}."

    def parameters(self) -> Mapping[str, str]:
        return {"format": "json"}

    def parse(self, reply: ModelReply) -> ToolCall | Answer | ParseFailure:
        text = _without_fence(reply.content.removeprefix("\ufeff").strip())
        try:
            return _interpret(text)
        except RecursionError:
            problem = "it nests too deeply"
        except ValueError as error:
            problem = str(error)
        return ParseFailure(raw_output=text, error=f"{problem}. {self.instructions}")


def _without_fence(text: str) -> str:
    """What lies between the first fence and the last, so that strings may hold fences too."""
    opening = None if text.startswith("{") else _OPENING_FENCE.search(text)
    if opening is None:
        return text
    inside = text[opening.end() :]
    if _FENCE in inside:
        inside = inside.rpartition(_FENCE)[0].rstrip("`")
    return inside.strip()


def _interpret(text: str) -> ToolCall | Answer:
    match json.loads(text, strict=False):  # models put real line breaks in strings
        case {"tool": _, "answer": _}:
            raise ValueError("it is both a tool call and an answer")
        case {"answer": str(answer)}:
            return Answer(raw_output=text, text=answer)
        case {"tool": str(name), "arguments": dict(arguments)}:
            wrap(arguments)  # what no store takes would end the run here on every resume
            return ToolCall(raw_output=text, tool_name=name, tool_arguments=arguments)
        case {"tool": str(name), **others} if not others:
            return ToolCall(raw_output=text, tool_name=name, tool_arguments={})
    raise ValueError("it is neither a tool call nor an answer")
