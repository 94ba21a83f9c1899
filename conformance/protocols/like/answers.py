"""Answers as plain data, and whether the subject's is one that the model allows."""

import dataclasses
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from itertools import islice
from typing import Any

from conformance.core.values import same, show
from conformance.protocols.like.copies import freeze, thaw
from conformance.protocols.like.freedoms import AnyOrder, Chosen, listed

type Bound = Mapping[Chosen, Any]  # what the subject has given for each stand-in

_ATOMS = {str, int, float, bool, bytes, type(None), datetime, Chosen}
_MOST_READINGS = 24


class TooAmbiguous(Exception):
    """An answer fits the model in too many ways to follow them all."""


@dataclass(frozen=True, eq=False)
class Instance:
    """An object with fields. Only the fields are compared."""

    name: str
    fields: dict[str, Any]
    cls: bytes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instance) and same(self.fields, other.fields)

    def __hash__(self) -> int:
        return hash(frozenset(self.fields))

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{n}={each!r}' for n, each in self.fields.items())})"


@dataclass(frozen=True, eq=False)
class Opaque:
    """A value with no parts, such as a UUID or a member of an enum."""

    text: str
    pickled: bytes | None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Opaque):
            return False
        both = self.pickled and other.pickled
        return self.text == other.text or bool(both and restored(self) == restored(other))

    def __hash__(self) -> int:
        return 0  # equal values may be written differently, as Decimals are

    def __repr__(self) -> str:
        return self.text


def answer_of(returned: Any) -> Any:
    """A whole answer may be any sort of sequence: only its items count."""
    answer = flatten(returned)
    return list(answer) if isinstance(answer, tuple) else answer


def flatten(value: Any) -> Any:
    """A copy made of built-in types and those of this module, so that it can leave a process."""
    cls = type(value)
    if cls in _ATOMS:
        return value
    if isinstance(value, list | tuple):
        items = [flatten(each) for each in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, Mapping):
        return {_hashable(flatten(key)): flatten(each) for key, each in value.items()}
    if isinstance(value, AnyOrder | Set) and not isinstance(value, MappingView):
        return AnyOrder(list(map(flatten, listed(value))), getattr(value, "or_more", False))
    for base in (str, int, float):
        if isinstance(value, base):
            return base(value.value if isinstance(value, Enum) else value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, datetime):
        return datetime.fromisoformat(value.isoformat())
    if (fields := fields_of(value)) is not None:
        return Instance(cls.__name__, flatten(fields), freeze(cls))
    if isinstance(value, Iterable) and not isinstance(value, Enum | type):
        return [flatten(each) for each in value]
    text = f"{cls.__name__}.{value.name}" if isinstance(value, Enum) else repr(value)
    with suppress(Exception):
        return Opaque(text, freeze(value))
    return Opaque(text, None)


def fields_of(value: Any) -> dict[str, Any] | None:
    cls = type(value)
    if dataclasses.is_dataclass(cls):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(cls) if f.compare}
    if hasattr(cls, "model_fields"):
        return dict(value)
    is_standard = cls.__module__.partition(".")[0] in sys.stdlib_module_names
    if isinstance(value, Enum | type | Iterable) or (is_standard and cls.__module__ != "types"):
        return None
    slots = (name for base in cls.__mro__ for name in getattr(base, "__slots__", ()))
    names = [*getattr(value, "__dict__", ()), *slots, *getattr(cls, "__struct_fields__", ())]
    return {n: getattr(value, n, None) for n in names if not n.startswith("_")} or None


def _hashable(key: Any) -> Any:
    return frozenset(key.items) if isinstance(key, AnyOrder) else key


def restored(flat: Any) -> Any:
    """The subject's own value again, to be passed back to it."""
    if isinstance(flat, Instance):
        return thaw(flat.cls)(**restored(flat.fields))
    if isinstance(flat, Opaque):
        return thaw(flat.pickled) if flat.pickled else flat
    return _mapped(restored, flat)


def filled(flat: Any, bound: Bound) -> Any:
    """With each stand-in that has a value replaced by that value."""
    if isinstance(flat, Chosen):
        return bound.get(flat, flat)
    return _mapped(lambda part: filled(part, bound), flat) if bound else flat


def _mapped(change: Callable[[Any], Any], flat: Any) -> Any:
    match flat:
        case list() | tuple():
            return type(flat)(map(change, flat))
        case dict():
            return {_as_key(change(key)): change(each) for key, each in flat.items()}
        case AnyOrder():
            return AnyOrder(list(map(change, flat.items)), flat.or_more)
        case Instance():
            return Instance(flat.name, change(flat.fields), flat.cls)
    return flat


def _as_key(flat: Any) -> Any:
    """A faulty subject may give a list where the model has a key."""
    return repr(flat) if isinstance(flat, list | dict) else flat


