"""Virtual time: an idle event loop jumps to its next timer, unless real work is under way."""

import asyncio
import selectors
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any

import anyio
lazy import trio

from conformance.sandbox.threads import Threads

_FOR_EVER = 86_400.0  # what asyncio makes of an infinite sleep
_MOST_SPINS = 64


class Clock:
    def __init__(self, threads: Threads) -> None:
        self.eager = True  # when false, time jumps only for `linger`
        self.dormant = False  # no task, timer or socket can wake the loop
        self.stirrings = 0
        self.jumped = False  # for the subject's own timers
        self._threads = threads
        self._offset = 0.0
        self._lingerers = 0
        self._calm = False

    def now(self) -> float:
        return time.monotonic() + self._offset

    def stir(self) -> None:
        self.stirrings += 1
        self._calm = self.dormant = False

    def real_wait(self, timeout: float | None, *, sockets: bool) -> float | None:
        """How long the idle loop should really wait, when its next timer is `timeout` away."""
        if timeout is None or timeout >= _FOR_EVER:
            self.dormant = not sockets
            return None
        if sockets or not (self.eager or self._lingerers):
            return timeout
        if self._calm:  # the threads were parked, and one more poll has since brought nothing
            self._offset += timeout
            self.jumped |= not self._lingerers
            self._calm = False
            return 0
        self._calm = self._threads.parked()
        return 0 if self._calm else min(timeout, 0.001)

    async def linger(self, seconds: float) -> None:
        """Let a long time pass if that is free, or else just a moment."""
        end, nap = self.now() + seconds, 0.002
        self._lingerers += 1
        try:
            while self.now() < end:
                offset = self._offset
                await anyio.sleep(nap)
                if self._offset == offset:
                    return
                nap = min(nap * 4, 2.0)
        finally:
            self._lingerers -= 1

    async def settle(self) -> None:
        """Let work that was left running in threads or tasks come to rest."""
        deadline = time.monotonic() + self._threads.settling_time
        eager, self.eager = self.eager, False
        try:
            for _ in range(2):
                while (busy := self._threads.busy()) and time.monotonic() < deadline:
                    await anyio.sleep(0.0005)
                self._threads.give_up_on(busy)
                await self.linger(0.1)
        finally:
            self.eager = eager


def run_loop(backend: str, clock: Clock, main: Callable[[], Coroutine[Any, Any, None]]) -> None:
    (_run_asyncio if backend == "asyncio" else _run_trio)(clock, main)


def _run_asyncio(clock: Clock, main: Callable[[], Coroutine[Any, Any, None]]) -> None:
    class Selector(selectors.DefaultSelector):
        spins = 0  # turns of the loop since it last waited

        def select(self, timeout: float | None = None) -> Any:
            self.spins = self.spins + 1 if timeout == 0 else 0
            if timeout == 0:
                clock.stir()
                # A loop that spins until a thread is done can keep the GIL from it for a second.
                yields = self.spins % _MOST_SPINS == 0 and threading.active_count() > 2
                return super().select(0.001 if yields else 0)
            # The loop's own wake-up socket is always registered.
            events = super().select(clock.real_wait(timeout, sockets=len(self.get_map()) > 1))
            if events:
                clock.stir()
            return events

    class Loop(asyncio.SelectorEventLoop):
        def time(self) -> float:
            return clock.now()

    anyio.run(main, backend_options={"loop_factory": lambda: Loop(Selector())})


def _run_trio(clock: Clock, main: Callable[[], Coroutine[Any, Any, None]]) -> None:
    class TrioClock(trio.abc.Clock, trio.abc.Instrument):
        def start_clock(self) -> None:
            pass

        def current_time(self) -> float:
            return clock.now()

        def deadline_to_sleep_time(self, deadline: float) -> float:
            timeout = deadline - clock.now()
            if timeout <= 0:
                return 0
            io = trio.lowlevel.current_statistics().io_statistics
            waiting = getattr(io, "tasks_waiting_read", 2) + getattr(io, "tasks_waiting_write", 0)
            wait = clock.real_wait(timeout, sockets=waiting > 1)
            return _FOR_EVER if wait is None else wait

        def before_task_step(self, task: object) -> None:
            clock.stir()

    trio_clock = TrioClock()
    trio.run(main, clock=trio_clock, instruments=[trio_clock])
