"""Errors and stacks as text, showing the subject's frames and not the kit's or the loop's."""

import linecache
import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import starmap
from types import FrameType
from typing import Any

from conformance.core.passwords import hidden

MACHINERY = frozenset(
    {"conformance", "anyio", "asyncio", "trio", "outcome", "sniffio", "threading", "queue"}
    | {"concurrent", "contextlib", "selectors", "multiprocessing", "importlib"}
)
_SIGNS_OF_ASYNCIO = ("no running event loop", "no current event loop", "unrecognized yield")


@dataclass(frozen=True)
class Raised:
    """An exception, in a form that can leave the subject's process."""

    type: str
    text: str = ""
    traceback: str = ""
    is_exception: bool = True  # as opposed to another `BaseException`
    classes: tuple[str, ...] = ()  # its own and each base, as "module.name"

    @classmethod
    def of(cls, error: BaseException) -> Raised:
        name, trace = type(error).__name__, "".join(_chain(error))
        classes = tuple(f"{each.__module__}.{each.__qualname__}" for each in type(error).__mro__)
        return cls(name, _text(error), trace, isinstance(error, Exception), classes)

    def __repr__(self) -> str:
        return f"{self.type}: {self.text[:300]}" if self.text else self.type


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def needs_asyncio(text: str) -> bool:
    """Whether a failure on trio only shows that the subject is written for asyncio."""
    return any(sign in text for sign in _SIGNS_OF_ASYNCIO)


def format_frames(frames: Iterable[tuple[FrameType, int]]) -> str:
    own = [(frame, line) for frame, line in frames if package_of(frame) not in MACHINERY]
    return hidden("".join(starmap(_format_frame, own[:2] + own[2:][-2:])))


def _format_frame(frame: FrameType, line: int) -> str:
    """As `traceback` would, whose colour themes take each new process 20 ms to import."""
    code = frame.f_code
    text = linecache.getline(code.co_filename, line or 0, frame.f_globals).strip()
    place = f'  File "{code.co_filename}", line {line}, in {code.co_name}\n'
    return f"{place}    {text}\n" if text else place


def place_in_subject(outermost_first: Iterable[FrameType]) -> str | None:
    """The innermost line in the package that the kit called, and not in a library beneath it."""
    frames = [
        f for f in outermost_first if package_of(f) not in (*MACHINERY, *sys.stdlib_module_names)
    ]
    own = [frame for frame in frames if package_of(frame) == package_of(frames[0])]
    if not own:
        return None
    code = own[-1].f_code
    return f"{os.path.basename(code.co_filename)}:{own[-1].f_lineno}, in {code.co_name}"


def awaiting_frames(coroutine: Any) -> Iterator[tuple[FrameType, int]]:
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        yield frame, frame.f_lineno
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)


def _chain(error: BaseException, depth: int = 0) -> Iterator[str]:
    earlier = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    earlier = earlier or (None if error.__suppress_context__ else error.__context__)
    if earlier is not None and depth < 2:
        yield from _chain(earlier, depth + 1)
        yield "which led to\n"
    yield format_frames(traceback.walk_tb(error.__traceback__))
    yield f"{type(error).__name__}: {_text(error)[:300]}".removesuffix(": ") + "\n"


def _text(error: BaseException) -> str:
    try:
        return hidden(str(error))
    except Exception:
        return "<its __str__ raised>"
