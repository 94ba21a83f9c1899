"""Behind the world: reports each call to the client, and puts in the order's fault."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Callable
from itertools import count

import anyio

from conformance.recipes.history import SEAMS, Fact, Order, Token
from conformance.sandbox.guest import Guest

_LATENCY = 0.01  # of a slow model or tool
_CANCEL_NAPS = 100  # of that length, while a cancel makes its way down to a call


class ObserverError(Exception):
    pass


class Recorder:
    def __init__(self, guest: Guest, order: Order, cancel: Callable[[], object]) -> None:
        self.calls_under_way = 0
        self._guest = guest
        self._order = order
        self._cancel = cancel
        self._counts: Counter[str] = Counter()
        self._times = count()
        self._lock = threading.RLock()

    def count(self, *whats: str) -> int:
        return sum(self._counts[what] for what in whats)

    def note(self, what: str, shown: tuple[Token, ...] = (), prompts: tuple[str, ...] = ()) -> Fact:
        with self._lock:
            self._counts[what] += 1
            fact = Fact(what, next(self._times), shown, prompts)
            self._guest.report(fact)
            return fact

    async def call(
        self,
        seam: str,
        shown: tuple[Token, ...],
        made: tuple[Token, ...] = (),
        prompts: tuple[str, ...] = (),
    ) -> None:
        with self._lock:
            fact, nth = self.note(seam, shown, prompts), self.count(seam)
            fault = self._fault_at(seam, nth)
            latency = self._latency(seam, shown)
            if fault == "kill" and not latency:
                self._die()
            self.calls_under_way += 1
        try:
            if fault == "cancel":
                await self._be_cancelled()
            if seam == "observer" and nth in self._order.args.get("observer_fails", ()):
                fact = fact.but(ending="raised")
                raise ObserverError("the observer failed, as the kit told it to")
            await anyio.sleep(latency)
            if fault == "kill":  # late in a slow call, when background writes have caught up
                await anyio.sleep(5 * _LATENCY)
                self._die()
            fact = fact.but(ending="returned", made=made)
        finally:
            with self._lock:
                self.calls_under_way -= 1
                ending = fact.ending or "cancelled"
                self._guest.report(fact.but(ended=next(self._times), ending=ending))

    def _fault_at(self, seam: str, nth: int) -> str | None:
        fault = self._order.fault
        if fault and (fault.args.get("seam", SEAMS[0]), fault.args.get("nth", 1)) == (seam, nth):
            return fault.op
        return None

    def _die(self) -> None:
        """An exception would unwind, and runtimes save their state as it passes."""
        with self._lock:
            self.note("kill")
            self._guest.flush()
            os.kill(os.getpid(), signal.SIGKILL)

    async def _be_cancelled(self) -> None:
        self._cancel()
        for _ in range(_CANCEL_NAPS):
            await anyio.sleep(_LATENCY)
            if self.count("return"):
                return

    def _latency(self, seam: str, shown: tuple[Token, ...]) -> float:
        if seam == "observer" or not self._order.args.get("slow"):
            return 0
        straggles = seam == "tool" and shown[0].branch > "a"
        return _LATENCY * (3 if straggles else 1)
