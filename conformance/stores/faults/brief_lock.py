"""Another process holds the write lock for a moment, as it would while it commits."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

lazy from hypothesis import strategies as st

from conformance.core.scenario import Step, step
from conformance.core.tracebacks import Raised
from conformance.core.violations import Breaches, breach
from conformance.injection import locks
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores import commands
from conformance.stores.checker import StoreChecker
from conformance.stores.fault import Fault
from conformance.stores.history import MAIN, Called, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import telling, writes
from conformance.stores.spec import Spec
from conformance.stores.states import UNKNOWN
from conformance.stores.sweeps import LOOK, sweep
lazy from conformance.search.machine import Steps
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

_MOMENT = 0.1  # seconds
_STILL_A_MOMENT = 0.5  # a busy machine may keep the kit from letting go in time
_ADVICE = "the caller is told that the write failed, though a short wait would have saved it"


@dataclass(frozen=True)
class GaveUp(Called):
    """A write raised, where it could have waited for the lock."""

    def check(self, checker: StoreChecker) -> Breaches:
        yield from super().check(checker)
        message = "a write failed because another process held the lock for a moment"
        found = breach(BriefLock.rule, message, repr(self.outcome), "a wait", self.outcome)
        yield replace(found, advice=_ADVICE)


class BriefLock(Fault):
    name = "brief_lock"
    rule = "handles-agree"
    mark = "failure"
    fails_calls = True

    def run(self, step: Step, client: StoreClient) -> None:
        client.open()
        planned, sandbox = client.lead_up_to(step.inner[0]), client.sandbox
        client.in_progress = planned.call.op
        # The lock is held in real time, so the subject's waits between tries must be real too.
        virtual_time, sandbox.virtual_time = sandbox.virtual_time, False
        began = time.monotonic()
        with locks.held(client.path):
            sandbox.send(commands.call_each, client.spec, MAIN, [planned.call])
            sandbox.wait_for_news(_MOMENT)
        was_brief, sandbox.virtual_time = time.monotonic() - began < _STILL_A_MOMENT, virtual_time
        outcome: Any = UNKNOWN
        try:
            sandbox.wait()
            (outcome,) = sandbox.news
        finally:
            entry = GaveUp if was_brief and isinstance(outcome, Raised) else Called
            client.record(entry(planned, outcome, struck=Struck(self, step)))

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        return f"another process holds the write lock for {_MOMENT} s"

    def unavailable(self, setup: Setup) -> str | None:
        return setup.why_no_restart or setup.why_no_files or setup.why_no_kill

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return st.nothing()  # each costs real time, and the sweep strikes every write

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        if setup.shares:  # or no other process could have the lock
            yield sweep("a brief lock", self.rule, _in_each_write, wave=2)


def _in_each_write(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    for op in writes(spec):
        searcher.play(*spec.warm_up, step("brief_lock", telling(spec, op)), LOOK, spec.warm_up[0])
