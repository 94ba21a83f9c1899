"""What a model's annotations say: its methods, and the shape of each argument and answer."""

import dataclasses
import inspect
import string
import typing
from annotationlib import Format, ForwardRef
from collections import abc
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, NewType, TypeAliasType, get_args, get_origin
from uuid import UUID

lazy from hypothesis import strategies as st

from conformance.core.scenario import is_safe_id
from conformance.core.subject import UsageError
from conformance.protocols.like.answers import flatten, parts
from conformance.seams import Json
lazy from conformance.search.machine import draw

_DEEPEST = 2  # times that a type may hold itself
_SAMPLES = 30
_ROOMY = 16  # a text that may be this long has room for the kit's own names and values
_NOON = datetime(2026, 1, 2, 12, tzinfo=UTC)
_SPANS = [timedelta(seconds=each) for each in (1, 2, 0, 0.001, 1.000001, 3600, 86400 * 400)]

# Hypothesis would draw the year 1, a NaN of a Decimal, or times that cannot be compared.
_EVERYDAY: dict[Any, list[Any]] = {
    datetime: [_NOON + span for span in _SPANS],
    date: [date(2026, 1, 2), date(2026, 1, 10), date(2025, 12, 31), date(2028, 2, 29)],
    time: [time(12), time(0), time(23, 59, 59, 999_999)],
    timedelta: _SPANS,
    Decimal: [Decimal(text) for text in ("1", "2", "0", "0.1", "19.99", "12345678901234.5678")],
    UUID: [UUID(f"{digit * 8}-0000-4000-8000-{digit * 12}") for digit in "a1b2c3d4e5f6"],
    **{
        cls: [cls(name) for name in ("a", "b", "ab", "A", "a.txt")] for cls in (Path, PurePosixPath)
    },
}

