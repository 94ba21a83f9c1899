"""What OpenAI's two APIs have in common."""

import json
import secrets
from dataclasses import dataclass
from itertools import batched
from typing import Any

type Json = dict[str, Any]

_CHUNK = 10  # characters: like a real model, this one splits every token that it streams


@dataclass(frozen=True)
class Answer:
    """One reply in both forms. The request says which is sent."""

    whole: Json
    events: list[str]  # server-sent


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def as_json(value: object) -> str:
    """Like a real provider's, it escapes no more than it must."""
    return json.dumps(value, ensure_ascii=False)


def arguments_for(call: str) -> str:
    return json.dumps({"call": call})


def chunks_of(text: str) -> list[str]:
    return ["".join(chunk) for chunk in batched(text, _CHUNK, strict=False)]
