"""Type hints as text that is the same however they were spelt, and on every Python."""

import re
import sys
import typing
from collections.abc import Mapping
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, ForwardRef, Literal, get_args, get_origin


def names_itself(name: str, value: object) -> bool:
    """Whether this is a recursive alias written as a string."""
    return isinstance(value, str) and "[" in value and name in re.findall(r"\w+", value)


def literal(value: object) -> str:
    """A default or an enum's value. `...` stands for one whose `repr` might not last."""
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(literal, value))})"
    return ascii(value) if isinstance(value, str | bytes | int | float | NoneType) else "..."


class Speller:
    """Spells out aliases, and notes in `classes` each class that it meets."""

    def __init__(self, module: str, classes: list[type]) -> None:
        self._names: Mapping[str, Any] = getattr(sys.modules.get(module), "__dict__", {})
        self._classes = classes
        self._open: list[object] = []  # aliases being spelt out

    def spell(self, hint: Any) -> str:
        origin, arguments = get_origin(hint), get_args(hint)
        if isinstance(hint, ForwardRef):
            return self.spell(hint.__forward_arg__)
        if isinstance(hint, str):
            aliases = (n for n, v in self._names.items() if v is hint and names_itself(n, v))
            return next(aliases, None) or self.expand(hint)
        if type(hint).__name__ == "TypeAliasType":
            name, spelt = hint.__name__, self.expand_alias(hint)
            return name if name in re.findall(r"\w+", spelt) else spelt  # as it names itself
        if isinstance(hint, list):
            return f"[{', '.join(map(self.spell, hint))}]"
        if origin is Annotated:
            return self.spell(arguments[0])
        if origin is Literal:
            return f"Literal[{', '.join(sorted(map(literal, arguments)))}]"
        if origin in (typing.Union, UnionType):
            arms = set(map(self.spell, arguments))
            return " | ".join(sorted(arms, key=lambda arm: (arm == "None", arm)))
        if origin:
            return self.spell(origin) + (self.spell(list(arguments)) if arguments else "")
        if isinstance(hint, type) and hint is not NoneType:
            self._classes.append(hint)
        return "None" if hint in (None, NoneType) else str(getattr(hint, "__name__", "..."))

    def expand(self, text: str) -> str:
        """Evaluates a quoted hint, as `typing.get_type_hints` does."""
        absent: dict[str, type] = {}
        while True:
            try:
                return self._once(text, eval(text, dict(self._names), absent))
            except NameError as error:  # imported only for type checkers
                if not error.name or error.name in absent:
                    return text
                absent[error.name] = type(error.name, (list,), {"__module__": "builtins"})
            except Exception:
                return text

    def expand_alias(self, alias: Any) -> str:
        """What a `type` statement stands for."""
        return self._once(alias.__name__, alias.__value__)

    def _once(self, name: str, value: Any) -> str:
        if name in self._open:
            return name
        self._open.append(name)
        try:
            return self.spell(value)
        finally:
            self._open.pop()