type Sort = Literal[
    "text", "int", "float", "bytes", "json", "options", "samples", "new",
    "union", "many", "tuple", "mapping", "record", "unknown",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Shape:
    """One place in an argument or an answer, and what goes there."""

    sort: Sort
    slot: str  # where it is, such as "add.body.title"
    of: Any = None  # the class, or the NewType
    inner: tuple[Shape, ...] = ()
    values: tuple[Any, ...] = ()  # of options and samples, the simplest first
    optional: bool = False  # a parameter or a field that may be left out
    lengths: tuple[int, int | None] = (0, None)  # the least and the most, of a text

    @cached_property
    def name(self) -> str:
        return self.slot.rpartition(".")[2].partition("[")[0]

    @cached_property
    def has_new_type(self) -> bool:
        return any(each.sort == "new" for each in self.all)

    @cached_property
    def place(self) -> tuple[str, str]:
        """Two places with one name and one type are taken to mean the same thing."""
        return self.name, f"{self.sort} {self.of} {[each.place[1] for each in self.inner]}"

    @cached_property
    def all(self) -> tuple[Shape, ...]:
        """This place, and each one in it."""
        return self, *(part for each in self.inner for part in each.all)


@dataclass(frozen=True)
class Method:
    name: str
    parameters: tuple[Shape, ...]
    positional: int  # how many of them cannot be passed by name
    returns: Shape
    rest: str | None = None  # the name of `*args`

    @cached_property
    def all(self) -> tuple[Shape, ...]:
        return tuple(part for each in self.parameters for part in each.all)


def method_names(model: type) -> list[str]:
    names = dict.fromkeys(name for base in reversed(model.__mro__) for name in vars(base))
    public = (name for name in names if name[0] != "_" and name not in ("close", "aclose"))
    return [name for name in public if inspect.isfunction(inspect.getattr_static(model, name))]


def method_of(model: type, name: str) -> Method:
    function, where = getattr(model, name), f"{model.__name__}.{name}()"
    try:
        hints = _hints(function)
    except Exception as error:
        fix = "define or import that name at the top of the module, outside `if TYPE_CHECKING`"
        raise UsageError(f"an annotation of {where} cannot be resolved ({error}): {fix}") from None
    shapes: list[Shape] = []
    positional, rest = 0, None
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    for each in list(signature.parameters.values())[1:]:
        if each.kind == each.VAR_KEYWORD:
            continue
        if each.name not in hints:
            raise UsageError(f"`{each.name}` of {where} has no annotation: give it one")
        hint = hints[each.name]
        if each.kind == each.VAR_POSITIONAL:
            hint, positional, rest = list[hint], len(shapes), each.name  # type: ignore[valid-type]
        positional += each.kind == each.POSITIONAL_ONLY
        shape = _Reader(drawn=True).shape(hint, f"{name}.{each.name}")
        if unknown := next((part for part in shape.all if part.sort == "unknown"), None):
            raise UsageError(
                f"no values can be made for `{unknown.slot.partition('.')[2]}` of {where}, "
                f"as {unknown.of}: annotate it as Annotated[T, strategy]"
            )
        shapes.append(replace(shape, optional=each.default is not each.empty))
    returns = _Reader(drawn=False).shape(hints.get("return", Any), name)
    return Method(name, tuple(shapes), positional, returns, rest)


def _hints(annotated: Any) -> dict[str, Any]:
    return typing.get_type_hints(annotated, include_extras=True)


@dataclass(frozen=True)
class _Reader:
    drawn: bool  # an answer is only searched for NewTypes, so it needs no samples
    within: tuple[Any, ...] = ()
    variables: Mapping[Any, Any] = frozendict()

    def shape(self, hint: Any, slot: str) -> Shape:
        origin, args = get_origin(hint) or hint, get_args(hint)
        if isinstance(hint, typing.TypeVar):
            return self.shape(self.variables.get(hint, hint.__bound__ or Any), slot)
        if hint in (Json, Any, object) or getattr(hint, "__name__", "") == "JsonValue":
            return Shape("json", slot)
        if origin is Annotated:
            return self._annotated(args[0], args[1:], slot)
        if origin in (typing.Required, typing.NotRequired, typing.ReadOnly, typing.Final):
            return self.shape(args[0], slot)
        if isinstance(hint, NewType):
            return Shape("new", slot, hint, (self.shape(hint.__supertype__, slot),))
        if isinstance(origin, TypeAliasType):
            return self._inside(origin, args).shape(origin.__value__, slot)
        if isinstance(hint, str | ForwardRef):
            return Shape("unknown", slot, f"{hint!r} cannot be resolved")
        if origin is typing.Union:
            given = sorted(args, key=lambda each: each is type(None))
            ending = [each for each in given if not self._is_too_deep(each)] or given
            members = [self.shape(each, f"{slot}[or {n}]") for n, each in enumerate(ending)]
            if all(each.sort == "options" for each in members):
                return Shape("options", slot, values=sum((each.values for each in members), ()))
            return Shape("union", slot, inner=tuple(members))
        if origin is Literal:
            return Shape("options", slot, values=args)
        if hint in (None, type(None), bool):
            return Shape("options", slot, values=(True, False) if hint is bool else (None,))
        if isinstance(origin, type):
            return self._of_class(hint, origin, args, slot)
        return self._sampled(hint, slot)

    def _of_class(self, hint: Any, cls: type, args: tuple[Any, ...], slot: str) -> Shape:
        scalars: dict[type, Sort] = {str: "text", int: "int", float: "float", bytes: "bytes"}
        if cls in scalars:
            return Shape(scalars[cls], slot, cls)
        if cls in _EVERYDAY:
            return Shape("samples", slot, cls, values=tuple(_EVERYDAY[cls]))
        if issubclass(cls, Enum):
            return Shape("options", slot, cls, values=tuple(cls))
        try:
            fields = _fields(cls)
        except NameError as error:
            return Shape("unknown", slot, f"an annotation cannot be resolved ({error})")
        if fields is not None:
            if self._is_too_deep(cls):
                return Shape("options", slot, values=(None,))
            reader = self._inside(cls, args)
            inner = (
                replace(reader.shape(field, f"{slot}.{name}"), optional=optional)
                for name, (field, optional) in fields.items()
            )
            return Shape("record", slot, dict if typing.is_typeddict(cls) else cls, tuple(inner))
        if cls is tuple and args and args[-1] is not ...:
            items = (self.shape(each, f"{slot}[{place}]") for place, each in enumerate(args))
            return Shape("tuple", slot, tuple, tuple(items))
        if cls.__module__ not in ("builtins", "collections", "collections.abc"):
            return self._sampled(hint, slot)
        if issubclass(cls, Mapping):
            key, item = args if len(args) == 2 else (str, Any)
            if self._is_too_deep(item):
                return Shape("options", slot, values=({},))
            pair = self.shape(key, f"{slot}[key]"), self.shape(item, f"{slot}[]")
            return Shape("mapping", slot, dict, pair)
        if issubclass(cls, abc.Iterable | abc.AsyncIterable):
            made = (set if issubclass(cls, abc.Set) else list) if inspect.isabstract(cls) else cls
            if args and self._is_too_deep(args[0]):
                return Shape("options", slot, values=(made(),))
            return Shape("many", slot, made, (self.shape(args[0] if args else Any, f"{slot}[]"),))
        return self._sampled(hint, slot)

    def _inside(self, holder: Any, args: tuple[Any, ...]) -> _Reader:
        variables = dict(zip(getattr(holder, "__parameters__", ()), args, strict=False))
        known = {name: self.variables.get(each, each) for name, each in variables.items()}
        return _Reader(self.drawn, (*self.within, holder), known)

    def _is_too_deep(self, hint: Any) -> bool:
        return self.within.count(get_origin(hint) or hint) >= _DEEPEST

    def _annotated(self, hint: Any, notes: tuple[Any, ...], slot: str) -> Shape:
        if not self.drawn:
            return self.shape(hint, slot)
        if own := [note for note in notes if hasattr(note, "example")]:
            return self._sampled(hint, slot, own[-1], is_users=True)
        # pydantic's `Field` and `annotated_types` have these names for their limits.
        notes = tuple(each for note in notes for each in getattr(note, "metadata", [note]))
        names = ("ge", "gt", "le", "lt", "min_length", "max_length", "pattern")
        limit = {n: v for note in notes for n in names if (v := getattr(note, n, None)) is not None}
        if limit and hint is str:
            sizes = limit.get("min_length", 1), limit.get("max_length")
            if "pattern" not in limit and sizes[0] <= 1 and (sizes[1] or _ROOMY) >= _ROOMY:
                return Shape("text", slot, str, lengths=sizes)
            texts = st.text(string.ascii_letters, min_size=sizes[0], max_size=sizes[1])
            if "pattern" in limit:
                texts = st.from_regex(limit["pattern"], fullmatch=True, alphabet=string.printable)
            return self._sampled(hint, slot, texts)
        if limit and hint in (int, float):
            step = 1 if hint is int else 0.125
            high = limit.get("le", limit["lt"] - step if "lt" in limit else None)
            low = limit.get("ge", limit["gt"] + step if "gt" in limit else min(0, high or 0))
            near = (low + step, low, low + 2 * step, low + 3 * step, low + 10, low + 1000, high)
            values = (hint(each) for each in near if each is not None)
            fitting = dict.fromkeys(each for each in values if high is None or each <= high)
            return Shape("samples", slot, hint, values=tuple(fitting))
        return self.shape(hint, slot)

    def _sampled(self, hint: Any, slot: str, strategy: Any = None, is_users: bool = False) -> Shape:
        if not self.drawn:
            return Shape("json", slot)
        try:
            if strategy is None and _takes_anything(hint):
                raise TypeError("nothing says what it holds")
            drawn = draw(st.from_type(hint) if strategy is None else strategy, _SAMPLES, seed=0)
        except Exception as error:
            reason = str(error).partition("\n")[0][:120]
            return Shape("unknown", slot, f"{_spelled(hint)} has no strategy that works ({reason})")
        values = {repr(flatten(each)): each for each in drawn if is_users or _is_safe(each)}
        if not values:
            return Shape("unknown", slot, f"no {_spelled(hint)} that was drawn is safe in a path")
        return Shape("samples", slot, hint, values=tuple(values.values()))


def _fields(cls: Any) -> dict[str, tuple[Any, bool]] | None:
    """Each field of a class that is made from keywords, and whether it may be left out."""
    if hasattr(cls, "model_fields"):
        return {
            name: (Annotated[field.annotation, field], not field.is_required())
            for name, field in cls.model_fields.items()
        }
    if typing.is_typeddict(cls):
        return {name: (hint, name in cls.__optional_keys__) for name, hint in _hints(cls).items()}
    marks = ("_fields", "__attrs_attrs__", "__struct_fields__")
    if dataclasses.is_dataclass(cls) or any(hasattr(cls, mark) for mark in marks):
        hints = _hints(cls)
        taken = inspect.signature(cls, annotation_format=Format.FORWARDREF).parameters
        return {n: (hints.get(n, Any), p.default is not p.empty) for n, p in taken.items()}
    return None


def _takes_anything(hint: Any) -> bool:
    """Hypothesis makes up a function or an empty object, which no store could give back."""
    return (get_origin(hint) or hint) is abc.Callable or typing.is_protocol(hint)


def _spelled(hint: Any) -> str:
    return hint.__name__ if isinstance(hint, type) else repr(hint)


def _is_safe(value: Any) -> bool:
    found = parts(flatten(value))
    texts = (each.decode("latin-1") if isinstance(each, bytes) else each for each in found)
    return all(is_safe_id(each) for each in texts if isinstance(each, str) and each)
