"""The commands that start a runtime and give it orders, in the subject's process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import anyio
import anyio.lowlevel

from conformance.core.tracebacks import Raised
from conformance.core.values import plain
from conformance.injection.cancel import Cancel, Cancelled, call_and_cancel
from conformance.runtimes.history import Failure, Order, steps_in
from conformance.runtimes.recorder import Caller, Recorder, ScriptedStore
from conformance.sandbox.guest import Guest, Handle, close_handle, opened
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
        self.recorder: Recorder


def world_of(guest: Guest) -> World:
    if World not in guest.state:
        guest.state[World] = World()
    world: World = guest.state[World]
    return world


async def restore(guest: Guest, logs: Mapping[str, Sequence[Record]], now: int) -> None:
    """In a new process, give the kit's own store back what it had."""
    world = world_of(guest)
    world.store.logs = {run_id: list(map(encode, log)) for run_id, log in logs.items()}
    world.clock = count(now)


async def start(guest: Guest, layout: Layout) -> Raised | None:
    """Begin a new process, as it were: a new runtime and new seams on the same data."""
    world = world_of(guest)
    if crashed := guest.handles.pop("runtime", None):
        crashed.abandon()
    if layout.durable:
        await close_handle(guest, "seam")
    factory = guest.subject.factory
    wanted = {
        "runtime": (
            guest.subject.host if layout.hosted and guest.subject.host else factory,
            layout.host_path,
        )
    }
    if layout.seam and "seam" not in guest.handles:
        wanted["seam"] = factory, layout.path
    for name, (make, path) in wanted.items():
        guest.handles[name] = Handle(guest, opened(make, path))
        if error := await guest.handles[name].ready():
            return error
    own = {layout.seam: guest.handles["seam"].subject} if layout.seam else {}
    recorder = world.recorder = Recorder(guest, own.get("store", world.store), own, world.clock)

    async def read_afresh(run_id: str) -> Sequence[Record]:
        async with opened(factory, layout.path) as reader:
            records: Sequence[Record] = await reader.read(run_id)
            return records

    async def peek(run_id: str) -> Sequence[Record]:
        read = read_afresh if layout.shares else recorder.store.read
        return await guest.spawn(lambda: read(run_id)).result()  # out of any cancel's reach

    recorder.peek = peek if layout.seam == "store" else None
    return None


async def carry_out(
    guest: Guest, orders: Sequence[Order], logs: Sequence[Sequence[Record]]
) -> None:
    """Run the orders side by side. Facts and endings are reported as they come."""
    world = world_of(guest)
    jobs = []
    for order, log in zip(orders, logs, strict=True):
        caller = Caller(order, len(steps_in(log)))
        world.recorder.callers.pop(order.settings.run_id, None)
        world.recorder.callers[order.settings.run_id] = caller
        jobs.append(_RunningCall(guest, world, caller))
    for job in jobs:
        await job.over.wait()
    await guest.clock.settle()  # to see what the runtime goes on doing after it has returned


async def read_logs(guest: Guest, run_ids: Sequence[str]) -> Any:
    async def read_each() -> Any:
        return [plain(list(await world_of(guest).recorder.store.read(each))) for each in run_ids]

    return await guest.attempt(read_each())


class _RunningCall:
    """One order, in a task of its own. After a crash nobody waits for it to unwind."""

    def __init__(self, guest: Guest, world: World, caller: Caller) -> None:
        self.over = anyio.Event()
        self._guest, self._recorder, self._caller = guest, world.recorder, caller
        self._runtime = guest.handles["runtime"].subject
        self._definition = world.recorder.definition(caller.order.settings)
        self._scope = anyio.CancelScope()
        self._failure: Failure | None = None
        caller.stop = self._stop
        guest.spawn(self._run)

    def _stop(self) -> None:
        self._scope.cancel()
        self.over.set()

    async def _run(self) -> None:
        order = self._caller.order
        cancel = None
        with self._scope:
            if order.fault and order.fault.op == "cancel":
                how = Cancel.from_args(order.fault.args)
                cancel = await call_and_cancel(self._guest, self._call, how, self._on_cancel)
                outcome = cancel.outcome
            else:
                outcome = await self._guest.attempt(self._call())
            if not self._recorder.dead:
                self._recorder.mark(self._caller, "return")
                ending = self._failure if isinstance(outcome, Raised) else outcome
                self._guest.report(Ending(order.number, ending, cancel))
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
            self._recorder.mark(self._caller, "cancel due")

        self._caller.cancelled = True
        self._recorder.mark(self._caller, "cancel")
        self._guest.spawn(deliver)


def _came_from(error: BaseException, raised: BaseException) -> bool:
    """A runtime with task groups of its own may unpack a seam's group too."""
    if isinstance(raised, BaseExceptionGroup):
        members = error.exceptions if isinstance(error, BaseExceptionGroup) else [error]
        return any(member is raised or member in raised.exceptions for member in members)
    return error is raised
