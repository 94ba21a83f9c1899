"""Whether each tool call in a request has its result, which providers insist on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from conformance.recipes.history import Request
from conformance.recipes.tokens import listed, tokens_in


@dataclass(frozen=True)
class Calls:
    """One reply's tool calls."""

    arguments: Mapping[str, str]  # by id


@dataclass(frozen=True)
class Result:
    id: str


type Message = Calls | Result | None  # `None` is any other message


def request_of(messages: list[Message]) -> Request:
    calls = {id: text for m in messages if isinstance(m, Calls) for id, text in m.arguments.items()}
    answered = (calls.get(each.id, "") for each in messages if isinstance(each, Result))
    closed = tokens_in(" ".join(answered))
    return Request(closed=closed, over_http=True, unpaired=_first_unpaired(messages, calls))


def _first_unpaired(messages: Iterable[Message], calls: Mapping[str, str]) -> str | None:
    def name(id: str) -> str:
        tokens = tokens_in(calls.get(id, ""))
        return listed(tokens) if tokens else f"the id {id!r:.60}"

    waiting: list[str] = []
    answered: set[str] = set()
    for message in (*messages, None):
        if not isinstance(message, Result):
            if waiting:
                return f"no result directly follows {name(waiting[0])}"
            waiting = list(message.arguments) if message else []
        elif message.id in waiting:
            waiting.remove(message.id)
            answered.add(message.id)
        elif message.id in answered:
            return f"{name(message.id)} has two results"
        else:
            return f"a result for {name(message.id)} follows no such call"
    return None
