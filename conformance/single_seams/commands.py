"""The commands that call a single seam, in the subject's process."""

from functools import partial
from pathlib import Path
from typing import Any

from conformance.core.kinds import KINDS
from conformance.core.tracebacks import Raised
from conformance.core.values import plain
from conformance.injection.cancel import Cancel, Cancelled, call_and_cancel
from conformance.sandbox.guest import Guest, Handle, call_either, opened

SEAM = "seam"


async def open_seam(guest: Guest, path: Path, variant: int | None = None) -> Raised | None:
    factory = guest.subject.factory if variant is None else guest.subject.variants[variant]
    guest.handles[SEAM] = Handle(guest, opened(factory, path))
    return await guest.handles[SEAM].ready()


async def ask(guest: Guest, kind: str, argument: Any) -> Any:
    method = getattr(guest.handles[SEAM].subject, KINDS[kind].methods[0])
    if kind == "parser":
        return plain(method(argument))
    if kind == "store":
        length = len(await guest.handles[SEAM].subject.read("a"))
        return plain(await method("a", length + 1, argument))
    return plain(await method(argument))


async def call(guest: Guest, kind: str, arguments: list[Any]) -> list[tuple[Any, Any]]:
    """The arguments are sent side by side. Returns each as it is afterwards, with its answer."""
    jobs = [guest.spawn(partial(guest.attempt, ask(guest, kind, each))) for each in arguments]
    answers = [await job.result() for job in jobs]
    return list(zip(map(plain, arguments), answers, strict=True))


async def cancel(guest: Guest, kind: str, argument: Any, how: Cancel) -> Cancelled:
    return await call_and_cancel(guest, lambda: ask(guest, kind, argument), how)


async def parameters(guest: Guest) -> Any:
    async def read() -> Any:
        return plain(guest.handles[SEAM].subject.parameters())

    return await guest.attempt(read())


async def read_back(guest: Guest, path: Path) -> Any:
    async def read() -> Any:
        assert guest.subject.read_back
        return plain(list(await call_either(guest.subject.read_back, path)))

    return await guest.attempt(read())