def parts(flat: Any) -> Iterator[Any]:
    """The value, and everything in it."""
    waiting = [flat]
    while waiting:
        yield (part := waiting.pop())
        if type(part) in _ATOMS:
            continue
        if isinstance(part, dict):
            waiting += [*part, *part.values()]
        elif isinstance(part, Instance):
            waiting += part.fields.values()
        elif isinstance(part, list | tuple | AnyOrder):
            waiting += part


def readings(got: Any, wanted: Any, bound: Bound) -> list[Bound]:
    """Each way to give values to stand-ins that makes the two answers one. None if they differ."""
    if isinstance(wanted, Chosen):
        if wanted in bound:
            return readings(got, bound[wanted], bound)
        return [{**bound, wanted: got}]
    if isinstance(wanted, AnyOrder):
        if not isinstance(got, list | tuple | AnyOrder):
            return []
        kept = [each for each in got if not wanted.or_more or each in wanted.items]
        return _in_any_order(kept, wanted.items, bound)
    if type(got) is not type(wanted):
        return []
    if isinstance(wanted, Instance):
        return readings(got.fields, wanted.fields, bound)
    if isinstance(wanted, dict):
        if got.keys() != wanted.keys():
            return _in_any_order(list(got.items()), list(wanted.items()), bound)
        got, wanted = [got[key] for key in wanted], list(wanted.values())
    if not isinstance(wanted, list | tuple):
        return [bound] if got == wanted or (got != got and wanted != wanted) else []
    ways = [bound] if len(got) == len(wanted) else []
    for pair in zip(got, wanted, strict=False):
        ways = [further for way in ways for further in readings(pair[0], pair[1], way)]
    return ways


def _in_any_order(got: list[Any], wanted: list[Any], bound: Bound) -> list[Bound]:
    if len(got) != len(wanted):
        return []
    got, unsettled = list(got), []
    for item in wanted:
        if any(isinstance(part, Chosen) and part not in bound for part in parts(item)):
            unsettled.append(item)
        elif (place := _place_of(item, got, bound)) is None:
            return []
        else:
            del got[place]
    if any(_place_of(item, got, bound) is None for item in unsettled):
        return []
    ways = list(islice(_pairings(got, unsettled, bound), _MOST_READINGS + 1))
    if len(ways) > _MOST_READINGS:
        raise TooAmbiguous
    return ways


def _place_of(item: Any, got: list[Any], bound: Bound) -> int | None:
    return next((place for place, each in enumerate(got) if readings(each, item, bound)), None)


def _pairings(got: list[Any], wanted: list[Any], bound: Bound) -> Iterator[Bound]:
    if not wanted:
        yield bound
    for place, each in enumerate(got):
        for way in readings(each, wanted[0], bound):
            yield from _pairings(got[:place] + got[place + 1 :], wanted[1:], way)


def side_by_side(got: Any, wanted: Any) -> tuple[Any, Any]:
    """Both answers for a report, made alike wherever the model leaves them open."""
    if isinstance(wanted, Chosen):
        return got, got
    if isinstance(got, Instance) and isinstance(wanted, Instance):
        return side_by_side(got.fields, wanted.fields)
    if isinstance(wanted, AnyOrder):
        if not isinstance(got, list | tuple | AnyOrder):
            return got, wanted.items
        got, items = list(got), wanted.items
        wanted = sorted(items, key=lambda item: _rank(item, got))
        got = sorted(got, key=lambda each: not any(readings(each, item, {}) for item in items))
    if isinstance(wanted, dict) and isinstance(got, dict) and got.keys() == wanted.keys():
        pairs = {key: side_by_side(got[key], wanted[key]) for key in wanted}
        return {k: pair[0] for k, pair in pairs.items()}, {k: pair[1] for k, pair in pairs.items()}
    if isinstance(wanted, list | tuple) and type(got) is type(wanted) and len(got) == len(wanted):
        both, cls = list(map(side_by_side, got, wanted, strict=True)), type(got)
        return cls(pair[0] for pair in both), cls(pair[1] for pair in both)
    return got, wanted


def _rank(item: Any, got: list[Any]) -> int:
    place = _place_of(item, got, {})
    return len(got) if place is None else place


def brief(flat: Any) -> str:
    """A value as source code, with long parts cut."""
    if isinstance(flat, Instance):
        return f"{flat.name}({', '.join(f'{n}={brief(each)}' for n, each in flat.fields.items())})"
    if isinstance(flat, list) and any(isinstance(each, Instance) for each in flat):
        return f"[{', '.join([*map(brief, flat[:2]), *['...'] * (len(flat) > 2)])}]"
    if isinstance(flat, AnyOrder):
        return "{" + show(flat.items)[1:-1] + "}" if flat else "set()"
    return show(flat)
