"""Previews of text that is still arriving. They live in memory only, on one event loop."""

import itertools
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from typing import Literal

import anyio

from reference_impls.history.vocabulary import run_of

PreviewKind = Literal["reasoning", "tool_arguments"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Preview:
    id: int
    invocation_id: str
    kind: PreviewKind
    text: str


class LivePreviews:
    def __init__(self) -> None:
        self._ids = itertools.count(time.time_ns() // 1000)  # so that a restart repeats no id
        self._open: dict[int, tuple[str, PreviewKind, StringIO]] = {}
        self._subscribers: dict[anyio.Event, str] = {}

    @contextmanager
    def open(self, invocation_id: str, kind: PreviewKind) -> Iterator[Callable[[str], None]]:
        id, text = next(self._ids), StringIO()

        def write(more: str) -> None:
            text.write(more)
            self._wake(run_of(invocation_id))

        self._open[id] = invocation_id, kind, text
        self._wake(run_of(invocation_id))
        try:
            yield write
        finally:
            del self._open[id]
            self._wake(run_of(invocation_id))

    async def subscribe(self, run_id: str) -> AsyncGenerator[tuple[Preview, ...]]:
        while True:
            changed = anyio.Event()
            self._subscribers[changed] = run_id
            try:
                yield tuple(
                    Preview(id=id, invocation_id=invocation_id, kind=kind, text=text.getvalue())
                    for id, (invocation_id, kind, text) in self._open.items()
                    if run_of(invocation_id) == run_id
                )
                await changed.wait()
            finally:
                del self._subscribers[changed]

    def _wake(self, run_id: str) -> None:
        for changed, followed in self._subscribers.items():
            if followed == run_id:
                changed.set()
