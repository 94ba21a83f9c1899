"""A restart: the subject is closed, and its factory is called again with the same `path`."""

from collections.abc import Iterator
from typing import Any

lazy from hypothesis import strategies as st

from conformance.core.scenario import Step, step
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores.fault import Fault
from conformance.stores.history import Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import variations, writes
from conformance.stores.spec import Spec
from conformance.stores.sweeps import LOOK, REOPEN, sweep
lazy from conformance.search.machine import Steps
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls


class Reopen(Fault):
    name = "reopen"
    rule = "survives-reopen"

    def run(self, step: Step, client: StoreClient) -> None:
        client.open()
        client.record(Struck(self, step))
        client.shut()
        client.open()

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        return f"{narrator.spec.noun} = reopen()"

    def unavailable(self, setup: Setup) -> str | None:
        return setup.why_no_restart

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return st.just(REOPEN)

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("restarts", "survives-reopen contiguous-seq", _after_each_write, wave=0)


def _after_each_write(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write = spec.warm_up[0]
    searcher.play(*spec.warm_up, REOPEN)
    searcher.play(REOPEN, *spec.warm_up, REOPEN, LOOK, write, REOPEN)
    # No read before the write: a read could mend what the subject remembers.
    for varied in searcher.sample(each for op in writes(spec) for each in variations(op)):
        searcher.play(*spec.warm_up, REOPEN, varied, REOPEN, write)
    searcher.play(write, write.but(key="b"), write, REOPEN, write.but(key="b"), write)
    for times in (12, 105):
        searcher.play(step("repeat", write, times=times), REOPEN, write)
