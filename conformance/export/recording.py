"""Noting the calls that a protocol's driver really makes, in the subject's process."""

import inspect
import mmap
import pickle
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import Any

from conformance.core.subject import Factory
from conformance.export.sources import Sources, fields_of
from conformance.sandbox.guest import opened
from conformance.stores.commands import CALL_IN_HAND

_ROOM = 2**28  # bytes of address space, of which only what is written takes memory
_MOST_PARTS = 20_000


@dataclass(frozen=True)
class RealCall:
    number: int
    made_for: tuple[int, str]  # the kit's own call: a serial number, and its `repr`
    source: str  # the method and its arguments
    factory_arguments: str  # besides `path`
    imports: frozenset[str]
    problem: str | None = None  # why it cannot be written
    form: str = "plain"  # or "awaited", "iterated" or "async iterated"
    parts: Mapping[str, Any] = field(default_factory=dict)  # of its answer; see `_parts_of`


class Recording:
    """It is shared memory, so it outlasts a kill, and a full disk does not stop it."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _ROOM)
        self._sources = Sources()
        self._answers: list[Any] = []  # kept, or their ids could be given to other objects

    def calls(self) -> list[RealCall]:
        """The last word on each, in the order that they began."""
        end, found = self._end, {}
        self._memory.seek(8)
        while self._memory.tell() < end:
            call = pickle.load(self._memory)
            found[call.number] = call
        return list(found.values())

    def round(self, factory: Factory) -> Factory:
        @asynccontextmanager
        async def recorded(path: Path, **extra: Any) -> AsyncIterator[Any]:
            async with opened(factory, path, **extra) as subject:
                yield _Proxy(subject, self, Sources().arguments((), extra))

        return recorded

    def method(self, method: Any, name: str, factory_arguments: str) -> Any:
        made_for = CALL_IN_HAND.get(None)  # now, as the call itself may be on another thread
        if made_for is None:
            return method

        def make(*args: Any, **keywords: Any) -> Any:
            source, problem = "", None
            try:
                source = f"{name}({self._sources.arguments(args, keywords)})"
            except Exception as error:  # which must not pass for the subject's own
                problem = str(error)
            imports = frozenset(self._sources.imports)
            owner = made_for[0], repr(made_for[1])
            call = self._note(
                RealCall(self._end, owner, source, factory_arguments, imports, problem)
            )
            answer = method(*args, **keywords)
            if inspect.isawaitable(answer):
                return self._await(self._note(replace(call, form="awaited")), answer)
            if isinstance(answer, AsyncIterator):
                return self._async_iterate(self._note(replace(call, form="async iterated")), answer)
            if isinstance(answer, Iterator):
                return self._iterate(self._note(replace(call, form="iterated")), answer)
            return self._note_answer(call, answer)

        recorded = wraps(method)(make)
        return (
            inspect.markcoroutinefunction(recorded)
            if inspect.iscoroutinefunction(method)
            else recorded
        )

    async def _await(self, call: RealCall, answer: Any) -> Any:
        return self._note_answer(call, await answer)

    async def _async_iterate(self, call: RealCall, answers: Any) -> AsyncIterator[Any]:
        items = []
        async for item in answers:
            items.append(item)
            yield item
        self._note_answer(call, items)

    def _iterate(self, call: RealCall, answers: Any) -> Iterator[Any]:
        items = []
        for item in answers:
            items.append(item)
            yield item
        self._note_answer(call, items)

    def _note_answer(self, call: RealCall, answer: Any) -> Any:
        self._note(replace(call, parts=dict(_parts_of(answer, "{}", [_MOST_PARTS]))))
        if fields_of(answer) is not None:
            self._answers.append(answer)
            self._sources.names[id(answer)] = f"answer_{call.number}_"
        return answer

    @property
    def _end(self) -> int:
        return int.from_bytes(self._memory[:8]) or 8

    def _note(self, call: RealCall) -> RealCall:
        data, start = pickle.dumps(call), self._end
        self._memory[start : start + len(data)] = data
        self._memory[:8] = (start + len(data)).to_bytes(8)
        return call


class _Proxy:
    def __init__(self, subject: Any, recording: Recording, factory_arguments: str) -> None:
        self._parts = subject, recording, factory_arguments

    def __getattr__(self, name: str) -> Any:
        subject, recording, factory_arguments = self._parts
        member = getattr(subject, name)
        return recording.method(member, name, factory_arguments) if callable(member) else member


def _parts_of(value: Any, path: str, room: list[int]) -> Iterator[tuple[str, Any]]:
    """Each scalar and length within an answer, by the expression that gets it from `{}`."""
    room[0] -= 1
    inner: Mapping[str, Any] = {}
    if value is None or type(value) in (bool, int, float, str, bytes):
        yield path, value
    elif (fields := fields_of(value)) is not None:
        inner = {f".{name}": each for name, each in fields.items()}
    elif isinstance(value, Mapping):
        inner = {f"[{key!r}]": each for key, each in value.items() if type(key) in (str, int)}
        yield f"len({path})", len(value)
        for text in (str, repr):
            yield f"sorted(map({text.__name__}, {path}))", sorted(map(text, value))
    elif isinstance(value, Sequence) and not isinstance(value, str):
        inner = {f"[{index}]": each for index, each in enumerate(value)}
        yield f"len({path})", len(value)
    for step, each in inner.items() if room[0] > 0 else ():
        yield from _parts_of(each, path + step, room)
