"""Delivering a real cancel at a chosen await, and telling whether it came out again."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import anyio
import anyio.lowlevel

from conformance.core.tracebacks import Raised, awaiting_frames, place_in_subject
from conformance.injection.awaits import stepped
from conformance.sandbox.guest import Guest

EXCUSES = dict.fromkeys(("cancel-passes-through", "cancel-is-atomic"), "no call ever awaits")

_TAG = "sent by seam-conformance"
_MOMENTS = {
    "start": "at await {}",
    "soon": "a moment into await {}",  # a worker thread has begun by then
    "end": "as await {} completes",  # the result is ready, and the task has not yet run
    "tick": "after {} loop ticks",  # also reaches awaits in child tasks
}


@dataclass(frozen=True)
class Cancel:
    at: int = 1
    when: str = "start"
    how: str = "scope"  # or "task"
    again_after: int = 0  # ticks until a second `Task.cancel()`

    @classmethod
    def from_args(cls, args: Mapping[str, Any]) -> Cancel:
        return cls(**{name: args[name] for name in cls.__dataclass_fields__ if name in args})

    def describe(self, backend: str) -> str:
        means = "Task.cancel()" if self.how == "task" and backend == "asyncio" else "scope.cancel()"
        moment = _MOMENTS[self.when].format(self.at) if self.at else "before the call"
        return f"{means} {moment}{', and again' if self.again_after else ''}"


def styles(backend: str) -> list[dict[str, str]]:
    """The ways to cancel that differ on this back end."""
    if backend == "trio":
        return [{"when": when} for when in ("start", "soon", "tick")]
    return [{"how": "task", "when": when} for when in _MOMENTS] + [{}, {"when": "tick"}]


def means(backend: str) -> list[dict[str, str]]:
    """The plainest style for each means of cancelling: `Task.cancel()`, and a cancel scope."""
    return [{"how": "task"}, {}] if backend == "asyncio" else [{}]


def points(style: Mapping[str, str], most: int) -> Iterator[dict[str, Any]]:
    """Arguments for each point in turn. The caller stops at the first that is never reached."""
    first = 0 if not style or style == {"when": "start"} else 1  # only a scope can come early
    return ({**style, "at": at} for at in range(first, most + 1))


@dataclass(frozen=True)
class Cancelled:
    """How a call ended under a cancel."""

    sent: bool  # false if the call was over first
    entered: bool  # the cancel was raised inside the call
    came_out: bool
    outcome: Any  # the answer or `Raised`, if no cancel came out
    where: str | None = None  # the line at which the subject was waiting

    @property
    def problem(self) -> str | None:
        if self.came_out or not self.entered:
            return None
        if isinstance(self.outcome, Raised):
            return f"the cancel came out as {self.outcome.type}"
        return "the cancel was swallowed"


def is_cancel(error: BaseException) -> bool:
    cancel = anyio.get_cancelled_exc_class()
    if isinstance(error, BaseExceptionGroup):
        return error.split(cancel)[1] is None
    return isinstance(error, cancel)


async def call_and_cancel(
    guest: Guest,
    call: Callable[[], Coroutine[Any, Any, Any]],
    cancel: Cancel,
    on_cancel: Callable[[], None] = lambda: None,
    too_late: Callable[[], bool] = lambda: False,
) -> Cancelled:
    return await guest.spawn(_CancelledCall(guest, call, cancel, on_cancel, too_late).run).result()


class _CancelledCall:
    def __init__(
        self,
        guest: Guest,
        call: Callable[[], Coroutine[Any, Any, Any]],
        cancel: Cancel,
        on_cancel: Callable[[], None],
        too_late: Callable[[], bool],
    ) -> None:
        self._guest, self._call, self._cancel, self._on_cancel = guest, call, cancel, on_cancel
        self._too_late = too_late
        self._task: asyncio.Task[Any] | None = None
        self._where: str | None = None
        self._sent = self._entered = self._over = False

    async def run(self) -> Cancelled:
        if self._cancel.how == "task" and self._guest.backend == "asyncio" and self._cancel.at:
            self._task = asyncio.current_task()
        outcome, came_out = None, False
        call = self._coroutine = self._call()
        self._guest.in_flight[call] = None
        with anyio.CancelScope() as self._scope:
            if self._cancel.at == 0:
                self._send()
            elif self._cancel.when == "tick":
                self._guest.spawn(lambda: self._send_after(self._cancel.at - 1))
            try:
                outcome = await stepped(call, self._on_suspend, self._on_wake)
            except BaseException as error:
                came_out = self._sent and is_cancel(error)
                outcome = None if came_out else Raised.of(error)
            self._over = True
        del self._guest.in_flight[call]
        return Cancelled(self._sent, self._entered, came_out, outcome, self._where)

    def _send(self, *_: object) -> None:
        if self._over or self._too_late():
            return
        first, self._sent = not self._sent, True
        if first:
            self._where = place_in_subject(frame for frame, _ in awaiting_frames(self._coroutine))
            self._on_cancel()
        if self._task is None:
            self._scope.cancel(_TAG)
            return
        self._entered = True  # no shield stops this kind
        self._task.cancel(_TAG)
        if first and self._cancel.again_after:
            self._guest.spawn(lambda: self._send_after(self._cancel.again_after))

    async def _send_after(self, ticks: int) -> None:
        for _ in range(ticks):
            await anyio.lowlevel.checkpoint()
        self._send()

    def _on_wake(self, suspension: int, thrown: BaseException | None) -> None:
        # Only the tag tells this cancel from one of the call's own, such as a timeout.
        self._entered |= thrown is not None and _TAG in str(thrown)

    def _on_suspend(self, suspension: int, awaited: Any) -> None:
        if suspension != self._cancel.at:
            return
        if self._cancel.when == "end" and asyncio.isfuture(awaited):
            awaited.add_done_callback(self._send)  # ahead of the task's own callback
        elif self._cancel.when != "tick":
            if self._cancel.when == "soon":
                time.sleep(0.0005)
            self._send()
