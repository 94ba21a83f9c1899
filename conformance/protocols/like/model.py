"""Running the user's class: one call on one copy, so that no state is ever changed."""

import copy
import inspect
import traceback
from collections.abc import AsyncIterable, Coroutine, Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from conformance.core.subject import UsageError
from conformance.core.tracebacks import format_frames
from conformance.protocols.like import answers
from conformance.protocols.like.answers import Bound, flatten, parts
from conformance.protocols.like.arguments import Address, Given, Memory, build, leaves
from conformance.protocols.like.copies import freeze, thaw, with_sets_sorted
from conformance.protocols.like.freedoms import TURN, AnyOrder, Chosen, Senseless, Turn
from conformance.protocols.like.shapes import Method, Shape
from conformance.sandbox.sandbox import KitError
from conformance.stores.spec import Call, Refused

_BUGS = (AttributeError, NameError, TypeError)
_MOST_WAYS, _MOST_KEPT = 300, 200


class ModelBug(UsageError, KitError):
    """The model is at fault, which says nothing about the subject."""


@dataclass(frozen=True)
class ModelCall(Call):
    """`args` holds templates."""

    serial: int = field(default=0, repr=False)
    address: Address = field(default=frozendict(), repr=False)
    odd: tuple[tuple[str, Any], ...] = field(default=(), repr=False)  # arguments that are unusual
    is_look: bool = field(default=False, repr=False)

    def __reduce__(self) -> Any:
        """The model's own fields stay behind, since no driver needs them."""
        return _call_from, (freeze([getattr(self, each.name) for each in fields(Call)]),)

    @property
    def method(self) -> str:
        return self.op.removesuffix("()")


def _call_from(pickled: bytes) -> ModelCall:
    return ModelCall(*thaw(pickled))


@dataclass(frozen=True, repr=False)
class Raises(Refused):
    """The model's exception. The subject must raise that class, or a subclass."""

    qualified: str = ""

    def __bool__(self) -> bool:
        return False  # it is no data


