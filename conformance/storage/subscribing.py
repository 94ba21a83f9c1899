"""`subscribe-is-gapless`: an append at each await of subscribing, long backlogs, slow readers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio

from conformance.engine.exploring import Explorer
from conformance.engine.player import Violation
from conformance.engine.scenario import Step, step
from conformance.engine.site import Site
from conformance.engine.tracebacks import Raised
from conformance.engine.values import contrast, plain
from conformance.faults.awaits import stepped
from conformance.storage import client, pools
from conformance.storage.ledger import MAIN, SECOND, Ledger
from conformance.storage.spec import Call, Spec

_RULE = "subscribe-is-gapless"
_LONGEST_POLL = 4.0


@dataclass(frozen=True)
class Heard:
    events: list[Any]
    unreadable: list[int]
    error: Raised | None
    held: bool


def subscribe(ledger: Ledger, step: Step) -> None:
    """Subscribe to "a". The inner appends are made while the subscriber is held at await `at`."""
    after, at, times = (step.args.get(name, 0) for name in ("after", "at", "times"))
    plan = ledger.calls_for(step.inner * max(times, 1))
    reader = SECOND if ledger.setup.shares else MAIN  # which does not wait for the writer's lock
    ledger.open()
    ledger.open(reader)
    ledger.suspect(_RULE)
    held = f"  # held at await {at} while:" if at else ""
    ledger.say(f"journal.subscribe('a', after_seq={after}){held}", lane="subscriber")
    ledger.in_progress = "subscribing"
    calls = [planned.call for planned in plan]
    listeners = step.args.get("subscribers", 1)
    heard = ledger.stage.run(_listen, ledger.spec, calls, reader, after, at, listeners)
    for turn, (planned, answer) in enumerate(zip(plan, ledger.stage.news, strict=True)):
        ledger.judge(planned, answer, say=turn < 3)
    if len(plan) > 3:
        ledger.say(f"...  # and so on: {len(plan)} calls in all", lane="journal")
    ledger.faults_landed += heard[0].held
    ledger.look()
    page = Call("read_events", "a", {"after_seq": after, "limit": 10_000})
    for each in heard:
        _judge(ledger, each, page)


def _judge(ledger: Ledger, heard: Heard, page: Call) -> None:
    (wanted,) = ledger.oracle.wanted(page)
    if heard.error:
        ledger.reject_error("subscribe", heard.error)
    if not ledger.spec.agrees(page, heard.events, wanted):
        message = "a subscriber did not get each event once, in order"
        got, due = contrast(*ledger.spec.comparable(page, heard.events, wanted))
        ledger.fail(Violation((_RULE,), message, message, got, due))
    if heard.unreadable:
        message = "a subscriber got an event before it could be read"
        ledger.fail(
            Violation((_RULE,), message, message, f"seq {heard.unreadable[0]}", "it stored")
        )
    ledger.exercised(_RULE)


class _Listener:
    def __init__(self, site: Site, reader: str, after: int, at: int) -> None:
        self.events: list[Any] = []
        self.unreadable: list[int] = []
        self.held = False
        self.gate = anyio.Event()
        self.scope = anyio.CancelScope()
        self._site, self._reader, self._at = site, reader, at
        self._awaits = 0
        self.job = site.spawn(lambda: site.attempt(self._listen(after)))

    async def _listen(self, after: int) -> None:
        stream = self._site.handles[MAIN].subject.subscribe("a", after_seq=after)
        reader = self._site.handles[self._reader].subject
        with self.scope, suppress(StopAsyncIteration):
            while len(self.events) < 2000:
                event = await stepped(anext(stream), self._count, self._hold)
                self.events.append(plain(event))
                if len(self.events) < 5 and not await reader.read_events(
                    "a", after_seq=event.seq - 1
                ):
                    self.unreadable.append(event.seq)
        await stream.aclose()

    def _count(self, *_: object) -> None:
        self._awaits += 1
        self.held |= self._awaits == self._at

    def _hold(self, *_: object) -> Any:
        return self._wait_at_gate() if self._awaits == self._at else None

    async def _wait_at_gate(self) -> None:
        with anyio.CancelScope(shield=True):
            await self.gate.wait()


async def _listen(
    site: Site, spec: Spec[Any], calls: Sequence[Call], reader: str, after: int, at: int, count: int
) -> list[Heard]:
    listeners = [_Listener(site, reader, after, at) for _ in range(count)]
    await site.clock.settle()
    held = listeners[0].held
    appending = site.spawn(lambda: client.call_each(site, spec, MAIN, calls))
    with anyio.move_on_after(0.5):  # the held subscriber may have a lock that the append needs
        await appending.finished.wait()
    for listener in listeners:
        listener.gate.set()
    await appending.result()
    newest = await site.handles[MAIN].subject.read_events("a", before_seq=10**6, limit=1)
    last = newest[-1].seq if newest else 0
    with anyio.move_on_after(_LONGEST_POLL):
        while last > after and not all(
            any(e.seq == last for e in each.events[-3:]) for each in listeners
        ):
            await site.clock.linger(0.05)
    await site.clock.settle()  # time for a repeat to arrive
    heard = []
    for listener in listeners:
        listener.scope.cancel()
        heard.append(Heard(listener.events, listener.unreadable, await listener.job.result(), held))
    return heard


def sweep(explorer: Explorer) -> None:
    write = step("append")
    for before, after in (([write], 0), ([], 0), ([write, write], 1)):
        for at in range(min(explorer.budget.points, 12) + 1):
            scenario = [*before, step("subscribe", write, after=after, at=at)]
            if not explorer.play(*scenario).faults_landed and at:
                break
    failing = write.but(value=pools.UNSTORABLE)
    explorer.play(step("subscribe", write, write.but(key="b"), failing, write, subscribers=2))
    explorer.play(write, step("subscribe", write, write, write, after=2))
    explorer.play(step("repeat", write, times=205), step("subscribe", write, write, after=2))
    for at in (1, 2, 3):
        explorer.play(write, step("subscribe", write, times=130 if at > 1 else 3, at=at))
