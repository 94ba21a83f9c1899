"""Appends while a subscriber is held at an await, is slow, or has a long backlog."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from conformance.core.history import Entry, RoundsAhead, RoundsEnded
from conformance.core.scenario import Step, step
from conformance.core.values import contrast
from conformance.core.violations import Breaches, breach
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores import pools
from conformance.stores.checker import StoreChecker
from conformance.stores.fault import Fault
from conformance.stores.faults.cancel import CancelCall
from conformance.stores.history import MAIN, SECOND, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import Planned
from conformance.stores.spec import Call
from conformance.stores.subscribers import Heard, Script, listen
from conformance.stores.sweeps import sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

_RULE = "subscribe-is-gapless"


@dataclass(frozen=True)
class Listened(Entry):
    """What one subscriber heard. It follows a look, so the state is certain."""

    heard: Heard
    after: int

    def check(self, checker: StoreChecker) -> Breaches:
        heard = self.heard
        page = Call("read_events", "a", {"after_seq": self.after, "limit": heard.most_due})
        wanted = checker.possible.wanted(page)[0]
        checker.suspect(_RULE, is_a_chance=False)
        if heard.error:
            yield checker.error_in("subscribe", heard.error)
        if not checker.fits(page, heard.events):
            got, due = contrast(*checker.spec.comparable(page, heard.events, wanted))
            message = "a subscriber did not get each event once, in order"
            yield breach(_RULE, message, got, due, is_final=True)
        if heard.unreadable:
            message = "a subscriber got an event before it could be read"
            got = f"seq {heard.unreadable[0]}, which read_events did not yet return"
            yield breach(_RULE, message, got, "the event once it is stored", is_final=True)
        checker.exercised(_RULE)
        if heard.swallowed_cancel:
            message = "the cancel was swallowed"
            yield breach("cancel-passes-through", message, "the end of the stream", "a cancel")

    def tell(self, narrator: StoreNarrator) -> None:
        if self.heard.swallowed_cancel:
            narrator.say(
                "scope.cancel()", "as the subscriber waits", lane="subscriber", mark="cancel"
            )


class Subscribe(Fault):
    name = "subscribe"
    rule = _RULE

    def run(self, step: Step, client: StoreClient) -> None:
        """Subscribe to "a", make the inner appends, and cancel the subscriber once caught up."""
        script = Script(**step.args)
        plan = client.calls_for(step.inner * max(script.times, 1))
        reader = SECOND if client.setup.shares else MAIN  # which waits for no lock of the writer's
        client.open()
        client.open(reader)
        # Appends that go wrong under a cancel or a second handle need no subscriber to do so.
        rule = (
            "cancel-is-atomic"
            if script.cancel_at
            else "handles-agree"
            if script.elsewhere
            else None
        )
        client.record(Struck(self, step, script, rule))
        client.in_progress = "subscribing"
        heard = client.sandbox.run(
            listen, client.spec, [each.call for each in plan], reader, script
        )
        _record_appends(client, plan, script)
        client.faults_landed += heard[0].held
        client.look(is_told=False)
        for each in heard:
            client.record(Listened(each, script.after))

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        line = f"journal.subscribe('a', after_seq={struck.detail.after})"
        return f"{line}  # {remark}" if (remark := struck.detail.remark()) else line

    def unavailable(self, setup: Setup) -> str | None:
        return None if setup.spec.subscribes else "it has no subscribe()"

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        script = {"after": range(3), "at": range(5), "times": (1, 3), "subscribers": (1, 2)}
        return step_of(self.name, calls.write, **script)

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("subscribing", self.rule, _sweep)
        yield sweep("cancel subscribe", "cancel-passes-through", _cancel_a_subscriber)


def _record_appends(client: StoreClient, plan: Sequence[Planned], script: Script) -> None:
    if plan and script.cancel_at:
        CancelCall().record(client, plan[0], Step("cancel", asdict(script.cancel)), plan[1:])
        return
    client.record(RoundsAhead())
    for turn, (planned, outcome) in enumerate(zip(plan, client.sandbox.news, strict=True)):
        client.record_calls(
            [replace(planned, begins_round=script.times > 1)], [outcome], script.writer(turn)
        )
    client.record(RoundsEnded())


def _sweep(searcher: Searcher) -> None:
    write, most = step("append"), min(searcher.budget.points, 12)
    for before, after in (([write], 0), ([], 0), ([write, write], 1)):
        for at in range(most + 1):
            scenario = [*before, step("subscribe", write, after=after, at=at)]
            if not searcher.play(*scenario).faults_landed and at:
                break
    failing = write.but(value=pools.UNSTORABLE)
    searcher.play(step("subscribe", write, write.but(key="b"), failing, write, subscribers=2))
    searcher.play(step("subscribe", write, leavers=1))
    searcher.play(write, step("subscribe", write, write, write, after=2))
    searcher.play(write, step("subscribe", write, times=3, at=1))
    if searcher.setup.durable and not searcher.violated("survives-reopen"):
        searcher.play(write, step("reopen"), step("subscribe", write))
    if searcher.setup.shares:
        searcher.play(step("subscribe", write, write, elsewhere=True))
    for appends in ([write, write], [write]):  # a later one may bring the news of the first
        for at in range(1, 13):
            if not searcher.play(step("subscribe", *appends, cancel_at=at)).faults_landed:
                break
    for times in (130, 1030) if searcher.budget.thorough else (130,):  # past pages and queues
        searcher.play(
            step("subscribe", write, times=times, slow=True), step("subscribe", write, after=2)
        )


def _cancel_a_subscriber(searcher: Searcher) -> None:
    searcher.play(step("subscribe", step("append")))
