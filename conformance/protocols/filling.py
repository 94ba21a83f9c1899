"""A value of a framework's type with every field set, so that a store which drops one is caught.

The fields come from the class, so one that a new release adds is covered. Hypothesis'
`from_type` would leave optional fields unset, and could not shrink as part of a replay file.
"""

import dataclasses
import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from enum import Enum
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

_SCALARS: dict[Any, Any] = {
    bool: True,
    int: 7,
    float: 0.5,
    bytes: b"\xff\x00",
    datetime: datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
    timedelta: timedelta(seconds=2),
    Any: {"v": 1},
    object: {"v": 1},
}
_DEEPEST = 5  # records within records


class Unfillable(ValueError):
    pass


def alternatives(annotation: Any) -> Iterator[Any]:
    """Each type that a union allows, apart from `None`."""
    origin = get_origin(annotation)
    if isinstance(annotation, TypeAliasType):
        yield from alternatives(annotation.__value__)
    elif origin in (Annotated, Required, NotRequired):
        yield from alternatives(get_args(annotation)[0])
    elif origin is Union:
        for each in get_args(annotation):
            yield from alternatives(each)
    elif annotation is not type(None):
        yield annotation


def each_filled(annotation: Any, given: Mapping[str, Any] = frozendict()) -> Iterator[Any]:
    """A value of each type in a union."""
    for each in alternatives(annotation):
        with suppress(Unfillable):
            yield filled(each, given)


def filled(
    annotation: Any, given: Mapping[str, Any] = frozendict(), name: str = "text", depth: int = 0
) -> Any:
    """A field that is named in `given` takes that value, at any depth. Text is its field's name."""
    if name in given:
        return given[name]
    for each in alternatives(annotation):
        with suppress(Unfillable):
            return _one(each, given, name, depth)
    raise Unfillable(annotation)


def _one(annotation: Any, given: Mapping[str, Any], name: str, depth: int) -> Any:
    cls, args = get_origin(annotation) or annotation, get_args(annotation)
    if cls is Literal:
        return args[-1]
    if cls is str:
        return name
    if not isinstance(cls, type) or depth > _DEEPEST:
        raise Unfillable(annotation)
    if cls in _SCALARS:
        return _SCALARS[cls]
    if issubclass(cls, Enum):
        return list(cls)[-1]
    if fields := _fields(cls):
        return _record(cls, fields, given, depth + 1)
    if issubclass(cls, Mapping):
        return {"key": filled(args[-1] if args else Any, given, name, depth)}
    if issubclass(cls, Iterable):
        return [filled(args[0] if args else Any, given, name, depth)]
    raise Unfillable(annotation)


def _fields(cls: type) -> dict[str, Any]:
    """Those of a pydantic model, a data class or a `TypedDict`."""
    if declared := getattr(cls, "model_fields", None):
        return {name: field.annotation for name, field in declared.items()}
    with suppress(NameError):  # an annotation that only a type checker can resolve
        if dataclasses.is_dataclass(cls):
            hints, accepted = get_type_hints(cls), inspect.signature(cls).parameters
            names = (field.name for field in dataclasses.fields(cls))
            return {name: hints[name] for name in names if name in accepted}
        if hasattr(cls, "__total__"):
            return get_type_hints(cls)
    return {}


def _record(cls: type, fields: Mapping[str, Any], given: Mapping[str, Any], depth: int) -> Any:
    values = {}
    for name, annotation in fields.items():
        with suppress(Unfillable):
            values[name] = filled(annotation, given, name, depth)
    # A class may have rules that its annotations do not show, such as two fields that clash.
    for left_out in (None, *values):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            return cls(**{name: each for name, each in values.items() if name != left_out})
    raise Unfillable(cls)
