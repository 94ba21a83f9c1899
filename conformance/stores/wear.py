"""Damage that builds up: one handle goes through a fault again and again, and must still work.

A pool that loses a slot each time shows nothing until it is empty.
"""

from collections.abc import Sequence
from typing import Any

from conformance.core.scenario import Step, step
from conformance.search.searching import Searcher
from conformance.stores import pools
from conformance.stores.plans import variations, writes
from conformance.stores.spec import Spec


def failed_writes(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    for op in writes(spec):
        doomed = [step(op.name, value=pools.UNSTORABLE)] if op.takes_value else []
        for call in [*doomed, *variations(op)]:
            if searcher.play(*spec.warm_up, call).tally.exercised["failed-write-is-atomic"]:
                repeat_on_one_handle(searcher, [call], searcher.budget.wear // 2)
                if call not in doomed:
                    break  # one refusal is like another


def repeat_on_one_handle(searcher: Searcher, faults: Sequence[Step], total: int) -> None:
    warm_up = searcher.setup.spec.warm_up
    if faults:
        times = max(total // len(faults), 2)
        searcher.play(*warm_up, step("repeat", *faults, times=times), *warm_up)
