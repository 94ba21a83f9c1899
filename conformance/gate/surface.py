"""What a seam module asks of implementers and of stored data: protocols, fields and enum values."""

import dataclasses
import inspect
import linecache
import re
from collections.abc import Iterator
from enum import Enum
from types import ModuleType
from typing import Any, get_origin

from conformance.gate.hints import Speller, literal, names_itself
from conformance.gate.lock import Surface

VERSION = "schema_version"

_PLUMBING = {"abc", "builtins", "typing", "typing_extensions", "pydantic", "msgspec"}
_NOT_CALLED = {"__init__", "__init_subclass__", "__subclasshook__", "__annotate_func__"}
_NO_DEFAULT = dataclasses.MISSING


def describe(module: ModuleType) -> Surface:
    """Its public types, and those of the same package that they mention."""
    surface: Surface = {}
    classes: list[type] = []
    package = _package(module.__name__)
    for name in _public_names(module):
        value, speller = getattr(module, name, None), Speller(module.__name__, classes)
        if names_itself(name, value):
            surface[f"alias {name}"] = {"type": speller.expand(str(value))}
        elif type(value).__name__ == "TypeAliasType":
            surface[f"alias {name}"] = {"type": speller.expand_alias(value)}
        elif get_origin(value):
            surface[f"alias {name}"] = {"type": speller.spell(value)}
        elif isinstance(value, type):
            surface |= _entry(value, classes)
    seen = set()
    for cls in classes:  # it grows as they are described
        if cls not in seen and _package(cls.__module__) == package:
            seen.add(cls)
            surface |= _entry(cls, classes)
    return dict(sorted(surface.items()))


def _public_names(module: ModuleType) -> list[str]:
    """Without `__all__`, a name that is merely imported is no part of what the module offers."""
    if hasattr(module, "__all__"):
        return list(module.__all__)
    source = "".join(linecache.getlines(getattr(module, "__file__", None) or ""))
    assigned = re.findall(r"^(?:type )?(\w+)\s*[:=\[]", source, re.MULTILINE)

    def is_own(name: str, value: object) -> bool:
        home = getattr(value, "__module__", "")
        return name in assigned or f"{home}.".startswith(f"{module.__name__}.")

    public = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    return [name for name, value in public.items() if is_own(name, value)]


def _entry(cls: type, classes: list[type]) -> Surface:
    if issubclass(cls, Enum):
        kind, members = "enum", {n: literal(each.value) for n, each in cls.__members__.items()}
    elif issubclass(cls, BaseException):
        kind, members = "error", {"bases": ", ".join(base.__name__ for base in cls.__bases__)}
    elif getattr(cls, "_is_protocol", False) or inspect.isabstract(cls):
        kind, members = "protocol", dict([*_fields(cls, classes), *_methods(cls, classes)])
    else:
        kind, members = "data", dict(_fields(cls, classes))
    return {f"{kind} {cls.__name__}": dict(sorted(members.items()))} if members else {}


def _lineage(cls: type) -> list[type]:
    return [base for base in reversed(cls.__mro__) if _package(base.__module__) not in _PLUMBING]


def _fields(cls: type, classes: list[type]) -> Iterator[tuple[str, str]]:
    for base in _lineage(cls):
        for name, hint in inspect.get_annotations(base).items():
            text = Speller(base.__module__, classes).spell(hint)
            if name.startswith("_") or (text.startswith("ClassVar") and name != VERSION):
                continue
            default = _default(cls, name)
            yield name, text if default is _NO_DEFAULT else f"{text} = {literal(default)}"


def _default(cls: Any, name: str) -> object:
    """Data classes, pydantic models, typed dicts and named tuples each keep it somewhere else."""
    if field := getattr(cls, "__dataclass_fields__", {}).get(name):
        return field.default if field.default_factory is _NO_DEFAULT else ...
    if field := getattr(cls, "model_fields", {}).get(name):
        return _NO_DEFAULT if field.is_required() else field.default
    if name in getattr(cls, "__optional_keys__", ()):
        return ...
    defaults = getattr(cls, "_field_defaults", None)
    return vars(cls).get(name, _NO_DEFAULT) if defaults is None else defaults.get(name, _NO_DEFAULT)


def _methods(cls: type, classes: list[type]) -> Iterator[tuple[str, str]]:
    for base in _lineage(cls):
        for name, member in vars(base).items():
            function = getattr(member, "fget", None) or getattr(member, "__func__", member)
            private = name.startswith("_") and not name.endswith("__")
            required = getattr(member, "__isabstractmethod__", False)
            if inspect.isfunction(function) and (required or not (private or name in _NOT_CALLED)):
                form = "" if member is function else f"{type(member).__name__} "
                yield name, form + _signature(function, Speller(base.__module__, classes))


class _Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def _signature(function: Any, speller: Speller) -> str:
    def spelt(value: Any, spell: Any = speller.spell) -> Any:
        return value if value is inspect.Parameter.empty else _Verbatim(spell(value))

    found = inspect.signature(function)
    parameters = [
        each.replace(annotation=spelt(each.annotation), default=spelt(each.default, literal))
        for each in found.parameters.values()
    ]
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    signature = inspect.Signature(parameters, return_annotation=spelt(found.return_annotation))
    return f"{'async ' * is_async}def{signature}"


def _package(module: str) -> str:
    return module.partition(".")[0]
