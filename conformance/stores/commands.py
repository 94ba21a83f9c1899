"""The commands that make storage calls in the subject's process. Each outcome is reported."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from conformance.core.tracebacks import Raised
from conformance.core.values import plain, scribble
from conformance.injection import debugging
from conformance.injection.cancel import Cancel, Cancelled, call_and_cancel
from conformance.sandbox.guest import Guest, Handle, call_either, opened
from conformance.stores.spec import Call, Spec

# For tools that watch the subject's own methods: a serial number, and the call that is being made.
CALL_IN_HAND: ContextVar[tuple[int, Call]] = ContextVar("call_in_hand")
_serials = count()


class LentCaller:
    """The `Caller` that a driver is given."""

    def __init__(self, meanwhile: Callable[[], Awaitable[None]] | None = None) -> None:
        self.owned: list[Any] = []
        self._meanwhile = meanwhile

    def owns[T](self, value: T) -> T:
        self.owned.append(value)
        return value

    async def meanwhile(self) -> None:
        body, self._meanwhile = self._meanwhile, None
        if body:
            await body()


async def open_handle(guest: Guest, spec: Spec[Any], name: str, path: Path) -> Raised | None:
    handle = Handle(guest, spec.connect(partial(opened, guest.subject.factory, path)))
    if not await handle.ready():
        guest.handles[name] = handle
    return handle.error


async def call(
    guest: Guest, spec: Spec[Any], name: str, made: Call, loan: LentCaller | None = None
) -> Any:
    CALL_IN_HAND.set((next(_serials), made))
    debugging.stop_if_due(made)
    return plain(await spec.perform(guest.handles[name].subject, made, loan or LentCaller()))


async def call_each(
    guest: Guest,
    spec: Spec[Any],
    name: str,
    calls: Sequence[Call],
    scribbling: bool = False,
    promptly: bool = False,
) -> None:
    """`promptly` is slower, and shows which call it was if the process dies."""
    for made in calls:
        loan = LentCaller()
        guest.report(await guest.attempt(call(guest, spec, name, made, loan)))
        if scribbling:
            scribble(loan.owned)
        if promptly:
            guest.flush()


async def cancel_then_call(
    guest: Guest, spec: Spec[Any], name: str, victim: Call, cancel: Cancel, after: Sequence[Call]
) -> None:
    """The next calls follow at once, while work that the cancel left behind may still be going."""
    ending: Cancelled = await call_and_cancel(
        guest, lambda: call(guest, spec, name, victim), cancel
    )
    guest.report(ending)
    await call_each(guest, spec, name, after)
    if ending.sent:
        await guest.clock.settle()


async def call_own_method(
    guest: Guest, spec: Spec[Any], handle: str, name: str, args: Sequence[Any]
) -> Any:
    async def make() -> Any:
        subject = await spec.subject_in(guest.handles[handle].subject)
        return plain(await call_either(getattr(subject, name), *args))

    return await guest.attempt(make())
