"""Copying, comparing and showing the values that a subject hands back."""

import dataclasses
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from itertools import count, repeat
from typing import Any, Self

import orjson

from conformance.core.passwords import hidden

_ATOMS = {str, int, float, bool, bytes, type(None), datetime}
_DEEPEST = 300


@dataclass(frozen=True)
class Foreign:
    """Stands for an object that cannot leave the subject's process."""

    text: str

    def __repr__(self) -> str:
        return self.text


class Summary(str):
    """A few words that stand for a long answer. Shown without quotes, as no subject returned it."""

    items: Sequence[Any]

    def __new__(cls, text: str, items: Sequence[Any]) -> Self:
        summary = super().__new__(cls, text)
        summary.items = items
        return summary

    def __repr__(self) -> str:
        return str(self)


def plain(value: Any, depth: int = 0) -> Any:
    """A deep copy that can be pickled, and that shares nothing with the subject."""
    cls = type(value)
    if cls in _ATOMS:
        return value
    if depth > _DEEPEST:
        return Foreign("<too deep>")
    if isinstance(value, (list, tuple)):
        items = [plain(item, depth + 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if cls.__module__.startswith("conformance."):
        if fields := getattr(cls, "__dataclass_fields__", None):
            return cls(**{name: plain(getattr(value, name), depth + 1) for name in fields})
        if isinstance(value, Enum):
            return value
    if cls is dict or isinstance(value, Mapping):
        return {plain(key): plain(item, depth + 1) for key, item in value.items()}
    for base in (str, int, float):
        if isinstance(value, base):
            return base(getattr(value, "value", value))
    if isinstance(value, datetime):
        return datetime.fromisoformat(value.isoformat())
    return Foreign(f"<{cls.__name__} object>")


def same(got: Any, wanted: Any) -> bool:
    # `==` confuses 1, 1.0 and True, and JSON lists and tuples. Together they are exact, and quick.
    with suppress(TypeError, RecursionError):
        if got == wanted and orjson.dumps(got) == orjson.dumps(wanted):
            return True
    return difference(got, wanted) is None


def difference(got: Any, wanted: Any, *, whole_orders: bool = False) -> tuple[str, Any, Any] | None:
    """The path to the first place where two values differ, and what each has there.

    Stricter than `==`, since 1, 1.0 and True are three values, and kinder, since NaN is NaN.
    With `whole_orders` it stops at a list that has the right items in another order.
    """
    cls = type(wanted)
    if isinstance(got, str) and isinstance(wanted, str):
        return None if got == wanted else ("", got, wanted)
    if type(got) is not cls:
        return "", got, wanted
    if cls in _ATOMS:
        return None if got == wanted or (got != got and wanted != wanted) else ("", got, wanted)
    places: Iterable[Any]
    if cls is dict and got.keys() == wanted.keys():
        template, places, ones, others = "[{!r}]", wanted, map(got.get, wanted), wanted.values()
    elif cls in (list, tuple) and len(got) == len(wanted):
        template, places, ones, others = "[{}]", count(), got, wanted
    elif places := getattr(cls, "__dataclass_fields__", ()):
        template = ".{}"
        ones, others = (map(getattr, repeat(each), places) for each in (got, wanted))
    else:
        return None if got == wanted else ("", got, wanted)
    for place, one, other in zip(places, ones, others, strict=False):
        if one is other or (type(one) is type(other) is str and one == other):
            continue  # most parts, and not worth a call
        if found := difference(one, other, whole_orders=whole_orders):
            if whole_orders and _is_reordered(got, wanted):
                return "", got, wanted
            return template.format(place) + found[0], found[1], found[2]
    return None


def _is_reordered(got: Any, wanted: Any) -> bool:
    are_lists = type(got) is type(wanted) is list
    return are_lists and got != wanted and sorted(map(repr, got)) == sorted(map(repr, wanted))


def contrast(got: Any, wanted: Any) -> tuple[str, str]:
    """Got and wanted as two short texts that show where they part."""
    path, got, wanted = difference(got, wanted, whole_orders=True) or ("", got, wanted)
    note = "  (the right items, in another order)" * _is_reordered(got, wanted)
    if note and len(got) > 4:  # or the little that is shown of each could be the same
        at = next((i for i, each in enumerate(got) if not same(each, wanted[i])), 0)
        path, got, wanted = path + f"[{at}:]" * bool(at), got[at:], wanted[at:]
    if isinstance(got, str) and isinstance(wanted, str) and max(len(got), len(wanted)) > 60:
        got, wanted = hidden(got), hidden(wanted)  # before a password can be cut in two
        pairs = enumerate(zip(got, wanted, strict=False))
        at = next((i for i, (a, b) in pairs if a != b), min(len(got), len(wanted)))
        start = max(at - 10, 0)
        path += f"[{start}:{start + 40}]"
        got, wanted = got[start : start + 40], wanted[start : start + 40]
    place = f"   at {path if len(path) < 90 else path[:60] + '...'}" if path else ""
    return _sized(got) + note + place, _sized(wanted)


def scribble(value: Any, depth: int = 0) -> None:
    """Change every list and dict within `value`, as a caller who owns it might."""
    if type(value) in _ATOMS or isinstance(value, Enum | type) or depth > 12:
        return
    if isinstance(value, Mapping):
        parts = list(value.values())
    elif isinstance(value, list | tuple):
        parts = list(value)
    else:
        parts = [getattr(value, name) for name in _fields(value)]
    for part in parts:
        scribble(part, depth + 1)
    if isinstance(value, dict):
        value["scribbled"] = True
    elif isinstance(value, list):
        value.append(value[0] if value else "scribbled")


def _fields(value: Any) -> list[str]:
    return list(getattr(value, "__dataclass_fields__", None) or getattr(value, "__dict__", ()))


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother, self.maxlist, self.maxdict = 5, 60, 80, 4, 5

    def repr_str(self, x: str, level: int) -> str:
        return super().repr_str(hidden(x), level)

    def repr_int(self, x: int, level: int) -> str:
        return repr(x) if x.bit_length() < 130 else f"<an integer of {x.bit_length()} bits>"

    def repr_instance(self, x: Any, level: int) -> str:
        if isinstance(x, Enum):
            return x.name
        if not type(x).__module__.startswith("conformance.seams"):
            return super().repr_instance(x, level)
        given = (f for f in dataclasses.fields(x) if getattr(x, f.name) != f.default)
        shown = ", ".join(f"{f.name}={self.repr1(getattr(x, f.name), level - 1)}" for f in given)
        return f"{type(x).__name__}({shown if level > 0 else '...'})"


show = _Brief().repr


def _sized(value: Any) -> str:
    text = show(value)
    if isinstance(value, list | tuple) and (len(text) > 60 or len(value) > 4):
        return (
            f"{len(value)} item{'s' * (len(value) != 1)}: {text[:200]}{'...' * (len(text) > 200)}"
        )
    return text


def source(function: str, /, *args: Any, **keywords: Any) -> str:
    """A call as a report shows it."""
    shown = [*map(show, args), *(f"{name}={show(value)}" for name, value in keywords.items())]
    return f"{function}({', '.join(shown)})"
