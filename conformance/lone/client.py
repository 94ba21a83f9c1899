"""The commands that call a lone seam, in the subject's process."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.engine.site import Handle, Site, call_either, opened
from conformance.engine.tracebacks import Raised
from conformance.engine.values import plain
from conformance.faults.cancel import Cancel, Cancelled, call_and_cancel
from conformance.kinds import KINDS

SEAM = "seam"


@dataclass(frozen=True)
class Answered:
    answer: Any  # or `Raised`
    argument: Any  # as it is after the call


async def open_seam(site: Site, path: Path, variant: int | None = None) -> Raised | None:
    factory = site.subject.factory if variant is None else site.subject.variants[variant]
    site.handles[SEAM] = Handle(site, opened(factory, path))
    return await site.handles[SEAM].ready()


async def ask(site: Site, kind: str, argument: Any) -> Any:
    method = getattr(site.handles[SEAM].subject, KINDS[kind].methods[0])
    if kind == "parser":
        return plain(method(argument))
    if kind == "store":
        length = len(await site.handles[SEAM].subject.read("a"))
        return plain(await method("a", length + 1, argument))
    return plain(await method(argument))


async def call(site: Site, kind: str, arguments: list[Any]) -> list[Answered]:
    """Several arguments are sent side by side."""
    jobs = [site.spawn(lambda each=each: site.attempt(ask(site, kind, each))) for each in arguments]  # type: ignore[misc]
    answers = [await job.result() for job in jobs]
    return list(map(Answered, answers, map(plain, arguments), strict=False))


async def cancel(site: Site, kind: str, argument: Any, how: Cancel) -> Cancelled:
    return await call_and_cancel(site, lambda: ask(site, kind, argument), how)


async def parameters(site: Site) -> Any:
    async def read() -> Any:
        return plain(site.handles[SEAM].subject.parameters())

    return await site.attempt(read())


async def read_back(site: Site, path: Path) -> Any:
    async def read() -> Any:
        assert site.subject.read_back
        return plain(list(await call_either(site.subject.read_back, path)))

    return await site.attempt(read())
