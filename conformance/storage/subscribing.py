"""`subscribe-is-gapless`: an append at each await of subscribing, long backlogs, slow readers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio

from conformance.engine.exploring import Explorer
from conformance.engine.player import Violation
from conformance.engine.scenario import Step, step
from conformance.engine.site import Site
from conformance.engine.tracebacks import Raised
from conformance.engine.values import contrast, plain
from conformance.faults.awaits import stepped
from conformance.faults.cancel import Cancel
from conformance.storage import client, pools, steps
from conformance.storage.ledger import MAIN, SECOND, Ledger
from conformance.storage.plans import Planned
from conformance.storage.spec import Call, Spec

_RULE = "subscribe-is-gapless"
_LONGEST_POLL = 4.0
_MOST_EVENTS = 3000  # ends a stream that repeats itself for ever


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
        text = "; ".join(remark for remark, applies in remarks.items() if applies)
        return text and f"  # {text}"


@dataclass
class Heard:
    events: list[Any] = field(default_factory=list)
    unreadable: list[int] = field(default_factory=list)
    error: Raised | None = None
    held: bool = False
    swallowed_cancel: bool = False


def subscribe(ledger: Ledger, step: Step) -> None:
    """Subscribe to "a", make the inner appends, and cancel the subscriber once it has caught up."""
    script = Script(**step.args)
    plan = ledger.calls_for(step.inner * max(script.times, 1))
    reader = SECOND if ledger.setup.shares else MAIN  # which does not wait for the writer's lock
    ledger.open()
    ledger.open(reader)
    # Appends that go wrong under a cancel or a second handle need no subscriber to do so.
    ledger.suspect(
        "cancel-is-atomic" if script.cancel_at else "handles-agree" if script.elsewhere else _RULE
    )
    line = f"journal.subscribe('a', after_seq={script.after}){script.remark()}"
    ledger.say(line, lane="subscriber")
    ledger.in_progress = "subscribing"
    heard = ledger.stage.run(_listen, ledger.spec, [each.call for each in plan], reader, script)
    _judge_appends(ledger, plan, script)
    ledger.faults_landed += heard[0].held
    ledger.look()
    ledger.suspect(_RULE)
    page = Call("read_events", "a", {"after_seq": script.after, "limit": _MOST_EVENTS})
    for each in heard:
        _judge(ledger, each, page)


def _judge_appends(ledger: Ledger, plan: list[Planned], script: Script) -> None:
    if plan and script.cancel_at:
        ledger.note(plan[0])
        steps.judge_cancel(ledger, plan[0], script.cancel, plan[1:])
        return
    for turn, (planned, answer) in enumerate(zip(plan, ledger.stage.news, strict=True)):
        ledger.judge(planned, answer, script.writer(turn), say=turn < 3)
    if len(plan) > 3:
        ledger.say(f"...  # and so on: {len(plan)} calls in all", lane="journal")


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
        got = f"seq {heard.unreadable[0]}, which read_events did not yet return"
        ledger.fail(Violation((_RULE,), message, message, got, "the event once it is stored"))
    ledger.exercised(_RULE)
    if heard.swallowed_cancel:
        ledger.say("scope.cancel()  # as the subscriber waits", lane="subscriber", mark="cancel")
        message, got = "the cancel was swallowed", "the end of the stream"
        ledger.object_to(Violation(("cancel-passes-through",), message, message, got, "a cancel"))


class _Listener:
    def __init__(self, site: Site, reader: str, script: Script) -> None:
        self.heard = Heard()
        self.gate = anyio.Event()
        self._scope = anyio.CancelScope()
        self._site, self._reader, self._script = site, reader, script
        self._awaits = 0
        self._job = site.spawn(lambda: site.attempt(self._listen()))

    def has_heard(self, seq: int) -> bool:
        return any(event.seq == seq for event in self.heard.events[-3:])

    async def leave(self) -> Heard:
        self.gate.set()
        self._scope.cancel()
        self.heard.error = await self._job.result()
        return self.heard

    async def _listen(self) -> None:
        stream = self._site.handles[MAIN].subject.subscribe("a", after_seq=self._script.after)
        with self._scope:
            try:
                while len(self.heard.events) < _MOST_EVENTS:
                    await self._take(await stepped(anext(stream), self._count, self._hold))
            except StopAsyncIteration:
                self.heard.swallowed_cancel = self._scope.cancel_called
        await stream.aclose()

    async def _take(self, event: Any) -> None:
        self.heard.events.append(plain(event))
        reader = self._site.handles[self._reader].subject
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


async def _listen(
    site: Site, spec: Spec[Any], calls: Sequence[Call], reader: str, script: Script
) -> list[Heard]:
    count = max(script.subscribers, 1) + script.leavers
    listeners = [_Listener(site, reader, script) for _ in range(count)]
    await site.clock.settle()
    held = listeners[0].heard.held
    for _ in range(script.leavers):
        await listeners.pop().leave()
    await _append(site, spec, calls, script, listeners)
    _release(listeners)
    newest = await site.handles[MAIN].subject.read_events("a", before_seq=10**6, limit=1)
    await _catch_up(site, listeners, newest[-1].seq if newest else 0, script.after)
    await site.clock.settle()  # time for a repeat to arrive
    heard = [await listener.leave() for listener in listeners]
    heard[0].held = held  # an await that it reached only after the appends does not count
    return heard


async def _append(
    site: Site, spec: Spec[Any], calls: Sequence[Call], script: Script, listeners: list[_Listener]
) -> None:
    if calls and script.cancel_at:
        await client.cancel_then_call(site, spec, MAIN, calls[0], script.cancel, calls[1:])
        return
    for turn, call in enumerate(calls):
        appending = site.spawn(partial(client.call_each, site, spec, script.writer(turn), [call]))
        with anyio.move_on_after(0.5):
            await appending.finished.wait()
        if not appending.finished.is_set():  # it may wait for a subscriber's lock, or its queue
            _release(listeners)
        await appending.result()


def _release(listeners: list[_Listener]) -> None:
    for listener in listeners:
        listener.gate.set()


async def _catch_up(site: Site, listeners: list[_Listener], last: int, after: int) -> None:
    """Wait until each has heard the last event, or none has heard anything for a long time."""
    progress = None
    while progress != (progress := [len(each.heard.events) for each in listeners]):
        with anyio.move_on_after(_LONGEST_POLL):
            while last > after and not all(each.has_heard(last) for each in listeners):
                await site.clock.linger(0.05)
            return


def sweep(explorer: Explorer) -> None:
    write, most = step("append"), min(explorer.budget.points, 12)
    for before, after in (([write], 0), ([], 0), ([write, write], 1)):
        for at in range(most + 1):
            scenario = [*before, step("subscribe", write, after=after, at=at)]
            if not explorer.play(*scenario).faults_landed and at:
                break
    failing = write.but(value=pools.UNSTORABLE)
    explorer.play(step("subscribe", write, write.but(key="b"), failing, write, subscribers=2))
    explorer.play(step("subscribe", write, leavers=1))
    explorer.play(write, step("subscribe", write, write, write, after=2))
    explorer.play(write, step("subscribe", write, times=3, at=1))
    if explorer.setup.durable and not explorer.violated("survives-reopen"):
        explorer.play(write, step("reopen"), step("subscribe", write))
    if explorer.setup.shares:
        explorer.play(step("subscribe", write, write, elsewhere=True))
    for at in range(1, 13):
        if not explorer.play(step("subscribe", write, write, cancel_at=at)).faults_landed:
            break
    for times in (130, 1030) if explorer.budget.examples else (130,):  # past pages and queues
        explorer.play(
            step("subscribe", write, times=times, slow=True), step("subscribe", write, after=2)
        )


def cancel_sweep(explorer: Explorer) -> None:
    explorer.play(step("subscribe", step("append")))
