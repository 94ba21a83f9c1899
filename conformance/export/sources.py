"""Values as Python source, with the imports that the source needs."""

import dataclasses
import datetime
import math
import sys
from collections import deque
from collections.abc import Mapping, MutableSequence
from enum import Enum
from typing import Any

from conformance.stores import pools

_LONG_TEXT = 80


class Unwritable(Exception):
    """A script cannot show this failure. The text says why."""


class Sources:
    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.names: dict[int, str] = {}  # of earlier answers, by `id`, which calls may pass on

    def of(self, value: Any) -> str:
        cls = type(value)
        match value:
            case _ if id(value) in self.names:
                return self.names[id(value)]
            case Enum():
                return f"{self._named(cls)}.{value.name}"
            case str():
                return _text(value)
            case float() if not math.isfinite(value):
                return f"float('{value}')"
            case None | int() | float() | bytes():
                return repr(value)
            case datetime.date() | datetime.time() | datetime.timedelta():
                self.imports.add("import datetime")
                return repr(value)
            case Mapping():
                return (
                    "{" + ", ".join(f"{self.of(k)}: {self.of(v)}" for k, v in value.items()) + "}"
                )
            case MutableSequence() if not isinstance(value, bytearray | deque):  # or protobuf's
                return f"[{self.arguments(value, {})}]"
            case tuple() if cls is tuple:
                return f"({self.arguments(value, {})}{',' * (len(value) == 1)})"
            case set() | frozenset():
                return f"{cls.__name__}({self.of(list(value))})"
        if cls is object:
            return "object()"
        if cls.__name__ == "Unstorable":
            return "(never_storable for never_storable in ())"
        if (fields := fields_of(value, given_only=True)) is not None:
            return f"{self._named(cls)}({self.arguments((), fields)})"
        if repr(value).startswith(f"{cls.__name__}("):  # such as a UUID or a Decimal
            return self._named(cls) + repr(value).removeprefix(cls.__name__)
        if not _homes_of(cls) and not getattr(value, "__dict__", True):  # a driver's stand-in
            members = {name: each for name, each in vars(cls).items() if name[0] != "_"}
            return (
                f"type({cls.__name__!r}, ({self._named(cls.__bases__[0])},), {self.of(members)})()"
            )
        raise Unwritable(f"a {cls.__name__} cannot be written as source")

    def arguments(self, args: Any, keywords: Mapping[str, Any]) -> str:
        named = (f"{name}={self.of(value)}" for name, value in keywords.items())
        return ", ".join([*map(self.of, args), *named])

    def _named(self, cls: type) -> str:
        """Imported from the shortest name that offers it, which is likely the public one."""
        name = cls.__qualname__.partition(".")[0]
        home = min(_homes_of(cls), key=len, default="conformance")
        if home.partition(".")[0] == "conformance" and home != "conformance.seams":
            raise Unwritable(f"a {cls.__name__} cannot be imported by a script")
        self.imports.add(f"from {home} import {name}")
        return cls.__qualname__


def _homes_of(cls: type) -> list[str]:
    """The modules that offer it: its own and those above. A protobuf class misnames its own."""
    parts, name = cls.__module__.split("."), cls.__qualname__.partition(".")[0]
    if cls.__module__ in sys.modules:
        owner = vars(sys.modules[cls.__module__]).get(name)
        modules = [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
    else:
        owner, modules = cls, [each for each in sys.modules if each.endswith(f".{cls.__module__}")]
    return [each for each in modules if owner and vars(sys.modules[each]).get(name) is owner]


def fields_of(value: Any, *, given_only: bool = False) -> dict[str, Any] | None:
    """Those of a data class, a named tuple, or a pydantic or protobuf message. An object with
    slots can be read, but not made again."""
    if dataclasses.is_dataclass(value):
        every = dataclasses.fields(value)
        given = [f for f in every if f.init and getattr(value, f.name) is not f.default]
        names = [each.name for each in (given if given_only else every)]
    elif hasattr(value, "model_fields_set"):
        names = [
            n for n in type(value).model_fields if not given_only or n in value.model_fields_set
        ]
    elif hasattr(value, "ListFields"):
        names = [field.name for field, _ in value.ListFields()]
    elif hasattr(value, "_fields"):
        names = value._fields
    elif not given_only and (slots := getattr(type(value), "__slots__", None)):
        names = [name for name in slots if name[0] != "_" and hasattr(value, name)]
    else:
        return None
    return {name: getattr(value, name) for name in names}


def _text(text: str) -> str:
    """A long text is nearly always a short one repeated."""
    if len(text) <= _LONG_TEXT:
        return repr(text)
    if text == pools.huge_text():
        return '"".join(map(str, range(200_000)))'
    unit = (text + text).find(text, 1)
    return f"{text[:unit]!r} * {len(text) // unit}" if unit < len(text) else repr(text)
