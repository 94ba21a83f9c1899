"""The values and ids where faults live. Steps name a value, so replay files stay plain JSON."""

import math
import re
from functools import cache, reduce
from typing import Any


class Unstorable:
    """No serializer can keep this: it makes a write fail from within."""

    def __reduce_ex__(self, protocol: object) -> Any:
        if self.__dict__.get("arrived"):
            raise TypeError("this object cannot be stored")
        return Unstorable, (), {"arrived": True}  # it may cross to the subject's process, once

    def __repr__(self) -> str:
        return "object()"


def _nested(depth: int) -> Any:
    return reduce(lambda inner, level: [inner] if level % 2 else {"k": inner}, range(depth), 1)  # type: ignore[arg-type,return-value]


ORDINARY: dict[str, Any] = {
    "empty-text": "",
    "null": None,
    "false": False,
    "zero": 0,
    "empties": {"list": [], "dict": {}, "text": "", "null": None, "": [None, False, 0]},
    "numbers": [1, 1.0, True, -1, 0.1 + 0.2, 1e-7, 2**31, 2**53 + 1, 2**63 - 1, -(2**63)],
    "spaces": "  two\t words \n",
    "newlines": "a\nb\r\nc\rd",
    "line-separators": "a\u2028b\u2029c\x85d\x0be\x0cf\x1cg",
    "quotes": 'it\'s "so" \\n \\u0000 \\ %s {0} ; -- ,|',
    "controls": "\x01\x1b[31m\x7f\ufeff\uffff",
    "scripts": "é e\u0301 ß İ ﬁ 漢字 😀",
    "numeric-text": "007",
    "lookalikes": ["null", "true", "1.0", "NaN", '{"a": 1}', "2026-01-02T03:04:05Z"],
    "odd-keys": {"1": 1, "a.b": 2, "$ref": 3, "A": 4, "a": 5, "é": 6, "_x": 7, "camelCase": 8},
    "envelope-keys": {"seq": 9, "id": "x", "type": "y", "payload": {}, "schema_version": 7},
    "repeats": [3, 1, 3, 2, 1],
    "nested": _nested(24),
    "long-list": list(range(1100)),
    "past-8k": "é😀x" * 1300,
    "past-64k": "0123456789é" * 13_000,
}
AWKWARD: dict[str, Any] = {
    "nul": "a\x00b",
    "surrogate": "a\ud800b",
    "low-surrogate": "a\udc80",
    "odd-key": {"a\x00b": 1},
    "int-64": 2**63,
    "int-65": 2**64 + 1,
    "int-negative": -(2**63) - 1,
    "int-huge": 10**400 + 1,
    "float-huge": 1.5e300,
    "nan": float("nan"),
    "infinity": [float("inf"), float("-inf")],
    "deep": _nested(60),
    "deeper": _nested(190),
}
HUGE = "past-1m"  # awkward too, and too slow to try in every shape
UNSTORABLE = "unstorable"

# Each family would collide in some careless subject. No id is absolute or starts with "~", and
# none climbs further than `scratch` nests.
ID_FAMILIES: tuple[tuple[str, ...], ...] = (
    ("run", "Run", "RUN"),
    ("r1", "r10", "r", "r1-1", "r1_1"),
    ("a_b", "a-b", "axb", "ab", "a__b", "_", "-"),
    ("1", "01", "001", "1e0", "0", "null", "None"),
    ("x" * 63 + "1", "x" * 63 + "2", "x" * 63),
    ("a_b", "a/b", "a b", "a.b", "a:b", "a|b", "a\\b", "a%2Fb"),
    ("a", "a:", "a/", "a.", "a ", " a", "a\n", "./a", "a.jsonl", "a/b", "a:1"),
    ("ab", "a%", "a*", "a?", "a[b]", "a'b", 'a"b'),
    ("a", "../a", "../../a", "..", ".", "b/../a"),
    ("é", "e\u0301", "e", "É", "漢", "字", "😀"),
    ("y" * 300 + "1", "y" * 300 + "2"),
)


def value_for(choice: str | list[Any]) -> Any:
    """A value by its name, or a generated one, which steps carry in a list."""
    if isinstance(choice, list):
        return choice[0] if choice else None
    if choice == HUGE:
        return huge_text()
    return Unstorable() if choice == UNSTORABLE else (ORDINARY | AWKWARD)[choice]


@cache
def huge_text() -> str:
    """No part of it is like another, so that chunks which change places show."""
    return "".join(map(str, range(200_000)))


def is_awkward(choice: str | list[Any]) -> bool:
    """Whether a subject may refuse the value that a step has chosen."""
    return choice not in ORDINARY if isinstance(choice, str) else _has_awkward_part(choice)


def _has_awkward_part(value: Any) -> bool:
    match value:
        case str():
            return re.search("[\0\ud800-\udfff]", value) is not None
        case float():
            return not math.isfinite(value)
        case int():
            return not -(2**63) <= value < 2**63
        case dict():
            return _has_awkward_part([*value, *value.values()])
    return isinstance(value, list) and any(map(_has_awkward_part, value))


def must_accept_id(key: str) -> bool:
    return re.fullmatch(r"[A-Za-z0-9_-]{1,64}", key) is not None


def is_filler(value: Any) -> bool:
    """Whether a step chose no value, and so was given a list of one serial number."""
    return isinstance(value, list) and len(value) == 1 and type(value[0]) is int


def text_for(value: Any, number: int) -> str:
    """What stands for a value where only text fits."""
    match value:
        case str(text) | [str(text)]:
            return text
    return f"text {number}"
