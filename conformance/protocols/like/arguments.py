"""From the few numbers in a step to a call's arguments.

A step holds one choice for each parameter. 0 is the plainest argument. The others are fixed values,
or earlier arguments and answers and their near misses, so they make sense after any other steps.

An argument is kept as a template, from which the model and the subject each build their own copy.
"""

import copy
import json
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conformance.protocols.like.answers import Bound, flatten, parts
from conformance.protocols.like.freedoms import Chosen
from conformance.protocols.like.shapes import Method, Shape
from conformance.stores import pools

type Address = Mapping[tuple[str, Any], Any]  # what a call gave for each name and type
type Choices = Mapping[str, Any]  # by parameter: a number, a text, or a value in a list

NO_VALUE = sentinel("NO_VALUE")

_SIZES = (2, 1, 0, 3, 5)  # a batch is the plainest, since half of one can be lost
_NAMES = ("b", "ab", "A", "a_b", "axb", "a/b", "")
_NUMBERS = (0, 2, 3, 5, 10, 1000)
_PAYLOADS: dict[str, Sequence[Any]] = {
    "text": ("same", "0", "Two words", ""),
    "int": (0, 1, -1, 2**31, 2**53 + 1, 2**63 - 1),
    "float": (0.0, 1.0, -1.5, 0.1 + 0.2, 1e-7, 1234567.891),
    "bytes": (b"same", b"", b"\0\xff\r\n\x80 ", bytes(range(1, 256))),
    "json": ("same", None, 0, False, "", [], {}, {"a": [1, {"b": None}]}, 1.5),
}


class NotYet(Exception):
    """The call needs a value that nothing has returned so far."""


@dataclass(frozen=True)
class Given:
    """A value that the subject chose, and the stand-in that the model had for it."""

    stand_in: Chosen
    value: Any


@dataclass(frozen=True)
class Made:
    """An object or a set, made only once its parts are known."""

    cls: Any
    content: Any


@dataclass(frozen=True)
class Unstorable:
    """Where the subject gets an object that no serializer can keep."""


@dataclass(frozen=True)
class Roles:
    """What `study` has learnt of the places in the arguments."""

    payloads: frozenset[str] = frozenset()  # only stored and given back; the others steer
    sources: Mapping[str, Any] = frozendict()  # places that take only what has been returned

    def is_payload(self, shape: Shape) -> bool:
        return shape.sort in ("bytes", "json") or shape.slot in self.payloads

    def has_payload(self, shape: Shape) -> bool:
        return any(map(self.is_payload, shape.all))

    def is_id(self, shape: Shape) -> bool:
        return shape.sort == "text" and not self.is_payload(shape) and not self.is_returned(shape)

    def is_name(self, shape: Shape) -> bool:
        """An id, or a path of them such as a namespace."""
        is_path = shape.sort in ("many", "tuple") and all(map(self.is_id, shape.inner))
        return is_path or self.is_id(shape)

    def has_id(self, shape: Shape) -> bool:
        return any(map(self.is_id, shape.all))

    def is_returned(self, shape: Shape) -> bool:
        return shape.slot in self.sources


@dataclass(frozen=True)
class Memory:
    """What a scenario has used and been told so far, the newest first."""

    addresses: tuple[Address, ...] = ()  # of the writes that changed something
    answers: Mapping[str, tuple[Any, ...]] = frozendict()  # numbers and texts, by key
    returned: Mapping[Any, tuple[Any, ...]] = frozendict()  # by NewType, or by where it was chosen
    last: Mapping[str, Any] = frozendict()  # the last call of each method


