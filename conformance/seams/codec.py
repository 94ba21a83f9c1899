"""Records to bytes and back, driven by the type hints in `data`."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_origin

import orjson

from conformance.seams.data import (
    Intent,
    ModelCallResult,
    Record,
    RunFinished,
    RunStarted,
    StepCompleted,
)
from conformance.seams.errors import UnsupportedSchema
from conformance.seams.exact_json import unwrap, wrap

SCHEMA_VERSION = 1

_TAGS: dict[type[Record], str] = {
    RunStarted: "run_started",
    Intent: "intent",
    ModelCallResult: "model_call_result",
    StepCompleted: "step_completed",
    RunFinished: "run_finished",
}
_CLASSES = {tag: cls for cls, tag in _TAGS.items()}
_UNICODE_LINE_BREAK = re.compile(b"\xc2\x85|\xe2\x80[\xa8\xa9]")


def encode(record: Record) -> bytes:
    """One line of strict UTF-8 JSON, with no newline. `ValueError` if it would not be exact."""
    if type(record) not in _TAGS:
        raise ValueError(f"only records can be encoded, not a {type(record).__name__}")
    line = orjson.dumps({"type": _TAGS[type(record)], **to_json(record)})
    if line.isascii():
        return line
    return _UNICODE_LINE_BREAK.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), line)


def decode(data: bytes | str) -> Record:
    """Reverse `encode`. `UnsupportedSchema` for a newer version, `ValueError` for damage."""
    fields = _checked(orjson.loads(data), dict)
    _require_known_version(fields)
    tag = fields.get("type")
    if not isinstance(tag, str) or tag not in _CLASSES:
        raise ValueError(f"not a record: its type is {tag!r}")
    return from_json(_CLASSES[tag], fields)


def to_json(value: object) -> dict[str, Any]:
    """Any seam data class as strict JSON values. `ValueError` if a field is not as declared."""
    cls: type = type(value)
    fields: dict[str, Any] = _converter(cls).dump(value)
    return fields


def from_json[T](cls: type[T], fields: object) -> T:
    hint: type = cls
    value: T = _converter(hint).load(fields)
    return value


class _Converter(NamedTuple):
    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]


@cache
def _converter(hint: Any) -> _Converter:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        (present,) = (_converter(arm) for arm in arguments if arm is not NoneType)
        return _Converter(
            lambda value: None if value is None else present.dump(value),
            lambda value: None if value is None else present.load(value),
        )
    if origin is tuple:
        item = _converter(arguments[0])
        return _Converter(
            lambda values: [item.dump(value) for value in _checked(values, tuple, list)],
            lambda values: tuple(item.load(value) for value in _checked(values, list)),
        )
    if origin is Mapping:
        check = _strings if arguments[1] is str else lambda value: _checked(value, Mapping)
        return _Converter(lambda value: wrap(check(value)), lambda value: check(unwrap(value)))
    if dataclasses.is_dataclass(hint):
        return _dataclass_converter(hint)
    if issubclass(hint, StrEnum):
        return _Converter(hint, hint)
    return _Converter(
        lambda value: wrap(_checked(value, hint)), lambda value: _checked(unwrap(value), hint)
    )


def _dataclass_converter(cls: Any) -> _Converter:
    fields: Any = dataclasses.fields(cls)
    parts = [(field.name, _converter(field.type)) for field in fields]

    def dump(value: Any) -> dict[str, Any]:
        _checked(value, cls)
        return {name: part.dump(getattr(value, name)) for name, part in parts}

    def load(fields: Any) -> Any:
        _require_known_version(_checked(fields, dict))
        try:
            return cls(**{name: part.load(fields[name]) for name, part in parts})
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"a stored {cls.__name__} is damaged: {error!r}") from None

    return _Converter(dump, load)


def _require_known_version(fields: dict[str, Any]) -> None:
    version = fields.get("schema_version")
    if isinstance(version, int) and version > SCHEMA_VERSION:
        raise UnsupportedSchema(
            f"this record has schema version {version}, and only {SCHEMA_VERSION} can be read "
            "here: upgrade seam-conformance"
        )


def _checked(value: Any, *types: type) -> Any:
    if not isinstance(value, types):
        raise ValueError(f"expected {types[0].__name__}, got {type(value).__name__}")
    return value


def _strings(mapping: Any) -> Any:
    for value in _checked(mapping, Mapping).values():
        _checked(value, str)
    return mapping
