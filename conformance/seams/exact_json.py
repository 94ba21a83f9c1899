"""Strict JSON for any `Json` value, losing nothing.

What JSON readers would refuse or round is wrapped: `{"$int": hex}`, `{"$float": "nan"}` and
`{"$str": escaped}`. A key that starts with `$`, or holds a surrogate, is escaped behind `$$`.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

MAX_DEPTH = 240  # orjson writes 254 levels, and a record adds a few

_SURROGATE = re.compile("[\ud800-\udfff]")


def wrap(value: object, depth: int = 0) -> Any:
    if isinstance(value, str):
        return {"$str": _escape(value)} if _has_surrogate(value) else value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else {"$int": hex(value)}
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"$float": str(float(value))}
    if depth > MAX_DEPTH:
        raise ValueError(f"a value nests more than {MAX_DEPTH} deep, or contains itself")
    if isinstance(value, list):
        return [wrap(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {_wrap_key(key): wrap(item, depth + 1) for key, item in value.items()}
    raise ValueError(
        f"JSON cannot keep a {type(value).__name__}: use dict, list, str, int, float, bool or None"
    )


def unwrap(data: Any) -> Any:
    if type(data) is list:
        return [unwrap(item) for item in data]
    if type(data) is not dict:
        return data
    if len(data) == 1 and (tag := next(iter(data))) in _TAGS:
        return _TAGS[tag](data[tag])
    return {
        _unescape(key[2:]) if key.startswith("$$") else key: unwrap(item)
        for key, item in data.items()
    }


def _wrap_key(key: object) -> str:
    if not isinstance(key, str):
        raise ValueError(f"JSON keys are strings, but one is {key!r}")
    return "$$" + _escape(key) if key.startswith("$") or _has_surrogate(key) else str.__str__(key)


def _has_surrogate(text: str) -> bool:
    return not text.isascii() and _SURROGATE.search(text) is not None


def _escape(text: str) -> str:
    return text.encode("unicode_escape").decode("ascii")


def _unescape(text: str) -> str:
    return text.encode("ascii").decode("unicode_escape")


_TAGS: dict[str, Callable[[str], object]] = {
    "$str": _unescape,
    "$int": lambda digits: int(digits, 16),
    "$float": float,
}
