"""The caller cancels the run at some await, and perhaps a seam then misbehaves as well."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from conformance.core.scenario import Step, step
from conformance.injection import cancel
from conformance.running.setup import Setup
from conformance.runtimes.fault import Call, Fault
from conformance.runtimes.history import Fact, Order
from conformance.runtimes.recorder import Caller, let_pass
from conformance.runtimes.sweeps import RESUME, TOOL, play, search, some
from conformance.search.searching import Search, Searcher
lazy from conformance.search.machine import Steps, step_of

_DELIVERY_TICKS = 3  # how long a cancel may take to reach a child task
_COMPLICATIONS = {
    "store_breaks": ", and the store fails",
    "call_hangs": ", which is stuck",
    "write_lags": ", and the write in flight lands late",
}


class Cancel(Fault):
    name = mark = "cancel"

    async def call(self, caller: Caller, call: Call) -> cancel.Cancelled:
        async def deliver() -> None:
            await let_pass(_DELIVERY_TICKS)
            caller.mark("cancel due")

        def on_cancel() -> None:
            caller.cancel = caller.mark(self.name)
            guest.spawn(deliver)

        guest, how = caller.recorder.guest, cancel.Cancel.from_args(caller.order.fault_args)
        return await cancel.call_and_cancel(guest, call, how, on_cancel)

    async def delay(self, caller: Caller, fact: Fact) -> None:
        args, clock = caller.order.fault_args, caller.recorder.guest.clock
        if caller.cancel and fact.seam == "append" and fact.began < caller.cancel.began:
            await let_pass(args.get("write_lags", 0))  # if shielded, it lands late
        if caller.cancel and fact.seam in ("model", "execute") and args.get("call_hangs"):
            # Wait for the cancel to get through, for longer than any grace that a runtime may give.
            for moment, seconds in (("cancel held back", 0.5), ("cancel withheld", 1000)):
                end = clock.now() + seconds
                await clock.linger(seconds)
                if clock.now() >= end:  # where time is not free, nothing has been shown
                    caller.mark(moment)

    def strike(self, caller: Caller, fact: Fact, *, after: bool) -> None:
        breaks = caller.order.fault_args.get("store_breaks")
        if breaks and caller.cancel and fact.seam in ("append", "read"):
            raise OSError("store down")

    def describe(self, order: Order, moment: Fact, place: str, backend: str) -> str:
        more = "".join(text for name, text in _COMPLICATIONS.items() if order.fault_args.get(name))
        return f"{cancel.Cancel.from_args(order.fault_args).describe(backend)}, {place}{more}"

    def strategy(self, setup: Setup, calls: Steps) -> Steps:
        return step_of(self.name, calls, at=range(1, 30), how=("scope", "task"))

    def sweeps(self, setup: Setup, backend: str) -> Iterator[Search]:
        left_out = ("soon",) if setup.kind == "runtime" else ("soon", "tick", "end")
        for style in cancel.styles(backend):
            if style.get("when") not in left_out:
                name, explore = (
                    " ".join(["cancel", *style.values()]),
                    partial(_cancels, style=style),
                )
                yield search(setup, name, "cancel-passes-through one-terminal-record", explore)


def _cancels(searcher: Searcher, style: dict[str, str]) -> None:
    hosted = searcher.setup.kind != "runtime"
    crash = step("crash", TOOL.but(replay="safe"), seam="execute")
    shapes: list[tuple[list[Step], Step, dict[str, Any]]] = [
        ([], TOOL, {}),
        ([crash], RESUME, {}),
        ([], step("run", sink_fails=[1]), {"store_breaks": True}),
        ([step("run")], RESUME, {}),
    ]
    if style == {"how": "task", "when": "start"}:
        shapes += [([], step("run"), {"again_after": ticks}) for ticks in (1, 3)]
    if style == {"how": "task", "when": "tick"}:  # these reach a write in a task of its own
        shapes += [([], step("run"), {"write_lags": ticks}) for ticks in (2, 4)]
    if style.get("when", "start") == "start":
        unsettled = step("crash", TOOL.but(max_steps=1), seam="execute")
        shapes += [
            ([unsettled], RESUME, {}),
            ([], step("run", script=["garbled"], max_steps=1), {}),
        ]
        if not hosted:  # the plainest sweep, made harder at no cost
            shapes[0] = ([], TOOL, {"call_hangs": True})
    for before, call, more in some(searcher, shapes):
        call = call.but(pace="sparse") if hosted else call  # so most awaits are the seam's own
        for point in cancel.points(style, 45 if hosted else 150):
            if not play(searcher, *before, Step("cancel", point | more, (call,)), RESUME):
                break
