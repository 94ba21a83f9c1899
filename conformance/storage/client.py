"""The commands that make storage calls in the subject's process. Each outcome is reported."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from conformance.engine.site import Handle, Site, opened
from conformance.engine.tracebacks import Raised
from conformance.engine.values import plain, scribble
from conformance.faults.cancel import Cancel, Cancelled, call_and_cancel
from conformance.storage.spec import Call, Spec


class Loan:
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


async def open_handle(site: Site, spec: Spec[Any], name: str, path: Path) -> Raised | None:
    handle = Handle(site, spec.connect(partial(opened, site.subject.factory, path)))
    if not await handle.ready():
        site.handles[name] = handle
    return handle.error


async def call(site: Site, spec: Spec[Any], name: str, made: Call, loan: Loan | None = None) -> Any:
    return plain(await spec.perform(site.handles[name].subject, made, loan or Loan()))


async def call_each(
    site: Site,
    spec: Spec[Any],
    name: str,
    calls: Sequence[Call],
    scribbling: bool = False,
    promptly: bool = False,
) -> None:
    """`promptly` is slower, and shows which call it was if the process dies."""
    for made in calls:
        loan = Loan()
        site.report(await site.attempt(call(site, spec, name, made, loan)))
        if scribbling:
            scribble(loan.owned)
        if promptly:
            site.flush()


async def cancel_then_call(
    site: Site, spec: Spec[Any], name: str, victim: Call, cancel: Cancel, after: Sequence[Call]
) -> None:
    """The next calls follow at once, while work that the cancel left behind may still be going."""
    ending: Cancelled = await call_and_cancel(site, lambda: call(site, spec, name, victim), cancel)
    site.report(ending)
    await call_each(site, spec, name, after)
    if ending.sent:
        await site.clock.settle()
