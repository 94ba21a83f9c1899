"""Driving a coroutine by hand, to act at a chosen await. Awaits in child tasks are not seen."""

import types
from collections.abc import Awaitable, Callable, Generator
from itertools import count
from typing import Any, cast


def stepped(
    call: Awaitable[Any],
    on_suspend: Callable[[int, Any], None],
    on_wake: Callable[[int, BaseException | None], Awaitable[None] | None],
) -> Awaitable[Any]:
    """Await `call`. `on_wake` may return something to wait for, before the call is resumed."""

    @types.coroutine
    def drive() -> Generator[Any, Any, Any]:
        steps = call.__await__()
        resume: Callable[[Any], Any] = steps.send
        wake: Any = None
        for suspension in count(1):
            try:
                awaited = resume(wake)
            except StopIteration as stop:
                return stop.value
            on_suspend(suspension, awaited)
            try:
                resume, wake = steps.send, (yield awaited)
            except BaseException as error:
                resume, wake = steps.throw, error
            # trio does not throw its errors in: it sends them, wrapped.
            thrown = wake if isinstance(wake, BaseException) else getattr(wake, "error", None)
            if hold := on_wake(suspension, thrown):
                yield from hold.__await__()

    return cast(Awaitable[Any], drive())
