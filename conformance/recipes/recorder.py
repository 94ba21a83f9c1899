"""Behind the world: reports each call to the client, and puts in the order's fault."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

import anyio

from conformance.injection import kill
from conformance.recipes.history import Fact, Order
from conformance.recipes.tokens import Token
from conformance.sandbox.guest import Guest

_LATENCY = 0.01  # of a slow model or tool
_CANCEL_NAPS = 100  # of that length, while a cancel makes its way down to a call


class PlannedFailure(Exception):
    """What the observer, the tool or the model raises when the scenario has it fail."""


class Recorder:
    def __init__(self, guest: Guest, order: Order, cancel: Callable[[], object]) -> None:
        self.calls_under_way = 0
        self.lock = threading.RLock()  # no kill comes while it is held
        self.kill_program: Callable[[], object] = lambda: None  # if the agent is another process
        self._guest = guest
        self._order = order
        self._cancel = cancel
        self._counts: Counter[str] = Counter()
        self._times = count()

    def count(self, *seams: str) -> int:
        return sum(self._counts[seam] for seam in seams)

    def note(self, seam: str, shown: tuple[Token, ...] = (), **details: Any) -> Fact:
        with self.lock:
            self._counts[seam] += 1
            struck = self._order.aims_at(seam, self.count(seam))
            fact = Fact(seam, next(self._times), shown=shown, struck=struck, **details)
            self._guest.report(fact)
            return fact

    def note_instant(self, seam: str, shown: tuple[Token, ...] = (), **details: Any) -> None:
        """Note something that takes no time, so that a kill can come only straight after it."""
        with self.lock:
            if self._fault_at(self.note(seam, shown, **details)) == "kill":
                self._die()

    def fails_next(self, seam: str) -> bool:
        return self.count(seam) + 1 in self._order.args.get(f"{seam}_fails", ())

    async def serve(
        self,
        fact: Fact,
        made: tuple[Token, ...] = (),
        *,
        fails: bool = False,
        caller_left: Callable[[], bool] = lambda: False,
    ) -> None:
        """See a call through that has just been noted. No cancel crosses a socket, so a call that
        came over one gives `caller_left`."""
        with self.lock:
            fault, latency = self._fault_at(fact), self._latency(fact)
            if fault == "kill" and not latency:
                self._die()
            self.calls_under_way += 1
        failure: str | None = "cancel"
        try:
            if fault == "cancel":
                await self._be_cancelled(caller_left)
                if caller_left():
                    return
            if fails:
                failure = "error"
                raise PlannedFailure(f"the {fact.seam} failed, as the kit told it to")
            await anyio.sleep(latency)
            if fault == "kill":  # late in a slow call, when background writes have caught up
                await anyio.sleep(5 * _LATENCY)
                self._die()
            fact, failure = replace(fact, made=made), None
        finally:
            with self.lock:
                self.calls_under_way -= 1
                self._guest.report(replace(fact, ended=next(self._times), failure=failure))

    def _fault_at(self, fact: Fact) -> str | None:
        return self._order.fault.op if self._order.fault and fact.struck else None

    def _die(self) -> None:
        """An exception would unwind, and runtimes save their state as it passes."""
        with self.lock:
            self.kill_program()
            self.note("kill")
            kill.die(self._guest)

    async def _be_cancelled(self, caller_left: Callable[[], bool]) -> None:
        self._cancel()
        for _ in range(_CANCEL_NAPS):
            await anyio.sleep(_LATENCY)
            if self.count("return") or caller_left():
                return

    def _latency(self, fact: Fact) -> float:
        args = self._order.args
        if fact.seam == "observer":
            return 3 * _LATENCY if args.get("slow_observer") else 0
        if args.get("rival"):  # long enough for the other process to get here too
            return 20 * _LATENCY
        straggles = fact.seam == "tool" and fact.shown[0].branch > "a"
        return _LATENCY * (3 if straggles else 1) if args.get("slow") else 0
