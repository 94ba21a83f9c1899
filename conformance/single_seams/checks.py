"""What a single seam's answers must be. Each function returns the problem, if there is one."""

import re
from collections.abc import Sequence
from typing import Any

from conformance.core.values import contrast, same, show
from conformance.seams import (
    ActionOutcome,
    Answer,
    Event,
    EventKind,
    ModelReply,
    ParseFailure,
    ToolCall,
)
from conformance.seams.codec import to_json

Problem = tuple[str, str, str]  # message, got, wanted

_ANSWERS = {
    "model": (ModelReply,),
    "executor": (ActionOutcome,),
    "parser": (ToolCall, Answer, ParseFailure),
}
_PASSWORD = re.compile(
    r"://[^/\s:@]*:(?!\*+@|<?\[?(?i:redacted|hidden|xxx+)\]?>?@)[^\s/@]+@"
    r"|://\S*[?&](?i:password|passwd|pwd)=(?!\*+(?:&|$)|(?i:redacted))[^&\s]+"
)


def answer(kind: str, value: Any) -> Problem | None:
    if kind not in _ANSWERS:
        return None
    wanted = " or ".join(cls.__name__ for cls in _ANSWERS[kind])
    if not isinstance(value, _ANSWERS[kind]):
        return "the answer is not of the declared type", show(value), wanted
    try:
        to_json(value)
    except ValueError as error:
        return "the answer cannot be stored", f"{show(value)}: {error}", "fields as declared"
    return None


def parameters(given: Any) -> Problem | None:
    if not isinstance(given, dict):
        return "parameters() did not return a mapping", show(given), "strings to strings"
    for key, value in given.items():
        if not (isinstance(key, str) and isinstance(value, str)):
            got = f"{key!r}: {show(value)}"
            return "parameters() holds something other than text", got, "a str"
        if _PASSWORD.search(value):
            return "parameters() holds a password", f"a URL with one, under {key!r}", "no secrets"
    return None


def change(message: str, got: Any, before: Any) -> Problem | None:
    return None if same(got, before) else (message, *contrast(got, before))


def is_delivery(item: Any) -> bool:
    """An `Event`, or a `(run_id, step index)` pair from a sink that keeps less."""
    return isinstance(item, Event) or (isinstance(item, tuple | list) and len(item) == 2)


def delivery(sent: Sequence[Event], arrived: Sequence[Any]) -> Problem | None:
    by_place = {(event.run_id, event.step.index): event for event in sent}
    latest: dict[str, int] = {}
    for item in arrived:
        whole = isinstance(item, Event)
        run_id, index = (item.run_id, item.step.index) if whole else item
        event, got = by_place.get((run_id, index)), f"step {index} of run {run_id!r}"
        if event is None:
            return "an event arrived that was not sent for that run", got, "only what was sent"
        if event.kind != EventKind.STEP_FINISHED and not (whole and item.kind == event.kind):
            message = "an event of an unknown kind was taken for a step"
            return message, got, "it ignored, or its kind kept"
        if whole and not same(item.step.raw_output, event.step.raw_output):
            return "an event arrived with another's step", show(item.step), show(event.step)
        if index <= latest.get(run_id, 0):
            what = "twice" if index == latest[run_id] else "out of order"
            got += f" after step {latest[run_id]}"
            return f"an event arrived {what}", got, "each once, in order"
        latest[run_id] = index
    return None
