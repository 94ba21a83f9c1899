"""Subscribers to a journal, in the subject's process: what each is to do, and what it hears."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio

from conformance.core.tracebacks import Raised
from conformance.core.values import plain
from conformance.injection.awaits import stepped
from conformance.injection.cancel import Cancel
from conformance.sandbox.guest import Guest
from conformance.stores import commands
from conformance.stores.history import MAIN, SECOND
from conformance.stores.spec import Call, Spec

_LONGEST_POLL = 4.0
MOST_EVENTS = 3000  # ends a stream that repeats itself for ever


@dataclass(frozen=True)
class Script:
    """The arguments of a `subscribe` step."""

    after: int = 0
    times: int = 1  # that the inner appends are made
    at: int = 0  # the await at which the subscriber is held meanwhile
    slow: bool = False  # it takes one event, and the rest only when the appends are over
    subscribers: int = 1
    leavers: int = 0  # further subscribers, which go before the appends
    cancel_at: int = 0  # the await of the first append, which is cancelled as it completes
    elsewhere: bool = False  # the first append goes through a second handle

    @property
    def cancel(self) -> Cancel:
        return Cancel(self.cancel_at, when="end", how="task")

    def writer(self, turn: int) -> str:
        return SECOND if self.elsewhere and turn == 0 else MAIN

    def remark(self) -> str:
        remarks = {
            f"{self.subscribers} at once": self.subscribers > 1,
            "another subscriber comes and goes": self.leavers,
            f"held at await {self.at} while:": self.at,
            "takes one event, and pauses while:": self.slow,
        }
        return "; ".join(remark for remark, applies in remarks.items() if applies)


@dataclass
class Heard:
    events: list[Any] = field(default_factory=list)
    unreadable: list[int] = field(default_factory=list)
    error: Raised | None = None
    held: bool = False
    swallowed_cancel: bool = False
    most_due: int = MOST_EVENTS  # a cancelled append may land only after the subscriber has left


class _Listener:
    def __init__(self, guest: Guest, reader: str, script: Script) -> None:
        self.heard = Heard()
        self.gate = anyio.Event()
        self._scope = anyio.CancelScope()
        self._guest, self._reader, self._script = guest, reader, script
        self._awaits = 0
        self._job = guest.spawn(lambda: guest.attempt(self._listen()))

    def has_heard(self, seq: int) -> bool:
        return any(event.seq == seq for event in self.heard.events[-3:])

    async def leave(self) -> Heard:
        self.gate.set()
        self._scope.cancel()
        self.heard.error = await self._job.result()
        return self.heard

    async def _listen(self) -> None:
        stream = self._guest.handles[MAIN].subject.subscribe("a", after_seq=self._script.after)
        with self._scope:
            try:
                while len(self.heard.events) < MOST_EVENTS:
                    await self._take(await stepped(anext(stream), self._count, self._hold))
            except StopAsyncIteration:
                self.heard.swallowed_cancel = self._scope.cancel_called
        await stream.aclose()

    async def _take(self, event: Any) -> None:
        self.heard.events.append(plain(event))
        reader = self._guest.handles[self._reader].subject
        early = len(self.heard.events) < 5
        if early and not await reader.read_events("a", after_seq=event.seq - 1):
            self.heard.unreadable.append(event.seq)
        if self._script.slow:
            await self.gate.wait()

    def _count(self, *_: object) -> None:
        self._awaits += 1
        self.heard.held |= self._awaits == self._script.at

    def _hold(self, *_: object) -> Any:
        return self._wait_at_gate() if self._awaits == self._script.at else None

    async def _wait_at_gate(self) -> None:
        with anyio.CancelScope(shield=True):
            await self.gate.wait()


async def listen(
    guest: Guest, spec: Spec[Any], calls: Sequence[Call], reader: str, script: Script
) -> list[Heard]:
    count = max(script.subscribers, 1) + script.leavers
    listeners = [_Listener(guest, reader, script) for _ in range(count)]
    await guest.clock.settle()
    held = listeners[0].heard.held
    for _ in range(script.leavers):
        await listeners.pop().leave()
    await _append(guest, spec, calls, script, listeners)
    _release(listeners)
    newest = await guest.handles[MAIN].subject.read_events("a", before_seq=10**6, limit=1)
    last = newest[-1].seq if newest else 0
    await _catch_up(guest, listeners, last, script.after)
    await guest.clock.settle()  # time for a repeat to arrive
    heard = [await listener.leave() for listener in listeners]
    heard[0].held = held  # an await that it reached only after the appends does not count
    for each in heard if script.cancel_at and len(calls) == 1 else ():
        each.most_due = max(last - script.after, len(each.events))
    return heard


async def _append(
    guest: Guest, spec: Spec[Any], calls: Sequence[Call], script: Script, listeners: list[_Listener]
) -> None:
    if calls and script.cancel_at:
        await commands.cancel_then_call(guest, spec, MAIN, calls[0], script.cancel, calls[1:])
        return
    for turn, call in enumerate(calls):
        appending = guest.spawn(
            partial(commands.call_each, guest, spec, script.writer(turn), [call])
        )
        with anyio.move_on_after(0.5):
            await appending.finished.wait()
        if not appending.finished.is_set():  # it may wait for a subscriber's lock, or its queue
            _release(listeners)
        await appending.result()


def _release(listeners: list[_Listener]) -> None:
    for listener in listeners:
        listener.gate.set()


async def _catch_up(guest: Guest, listeners: list[_Listener], last: int, after: int) -> None:
    """Wait until each has heard the last event, or none has heard anything for a long time."""
    progress = None
    while progress != (progress := [len(each.heard.events) for each in listeners]):
        with anyio.move_on_after(_LONGEST_POLL):
            while last > after and not all(each.has_heard(last) for each in listeners):
                await guest.clock.linger(0.05)
            return
