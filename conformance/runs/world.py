"""The commands that start a runtime and give it orders, in the subject's process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import anyio
import anyio.lowlevel

from conformance.engine.site import Handle, Site, close_handle, opened
from conformance.engine.tracebacks import Raised
from conformance.engine.values import plain
from conformance.faults.cancel import Cancel, Cancelled, call_and_cancel
from conformance.runs.history import Failure, Order, steps_in
from conformance.runs.taps import Caller, ScriptedStore, Taps
from conformance.seams import Record, encode

_DELIVERY_TICKS = 3  # how long a cancel may take to reach a child task


@dataclass(frozen=True)
class Layout:
    """What is under test, and where it lives."""

    seam: str | None  # the seam that is the subject's; if none, the runtime is
    hosted: bool
    path: Path
    host_path: Path
    durable: bool
    shares: bool


@dataclass(frozen=True)
class Ending:
    order: int
    outcome: Any
    cancel: Cancelled | None = None


class World:
    """Outlives the crashes that a scenario simulates."""

    def __init__(self) -> None:
        self.store = ScriptedStore()
        self.clock = count()
        self.taps: Taps


def world_of(site: Site) -> World:
    if World not in site.state:
        site.state[World] = World()
    world: World = site.state[World]
    return world


async def restore(site: Site, logs: Mapping[str, Sequence[Record]], now: int) -> None:
    """In a new process, give the kit's own store back what it had."""
    world = world_of(site)
    world.store.logs = {run_id: list(map(encode, log)) for run_id, log in logs.items()}
    world.clock = count(now)


async def start(site: Site, layout: Layout) -> Raised | None:
    """Begin a new process, as it were: a new runtime and new seams on the same data."""
    world = world_of(site)
    if crashed := site.handles.pop("runtime", None):
        crashed.abandon()
    if layout.durable:
        await close_handle(site, "seam")
    factory = site.subject.factory
    wanted = {
        "runtime": (
            site.subject.host if layout.hosted and site.subject.host else factory,
            layout.host_path,
        )
    }
    if layout.seam and "seam" not in site.handles:
        wanted["seam"] = factory, layout.path
    for name, (make, path) in wanted.items():
        site.handles[name] = Handle(site, opened(make, path))
        if error := await site.handles[name].ready():
            return error
    own = {layout.seam: site.handles["seam"].subject} if layout.seam else {}
    taps = world.taps = Taps(site, own.get("store", world.store), own, world.clock)

    async def read_afresh(run_id: str) -> Sequence[Record]:
        async with opened(factory, layout.path) as reader:
            records: Sequence[Record] = await reader.read(run_id)
            return records

    async def peek(run_id: str) -> Sequence[Record]:
        read = read_afresh if layout.shares else taps.store.read
        return await site.spawn(lambda: read(run_id)).result()  # out of any cancel's reach

    taps.peek = peek if layout.seam == "store" else None
    return None


async def carry_out(site: Site, orders: Sequence[Order], logs: Sequence[Sequence[Record]]) -> None:
    """Run the orders side by side. Facts and endings are reported as they come."""
    world = world_of(site)
    jobs = []
    for order, log in zip(orders, logs, strict=True):
        caller = Caller(order, len(steps_in(log)))
        world.taps.callers.pop(order.settings.run_id, None)
        world.taps.callers[order.settings.run_id] = caller
        jobs.append(_Errand(site, world, caller))
    for job in jobs:
        await job.over.wait()
    await site.clock.settle()  # to see what the runtime goes on doing after it has returned


async def read_logs(site: Site, run_ids: Sequence[str]) -> Any:
    async def read_each() -> Any:
        return [plain(list(await world_of(site).taps.store.read(each))) for each in run_ids]

    return await site.attempt(read_each())


class _Errand:
    """One order, in a task of its own. After a crash nobody waits for it to unwind."""

    def __init__(self, site: Site, world: World, caller: Caller) -> None:
        self.over = anyio.Event()
        self._site, self._taps, self._caller = site, world.taps, caller
        self._runtime = site.handles["runtime"].subject
        self._definition = world.taps.definition(caller.order.settings)
        self._scope = anyio.CancelScope()
        self._failure: Failure | None = None
        caller.stop = self._stop
        site.spawn(self._run)

    def _stop(self) -> None:
        self._scope.cancel()
        self.over.set()

    async def _run(self) -> None:
        order = self._caller.order
        cancel = None
        with self._scope:
            if order.fault and order.fault.op == "cancel":
                how = Cancel.from_args(order.fault.args)
                cancel = await call_and_cancel(self._site, self._call, how, self._on_cancel)
                outcome = cancel.outcome
            else:
                outcome = await self._site.attempt(self._call())
            if not self._taps.dead:
                self._taps.mark(self._caller, "return")
                ending = self._failure if isinstance(outcome, Raised) else outcome
                self._site.report(Ending(order.number, ending, cancel))
        self.over.set()

    async def _call(self) -> Any:
        order = self._caller.order
        try:
            method = getattr(self._runtime, order.op)
            return plain(await method(self._definition, order.settings.request()))
        except BaseException as error:
            sources = (seam for seam, own in self._caller.errors.items() if _came_from(error, own))
            differences = plain(getattr(error, "differences", None))
            self._failure = Failure(Raised.of(error), next(sources, None), differences)
            raise

    def _on_cancel(self) -> None:
        async def deliver() -> None:
            for _ in range(_DELIVERY_TICKS):
                await anyio.lowlevel.checkpoint()
            self._taps.mark(self._caller, "cancel due")

        self._caller.cancelled = True
        self._taps.mark(self._caller, "cancel")
        self._site.spawn(deliver)


def _came_from(error: BaseException, raised: BaseException) -> bool:
    """A runtime with task groups of its own may unpack a seam's group too."""
    if isinstance(raised, BaseExceptionGroup):
        members = error.exceptions if isinstance(error, BaseExceptionGroup) else [error]
        return any(member is raised or member in raised.exceptions for member in members)
    return error is raised
