"""Finding, in the answer that a subject really gave, the part that the model objects to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from conformance.core.values import Summary, difference, same
from conformance.export.sources import Sources, Unwritable


@dataclass(frozen=True)
class Condition:
    expression: str  # with `{}` for the answer
    seen: Any
    allowed: Sequence[Any] | None  # `None` if all that is known is that `seen` is wrong

    def source(self, answer: str) -> str:
        return self.expression.replace("{}", answer, 1)


def what_differs(parts: Mapping[str, Any], pairs: Sequence[tuple[Any, Any]]) -> list[Condition]:
    """For each state that was possible, a part of the real answer that rules it out.

    `parts` are those of the real answer. Each pair has it in the model's terms, beside what one of
    the states would give.
    """
    found = [_locate(parts, *pair) for pair in pairs]
    if None in found:
        raise Unwritable("what is wrong with the answer cannot be put as a plain assertion")
    return [each for each in found if each]


def is_otherwise(conditions: Sequence[Condition], answer: str) -> str:
    """Source that is true unless the answer is just as it was seen, in all of these parts."""
    tests = (f"differs(lambda: {c.source(answer)}, {Sources().of(c.seen)})" for c in conditions)
    return " or ".join(dict.fromkeys(tests))


def _locate(parts: Mapping[str, Any], whole_got: Any, whole_wanted: Any) -> Condition | None:
    path, got, wanted = difference(whole_got, whole_wanted) or ("", whole_got, whole_wanted)
    if not path and wanted is None:
        return Condition("({} is None)", False, [True])
    if isinstance(got, Summary) and isinstance(wanted, Summary):
        path += f" {got.split()[0]}"
        got, wanted = list(got.items), list(wanted.items)
        if len(got) == len(wanted):
            _, got, wanted = difference(got, wanted) or ("", got, wanted)
            return _find(parts, path, "", got, [wanted]) or _first_of_several(parts)
    if isinstance(got, list | tuple | dict):
        if isinstance(wanted, list | tuple | dict) and len(got) != len(wanted):
            return _find(parts, path, "len(", len(got), [len(wanted)])
        if isinstance(got, dict) and isinstance(wanted, dict):
            text = repr if set(map(str, got)) == set(map(str, wanted)) else str  # 1 and "1"
            keys, right_keys = sorted(map(text, got)), sorted(map(text, wanted))
            return _find(parts, path, "sorted(", keys, [right_keys])
        return _find(parts, path, "len(", len(got), None) or _first_of_several(parts)
    is_scalar = wanted is None or isinstance(wanted, bool | int | float | str | bytes)
    return _find(parts, path, "", got, [wanted] if is_scalar else None)


def _find(
    parts: Mapping[str, Any], path: str, function: str, seen: Any, allowed: Sequence[Any] | None
) -> Condition | None:
    """Of the parts that have this value, the one whose place is most like that in the model."""
    words = re.findall(r"\w+", path)

    def likeness(expression: str) -> tuple[int, int]:
        own = re.findall(r"\w+", expression)
        shared = sum(
            any(word == each or (word in each and word[1:]) for each in own) for word in words
        )
        return shared, -len(own)

    prefix = function or "{}"
    matches = [e for e, value in parts.items() if e.startswith(prefix) and same(value, seen)]
    return Condition(max(matches, key=likeness), seen, allowed) if matches else None


def _first_of_several(parts: Mapping[str, Any]) -> Condition | None:
    """The model may name items otherwise than the subject. Any text that tells the first from
    the second will do."""
    for expression, value in parts.items():
        other = parts.get(expression.replace("[0]", "[1]", 1))
        if "[0]" in expression and isinstance(value, str) and other != value:
            return Condition(expression, value, None)
    return None


def assertion(conditions: Sequence[Condition], answer: str) -> list[str]:
    """It names the right values if one part decides, and otherwise only rules out what was seen."""
    first = conditions[0]
    if not all(each.expression == first.expression and each.allowed for each in conditions):
        return [f"assert {is_otherwise(conditions, answer)}, {answer}"]
    values = [value for each in conditions for value in each.allowed or ()]
    source, allowed = first.source(answer), list(dict.fromkeys(map(Sources().of, values)))
    if any(each == first.seen or each != each for each in values):  # 1 for `True`, or NaN
        source, allowed = f"repr({source})", [repr(repr(each)) for each in values]
    comparison = f"== {allowed[0]}" if len(allowed) == 1 else f"in ({', '.join(allowed)})"
    return [f"assert {source} {comparison}, {source}"]