@dataclass
class Drawing:
    """The arguments of one call."""

    method: Method
    roles: Roles
    memory: Memory
    bound: Bound | None  # None when the model plays alone, and no stand-in ever has a value
    serial: int
    key: str = "a"
    value: Any = NO_VALUE
    pinned: Address = frozendict()
    narrowly: bool = False  # a parameter that is pinned is given even if it has a default
    forced: Mapping[str, Any] = frozendict()  # by slot
    address: dict[tuple[str, Any], Any] = field(default_factory=dict)
    odd: list[tuple[str, Any]] = field(default_factory=list)  # what the subject may refuse
    used_key: bool = False
    _choice: int = 0
    _dice: random.Random | None = None
    _item: int = 0  # which item of a collection is being drawn, counting back from the last
    _fillers: int = 0

    def arguments(self, choices: Choices) -> dict[str, Any]:
        drawn = {}
        for place, shape in enumerate(self.method.parameters):
            choice = choices.get(shape.name) or 0
            if isinstance(choice, list | str):
                literal = choice if isinstance(choice, str) else choice[0]
                if shape.inner and isinstance(literal, list):  # a step holds no tuples
                    self.odd += [(shape.name, each) for each in literal if _is_unusual(each)]
                    literal = Made(shape.of, literal)
                drawn[shape.name] = self._noted(shape, literal)
                continue
            may_go = shape.optional and place >= self.method.positional
            if may_go and not choice and not self._is_wanted(shape):
                continue
            self._choice, self._dice = max(choice - may_go, 0), None
            drawn[shape.name] = self._draw(shape)
        return drawn

    def _is_wanted(self, shape: Shape) -> bool:
        if self.value is not NO_VALUE and self.roles.has_payload(shape):
            return True
        is_pinned = self.narrowly and any(each.place in self.pinned for each in shape.all)
        return is_pinned or any(each.slot in self.forced for each in shape.all)

    def _pick[T](self, options: Sequence[T]) -> T:
        """The first pick in an argument counts through its options. Later ones are at random."""
        if not self._choice:
            return options[0]
        if self._dice is None:
            self._dice = random.Random(self._choice)
            return options[self._choice % len(options)]
        return options[0] if self._dice.random() < 0.45 else self._dice.choice(options)

    def _draw(self, shape: Shape) -> Any:
        if shape.slot in self.forced and not (shape.inner or self._item):
            return self.forced[shape.slot]
        if self.roles.is_returned(shape):
            return self.pinned.get(shape.place) or self._returned(shape)
        if not self._item and shape.place in self.pinned:
            return self._noted(shape, self.pinned[shape.place])
        if self.roles.is_payload(shape) and not shape.inner:
            return self._payload(shape)
        return self._noted(shape, self._fresh(shape))

    def _noted(self, shape: Shape, drawn: Any) -> Any:
        drawn = _within_limits(shape, drawn)
        if not self.roles.has_payload(shape):
            self.address.setdefault(shape.place, drawn)
        if shape.sort in ("text", "samples") and _is_unusual(drawn):
            self.odd.append((shape.name, drawn))
        elif shape.inner and shape.place in self.pinned:  # its parts were not drawn one by one
            self.odd += [(shape.name, each) for each in leaves(drawn) if _is_unusual(each)]
        return drawn

    def _fresh(self, shape: Shape) -> Any:
        match shape.sort:
            case "text":
                return self._id(shape)
            case "int" | "float":
                return shape.of(self._number(shape))
            case "options":
                return self._pick(shape.values)
            case "samples":
                start = self._item % len(shape.values)
                return self._pick(shape.values[start:] + shape.values[:start])
            case "new":
                return self._draw(shape.inner[0])
            case "union":
                return self._draw(self._pick([*shape.inner[:-1], *shape.inner]))
            case "tuple":
                return tuple(map(self._draw, shape.inner))
            case "record":
                self._pick([None])  # so that each field is picked at random
                kept = [s for s in shape.inner if not s.optional or self._pick([1, 1, 1, 0])]
                fields = {each.name: self._draw(each) for each in kept}
                return fields if shape.of is dict else Made(shape.of, fields)
        items, outer = [], self._item
        for item in reversed(range(outer, outer + self._pick(_SIZES))):
            self._item = item
            items.append(tuple(map(self._draw, shape.inner)))
        self._item = outer
        if shape.sort == "mapping":
            return Made(dict, items)
        return Made(shape.of, [each for (each,) in items])

    def _id(self, shape: Shape) -> str:
        # Only one place gets the key, so that two which each climb a folder are never joined.
        ids = [each for each in self.method.all if self.roles.is_id(each)]
        names = [each for each in ids if "[key]" not in each.slot] or ids
        takes_key = not self.used_key and not self._item and shape in names
        self.used_key |= takes_key
        plain = self.key if takes_key else "abcdefgh"[self._item % 8]
        if not self._choice:
            return plain
        used = (each for address in self.memory.addresses[:8] for each in address.values())
        told = self.memory.answers.get(self.key, ())
        earlier = [each for each in (*told[:1], *used, *told) if isinstance(each, str)]
        newest, oldest = (earlier[0], earlier[-1]) if earlier else ("a", "b")
        near = (newest[:-1], newest + "b", newest.swapcase())
        picked = self._pick([plain, *_NAMES, newest, oldest, *near])
        # An empty name before a slash and another name would be an absolute path.
        is_last = ids[-1:] == [shape]
        return picked if picked is plain else safe(picked) or "e" * (not is_last or self._item > 0)

    def _number(self, shape: Shape) -> float:
        """A number that steers is never negative: what that means is seldom meant to be fixed."""
        told = [each for each in self.memory.answers.get(self.key, ()) if type(each) is shape.of]
        used = [each[at] for each in self.memory.addresses if (at := shape.place) in each]
        answer, argument = (told or [0])[0], (used or [0])[0]
        near = (answer, answer + 1, answer - 1, argument + 1, argument)
        picked: float = self._pick([1 + self._item, *_NUMBERS, *near])
        return picked if 0 <= picked < 2**31 else 0

    def _returned(self, shape: Shape) -> Any:
        found = returned(self.memory, self.roles.sources[shape.slot], self.bound)
        if not found:
            raise NotYet
        return found[(self._pick([0, -1, 1, -2, 2, len(found) // 2]) + self._item) % len(found)]

    def _payload(self, shape: Shape) -> Any:
        """Unless a step says otherwise each is new, so that a lost write shows."""
        self._fillers += 1
        number = self.serial * 10 + self._fillers
        if shape.sort == "samples":
            turn = self.serial + self._fillers + self._choice
            return self._noted(shape, shape.values[turn % len(shape.values)])
        drawn: Any = NO_VALUE
        if self.value is not NO_VALUE and not self._item:  # last, so there is something to undo
            drawn = _fitted(self.value, shape.sort)
        if drawn is NO_VALUE:
            text = f"v{number}"
            fillers = {"int": number, "float": number + 0.5, "bytes": text.encode(), "json": [text]}
            drawn = self._pick([fillers.get(shape.sort, text), *_PAYLOADS[shape.sort]])
        drawn = _within_limits(shape, drawn)
        is_odd_text = shape.sort == "text" and not pools.must_accept_id(drawn)
        if is_odd_text or pools.is_awkward([drawn]):
            self.odd.append((shape.name, drawn))
        return drawn


def returned(memory: Memory, source: Any, bound: Bound | None) -> list[Any]:
    """What a place may take, less the stand-ins whose values the subject has yet to show."""
    found = []
    for each in memory.returned.get(source, ()):
        if not isinstance(each, Chosen) or bound is None:
            found.append(each)
        elif each in bound:
            found.append(Given(each, bound[each]))
    return found


def choices_for(shape: Shape) -> list[Any]:
    """The choices that differ, the plainest first."""
    inner = shape.inner[0] if shape.sort == "new" else shape
    if inner.sort == "samples" and all(type(each) in (int, str, bool) for each in inner.values):
        # Written out, so that a replay does not depend on what Hypothesis draws next time.
        return [0, *([each] for each in inner.values[not shape.optional :])]
    counts = {"options": len(inner.values), "samples": len(inner.values), "bytes": 5, "json": 10}
    return list(range(counts.get(inner.sort, 13) + shape.optional))


def safe(value: Any) -> Any:
    """With no string that is absolute, starts with "~" or climbs, however deep it lies."""
    match value:
        case str():
            return "x" * value.startswith(("/", "\\", "~")) + value.replace("..", "._")
        case list():
            return [safe(each) for each in value]
        case dict():
            return {safe(key): safe(each) for key, each in value.items()}
    return value


def _within_limits(shape: Shape, drawn: Any) -> Any:
    if shape.sort != "text" or not isinstance(drawn, str):
        return drawn
    shortest, longest = shape.lengths
    return drawn.ljust(shortest, "e")[:longest]


def _fitted(value: Any, sort: str) -> Any:
    """As much of a step's JSON value as has room in a place of this sort."""
    if isinstance(value, pools.Unstorable):
        return {"json": Unstorable(), "text": "a\ud800b", "int": 2**64}.get(sort, NO_VALUE)
    if sort == "json":
        return safe(value)
    if sort == "bytes":
        text = safe(value) if isinstance(value, str) else json.dumps(value)
        return text.encode(errors="surrogatepass")
    cls = {"text": str, "int": int, "float": float}[sort]
    return safe(next((each for each in parts(value) if type(each) is cls), NO_VALUE))


def build(template: Any, translate: Callable[[Any], Any]) -> Any:
    """A new argument. `translate` is given each `Given` and each `Unstorable`."""
    match template:
        case str() | int() | float() | bytes() | None:
            return template
        case Given() | Unstorable():
            return translate(template)
        case Made(cls, list() as items):
            return cls(build(items, translate))
        case Made(cls, fields):
            made = build(fields, translate)
            if not hasattr(cls, "model_validate"):
                return cls(**made)
            if any(isinstance(each, Chosen) for each in parts(flatten(made))):
                return cls.model_construct(**made)
            return cls.model_validate(made, by_name=True)
    if type(template) in (list, tuple):
        return type(template)(build(each, translate) for each in template)
    if type(template) is dict:
        return {key: build(each, translate) for key, each in template.items()}
    return copy.deepcopy(template)


def reordered(template: Any) -> Any:
    match template:
        case Made(cls, list() as pairs) if cls is dict:
            return Made(dict, pairs[::-1])
        case Made(cls, dict() as fields):
            return Made(cls, {name: reordered(each) for name, each in fields.items()})
    return template


def leaves(template: Any) -> Iterator[Any]:
    if isinstance(template, Made):
        template = template.content
    if isinstance(template, list | tuple | dict):
        for each in template.values() if isinstance(template, dict) else template:
            yield from leaves(each)
    else:
        yield template


def _is_unusual(value: Any) -> bool:
    scalars = (each for each in parts(flatten(value)) if isinstance(each, str | int | float))
    return any(
        not pools.must_accept_id(each) if isinstance(each, str) else pools.is_awkward([each])
        for each in scalars
    )
