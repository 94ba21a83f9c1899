"""What the faults that use another handle, in this process or another, have in common."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from conformance.core.history import Entry
from conformance.core.scenario import Scenario
from conformance.core.tracebacks import Raised
from conformance.core.violations import Breaches
from conformance.running.client import Abandoned, Concluded
from conformance.running.setup import Setup
from conformance.sandbox.sandbox import Stuck
from conformance.search.searching import Searcher
from conformance.stores import commands, refusals
from conformance.stores.checker import StoreChecker
from conformance.stores.history import PROCESS, SECOND, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.sweeps import REOPEN
lazy from conformance.stores.client import StoreClient


@dataclass(frozen=True)
class OpeningRefused(Entry):
    handle: str
    error: Raised

    def check(self, checker: StoreChecker) -> Breaches:
        if refusals.says_busy(self.error):
            return
        if not refusals.is_deliberate(self.error):
            yield checker.error_in("opening a second handle", self.error)
        doubt = f"opening a second handle raised {self.error!r}"
        fix = "if that is a refusal, have it say that the data is busy, locked or in use"
        checker.tally.doubts["handles-agree"] = f"{doubt}: {fix}"
        checker.has_lost_track = True

    def tell(self, narrator: StoreNarrator) -> None:
        remark = f"raises {self.error.type}"
        narrator.say(f"{self.handle} = factory(path)", remark, lane=self.handle, mark="failure")


def other_handles(setup: Setup) -> list[str]:
    """Those that a machine can use freely."""
    return [SECOND, PROCESS][: setup.shares * (2 if setup.has_second_process else 1)]


def open_another(client: StoreClient, handle: str, struck: Struck) -> None:
    """Open another handle and try one write. A clean refusal is right, and ends the scenario."""
    client.open()
    if handle in client.open_handles or (handle == SECOND and client.setup.shares):
        client.open(handle)
        return
    sandbox = client.sandbox_of(handle)
    (trial,) = client.plan([client.spec.warm_up[0].but(key="b")])
    try:
        with sandbox.in_haste():
            if not (refusal := client.try_to_open(handle)):
                sandbox.run(commands.call_each, client.spec, handle, [each.call for each in trial])
    except Stuck:
        client.sandbox.stop()
        client.tally.excuses["handles-agree"] = "a second handle waits until the first is closed"
        raise Abandoned from None
    client.may_be_exclusive = True
    client.record(replace(struck, rule="handles-agree"))
    if refusal:
        client.record(OpeningRefused(handle, refusal))
    else:
        client.record_calls(trial, sandbox.news, handle)
        if not client.checker.was_turned_away:
            return
        client.shut(handle)
    client.send(client.calls_for(client.spec.warm_up[:1]))
    client.look()
    raise Concluded


def with_a_restart_instead(steps: Scenario, setup: Setup) -> Iterator[Scenario]:
    """A store that forgets at a restart also fails with two handles, and is not faulty twice."""
    if "survives-reopen" in setup.rules:
        yield from ([REOPEN, *steps], [*steps, REOPEN], [*steps[:-1], REOPEN, *steps[-1:]])


def in_another_process(searcher: Searcher, explore: Callable[[Searcher, str], None]) -> None:
    if searcher.setup.has_second_process:
        explore(searcher, PROCESS)
    else:
        untried = f"no second process was tried: {searcher.setup.cannot_fork}"
        searcher.outcome.tally.untried["handles-agree"] = untried
