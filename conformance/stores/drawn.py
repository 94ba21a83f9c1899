"""Two searches in which Hypothesis draws what a machine would come to too seldom."""

from itertools import batched, cycle, product
from typing import Any

from hypothesis import strategies as st

from conformance.search.machine import draw_for
from conformance.search.searching import Searcher
from conformance.stores.faults import faults
from conformance.stores.plans import telling, writes
from conformance.stores.spec import Spec
from conformance.stores.strategies import Calls, values_to_store
from conformance.stores.sweeps import LOOK, restart

_VALUES_IN_A_SCENARIO = 30


def values(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    calls = cycle([telling(spec, op) for op in writes(spec) if op.takes_value])
    drawn = draw_for(searcher, values_to_store(), searcher.budget.sweep)
    steps = [call.but(value=value) for call, value in zip(calls, drawn, strict=False)]
    for some in batched(steps, _VALUES_IN_A_SCENARIO, strict=False):
        searcher.play(*some, *restart(searcher))


def pairs_of_faults(searcher: Searcher) -> None:
    """Each fault that interrupts a write, before and after every other."""
    setup, write = searcher.setup, searcher.setup.spec.warm_up[0]
    calls = Calls(st.just(write), Calls.of(setup.spec).read, st.just(write))
    usable = [each for each in faults().values() if not each.unavailable(setup)]
    for pair in product([each for each in usable if not each.ends_scenario], repeat=2):
        both = st.tuples(*(fault.strategy(setup, calls) for fault in pair))
        if any(fault.mark for fault in pair) and not both.is_empty:
            for steps in draw_for(searcher, both, searcher.budget.points // 15):
                searcher.play(write, *steps, write, LOOK, *restart(searcher)[1:])
