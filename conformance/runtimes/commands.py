"""The commands that start a runtime and give it orders, in the subject's process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import anyio

from conformance.core.tracebacks import Raised
from conformance.core.values import plain
from conformance.runtimes.faults import fault_of
from conformance.runtimes.history import Order, RunEnding
from conformance.runtimes.recorder import Caller, Recorder, ScriptedStore
from conformance.sandbox.guest import Guest, Handle, close_handle, opened
from conformance.seams import Record, encode


@dataclass(frozen=True)
class Layout:
    """What is under test, and where it lives."""

    seam: str | None  # the seam that is the subject's; if none, the runtime is
    hosted: bool
    path: Path
    host_path: Path
    durable: bool
    shares: bool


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
    runtime = guest.subject.host if layout.hosted and guest.subject.host else factory
    wanted = {"runtime": (runtime, layout.host_path)}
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


async def carry_out(guest: Guest, orders: Sequence[Order], steps_done: Sequence[int]) -> None:
    """Run the orders side by side. Facts and endings are reported as they come."""
    recorder = world_of(guest).recorder
    for call in [_RunningCall(recorder, *each) for each in zip(orders, steps_done, strict=True)]:
        await call.over.wait()
    await guest.clock.settle()  # to see what the runtime goes on doing after it has returned


async def read_new_records(guest: Guest, run_id: str, start: int) -> Sequence[Record]:
    """From the kit's own store, which only ever grows."""
    return await world_of(guest).store.read(run_id, start)


async def read_log(guest: Guest, run_id: str) -> Any:
    async def read() -> Any:
        return plain(list(await world_of(guest).recorder.store.read(run_id)))

    return await guest.attempt(read())


class _RunningCall:
    """One order, in a task of its own. After a crash nobody waits for it to unwind."""

    def __init__(self, recorder: Recorder, order: Order, steps_done: int) -> None:
        self.over = anyio.Event()
        self._caller = Caller(recorder, order, fault_of(order.fault), steps_done, self._stop)
        self._method = getattr(recorder.guest.handles["runtime"].subject, order.op)
        self._definition = recorder.definition(order.settings)
        self._scope = anyio.CancelScope()
        self._ending = RunEnding()
        recorder.callers.pop(order.settings.run_id, None)  # so that the newest comes last
        recorder.callers[order.settings.run_id] = self._caller
        recorder.guest.spawn(self._run)

    def _stop(self) -> None:
        self._scope.cancel()
        self.over.set()

    async def _run(self) -> None:
        caller = self._caller
        with self._scope:
            cancel = await caller.fault.call(caller, self._call)
            if not caller.recorder.dead:
                caller.mark("return")
                ending = RunEnding(cancelled=True) if cancel and cancel.came_out else self._ending
                ending = replace(ending, order=caller.order.number, cancel=cancel)
                caller.recorder.guest.report(ending)
        self.over.set()

    async def _call(self) -> None:
        request = self._caller.order.settings.request()
        try:
            value = plain(await self._method(self._definition, request))
        except BaseException as error:
            sources = (seam for seam, own in self._caller.errors.items() if _came_from(error, own))
            source, named = next(sources, None), plain(getattr(error, "differences", None))
            self._ending = RunEnding(Raised.of(error), source=source, differences=named)
            raise
        failures = getattr(value, "event_delivery_failures", None)
        self._ending = RunEnding(value=value, delivery_failures=failures)


def _came_from(error: BaseException, raised: BaseException) -> bool:
    """A runtime with task groups of its own may unpack a seam's group too."""
    if isinstance(raised, BaseExceptionGroup):
        members = error.exceptions if isinstance(error, BaseExceptionGroup) else [error]
        return any(member is raised or member in raised.exceptions for member in members)
    return error is raised