class Snapshot:
    """An instance of the model that nobody can change. Pickling is the quick way to copy one."""

    def __init__(self, instance: Any) -> None:
        self._instance = instance
        self._spare: Any = None  # a copy that a call has left as it was
        self.runs: dict[Any, Any] = {}  # the calls that have lately been made on it

    @cached_property
    def _pickled(self) -> bytes | None:
        with suppress(Exception):
            return freeze(self._instance)
        return None

    def after_a_call(self, instance: Any) -> Snapshot:
        """Of a copy that a call was made on. It is this snapshot if the call changed nothing."""
        after = Snapshot(instance)
        if not after.holds_same(self):
            return after
        self._spare = instance
        return self

    def copy(self) -> Any:
        spare, self._spare = self._spare, None
        if spare is not None:
            return spare
        if self._pickled:
            with suppress(Exception):
                return thaw(self._pickled)
        try:
            return copy.deepcopy(self._instance)
        except Exception as error:
            raise ModelBug(
                f"{type(self._instance).__name__} cannot be deep-copied ({error}): keep only plain "
                "data in it, with no lock, connection, generator or itertools.count"
            ) from None

    def holds_same(self, other: Snapshot) -> bool:
        if self is other or self._fingerprint == other._fingerprint:
            return True
        return self._checksum == other._checksum and (
            self._slow_fingerprint == other._slow_fingerprint
        )

    @cached_property
    def _checksum(self) -> tuple[int, int]:
        """The order of a set's items does not change it."""
        whole = self._fingerprint
        return len(whole), sum(whole) if isinstance(whole, bytes) else 0

    @cached_property
    def _slow_fingerprint(self) -> bytes | str:
        with suppress(Exception):
            return with_sets_sorted(self._instance)
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> bytes | str:
        with suppress(Exception):
            return freeze(self._instance, canonical=True)
        return self._pickled or repr(self.contents)

    @cached_property
    def contents(self) -> list[Any]:
        """Every object that the instance holds."""
        found, waiting = {}, [self._instance]
        while waiting:
            if id(each := waiting.pop()) not in found:
                found[id(each)] = each
                if isinstance(each, str | bytes | int | float | Chosen | type):
                    continue
                if isinstance(each, Mapping):
                    waiting += [*each, *each.values()]
                elif hasattr(each, "__dict__") or not hasattr(each, "__len__"):
                    held = getattr(each, "__dict__", None) or answers.fields_of(each) or {}
                    waiting += held.values()
                elif isinstance(each, Iterable):
                    waiting += each
        return list(found.values())

    @cached_property
    def size(self) -> int:
        """How many items its collections have in all."""
        held = (each for each in self.contents if not isinstance(each, str | bytes | type))
        return sum(len(each) for each in held if hasattr(each, "__len__"))

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The length of each attribute that has one, and under "" the whole size."""
        attributes = getattr(self._instance, "__dict__", {}).items()
        lengths = {name: len(each) for name, each in attributes if isinstance(each, Sized)}
        return {**lengths, "": self.size}

    @cached_property
    def stand_ins(self) -> set[Chosen]:
        return {each for each in self.contents if isinstance(each, Chosen)}

    @cached_property
    def keys(self) -> list[list[Any]]:
        """For each dictionary, the keys that have a stand-in."""
        tables = (each for each in self.contents if isinstance(each, Mapping))
        return [[key for key in table if _has_stand_in(key)] for table in tables]


def _has_stand_in(key: Any) -> bool:
    return isinstance(key, Chosen) or (isinstance(key, tuple) and any(map(_has_stand_in, key)))


@dataclass(frozen=True, eq=False)
class State:
    snapshot: Snapshot
    bound: Bound = frozendict()
    memory: Memory = field(default_factory=Memory)

    def __eq__(self, other: object) -> bool:
        """The memory only guides what is drawn next, so it is left out."""
        return isinstance(other, State) and self.holds_same(other) and self.bound == other.bound

    def holds_same(self, other: State) -> bool:
        return self.snapshot.holds_same(other.snapshot)

    def keeps_keys_apart(self) -> bool:
        for keys in self.snapshot.keys:
            values = [answers.filled(key, self.bound) for key in keys]
            known = [repr(each) for each in values if not _has_stand_in(each)]
            if len(set(known)) < len(known) or "None" in known:
                return False
        return True


@dataclass(frozen=True)
class _Run:
    snapshot: Snapshot
    bound: Bound
    answer: Any
    returned: list[tuple[Any, Any]]  # the values that later calls may take, each after its source
    told: list[Any]  # a few numbers and texts from the answer


@dataclass(frozen=True)
class Model:
    cls: type
    methods: Mapping[str, Method]

    def empty(self) -> State:
        try:
            instance = self.cls()
        except Exception as error:
            problem = f"{self.cls.__name__}() raised {error!r}"
            raise ModelBug(f"{problem}: `like` is a class that takes no arguments") from None
        return State(Snapshot(instance))

    def results(self, state: State, call: ModelCall) -> list[tuple[State, Any]]:
        """Each state and answer that the call may lead to. None if it makes no sense here."""
        results = []
        for run in self._runs(state, call):
            method, changed = self.methods[call.method], run.snapshot is not state.snapshot
            memory = _remember(state.memory, method, call, run, changed)
            results.append((State(run.snapshot, run.bound, memory), run.answer))
        return results

    def _runs(self, state: State, call: ModelCall) -> list[_Run]:
        """A call is run when it is planned, and that is kept for when it is checked."""
        kept, key = state.snapshot.runs, (call.serial, id(call.args), id(state.bound))
        if key not in kept:
            try:
                runs = [run for start in _meanings(state, call) for run in self._ways(start, call)]
            except Senseless:
                runs = []
            if len(kept) > _MOST_KEPT:
                kept.clear()
            kept[key] = runs, call.args, state.bound  # held, so that their ids stay theirs
        return list(kept[key][0])

    def _ways(self, state: State, call: ModelCall) -> Iterator[_Run]:
        scripts: list[tuple[int, ...]] = [()]
        for script in scripts:
            turn = Turn(call.method, call.serial, script)
            yield self._run(state, call, turn)
            for place in range(len(script), len(turn.widths)):
                taken = (*script, *[0] * (place - len(script)))
                scripts += [(*taken, other) for other in range(1, turn.widths[place])]
            if len(scripts) > _MOST_WAYS:
                raise Senseless

    def _run(self, state: State, call: ModelCall, turn: Turn) -> _Run:
        method, instance = self.methods[call.method], state.snapshot.copy()
        try:
            arguments = build(dict(call.args), lambda given: _stand_in(state, given))
        except ValueError:  # the argument's own class will not have it
            raise Senseless from None
        value, token = None, TURN.set(turn)
        try:
            value = _settled(call_with(getattr(instance, method.name), method, arguments))
            answer = answers.answer_of(value)
        except Exception as error:
            answer = self._raised(method, error)
        finally:
            TURN.reset(token)
        snapshot = state.snapshot.after_a_call(instance)
        inside = list(parts(answer))
        returned = list(_new_types(method.returns, value))
        returned += [(each.method, each) for each in reversed(inside) if isinstance(each, Chosen)]
        told = [each for each in inside[:8] if type(each) in (int, float, str)]
        told = [each for each in told if type(each) is not str or len(each) < 80]
        return _Run(snapshot, state.bound, answers.filled(answer, state.bound), returned, told)

    def _raised(self, method: Method, error: Exception) -> Raises:
        cls = type(error)
        if cls.__name__ == "UnsatisfiedAssumption":  # from `hypothesis.assume`
            raise Senseless
        rejects_stand_in = cls.__name__ == "ValidationError" and "<chosen in" in str(error)
        if not (rejects_stand_in or isinstance(error, _BUGS)):
            return Raises(cls.__name__, f"{cls.__module__}.{cls.__qualname__}")
        fix = "mend it, or narrow its annotations"
        if rejects_stand_in:
            fix = "make a pydantic model that holds a chosen() with model_construct()"
        where = format_frames(traceback.walk_tb(error.__traceback__))
        raise ModelBug(
            f"{self.cls.__name__}.{method.name}() raised {cls.__name__}: {error}\n"
            f"That is taken for a bug in the model: {fix}\n{where}".rstrip()
        ) from None


def call_with(function: Any, method: Method, arguments: dict[str, Any]) -> Any:
    by_place = [arguments.pop(each.name) for each in method.parameters[: method.positional]]
    rest = arguments.pop(method.rest) if method.rest else ()
    return function(*by_place, *rest, **arguments)


def _settled(value: Any) -> Any:
    if inspect.iscoroutine(value):
        value = without_a_loop(value, "it waits for something, and a model has no event loop")
    if isinstance(value, AsyncIterable):
        return _settled(items_of(value))
    return list(value) if isinstance(value, Iterator) else value


async def items_of(iterable: AsyncIterable[Any]) -> list[Any]:
    return [each async for each in iterable]


def without_a_loop(coroutine: Coroutine[Any, Any, Any], complaint: str) -> Any:
    """The result of a coroutine that waits for nothing, `asyncio.sleep(0)` aside."""
    try:
        while coroutine.send(None) is None:
            pass
    except StopIteration as stop:
        return stop.value
    except RuntimeError as error:
        if "event loop" not in str(error):
            raise
    coroutine.close()
    raise TypeError(complaint)


def _stand_in(state: State, given: Any) -> Any:
    """A subject may give a freed id out again, and an old copy of it then means the new thing."""
    if not isinstance(given, Given):
        return "<unstorable>"
    heirs = (each for each in reversed(list(state.bound)) if _are_akin(each, given.stand_in))
    same = [each for each in heirs if state.bound[each] == given.value]
    if same == [given.stand_in] or not same:
        return given.stand_in
    return next((each for each in same if each in state.snapshot.stand_ins), given.stand_in)


def _are_akin(one: Chosen, other: Chosen) -> bool:
    return one.method == other.method


def _meanings(state: State, call: ModelCall) -> Iterator[State]:
    """A freed id may also have gone to a write whose answer was lost."""
    yield state
    for given in leaves(dict(call.args)):
        if isinstance(given, Given) and _stand_in(state, given) not in state.snapshot.stand_ins:
            unseen = (key for keys in state.snapshot.keys for key in keys if key not in state.bound)
            for key in dict.fromkeys(unseen):
                if isinstance(key, Chosen) and _are_akin(key, given.stand_in):
                    yield replace(state, bound={**state.bound, key: given.value})


def _remember(memory: Memory, method: Method, call: ModelCall, run: _Run, changed: bool) -> Memory:
    found = run.returned
    if call.is_look and not found:
        return memory
    returned = dict(memory.returned)
    for source in dict.fromkeys(source for source, _ in found):
        new, old = [each for at, each in found if at == source], returned.get(source, ())
        # What a write returns is likely to be needed next, as a claimed job is to be finished.
        both = (*new, *old) if changed else (*old, *new)
        returned[source] = tuple({_identity(each): each for each in both}.values())
    if call.is_look:
        return replace(memory, returned=returned)
    addresses = memory.addresses
    if changed and call.address:
        addresses = (call.address, *(each for each in addresses if each != call.address))
    return Memory(
        addresses,
        {**memory.answers, call.key: (*run.told, *memory.answers.get(call.key, ()))[:8]},
        returned,
        {**memory.last, method.name: call},
    )


def _identity(value: Any) -> Any:
    return value if isinstance(value, Chosen | str | int) else repr(flatten(value))


def _new_types(shape: Shape, value: Any) -> Iterator[tuple[Any, Any]]:
    """Each value in an answer that is annotated as a NewType, with that type."""
    if value is None or not shape.has_new_type:
        return
    if shape.sort == "new":
        base = shape.inner[0].of
        if isinstance(value, Chosen) or not isinstance(base, type) or isinstance(value, base):
            yield shape.of, value
        return
    pairs: Iterable[tuple[Shape, Any]] = ()
    is_collection = isinstance(value, Iterable | AnyOrder) and not isinstance(value, str | bytes)
    if shape.sort == "union":
        pairs = ((each, value) for each in shape.inner)
    elif shape.sort == "record":
        named = value if isinstance(value, Mapping) else {}
        pairs = (
            (s, named.get(s.name) if named else getattr(value, s.name, None)) for s in shape.inner
        )
    elif shape.sort == "mapping" and isinstance(value, Mapping):
        pairs = (pair for item in value.items() for pair in zip(shape.inner, item, strict=True))
    elif shape.sort == "tuple" and is_collection:
        pairs = zip(shape.inner, value, strict=False)
    elif shape.sort == "many" and is_collection:
        pairs = ((shape.inner[0], each) for each in value)
    for inner, part in pairs:
        yield from _new_types(inner, part)
