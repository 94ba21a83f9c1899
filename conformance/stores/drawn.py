"""Two searches in which Hypothesis draws what a machine would come to too seldom."""

from itertools import batched, cycle, product
from typing import Any

from hypothesis import strategies as st

from conformance.search.machine import draw, use_the_kits_cache
from conformance.search.searching import Searcher
from conformance.stores.faults import faults
from conformance.stores.plans import telling, writes
from conformance.stores.spec import Spec
from conformance.stores.strategies import Calls, values_to_store
from conformance.stores.sweeps import LOOK, restart

_VALUES_IN_A_SCENARIO = 30


def values(searcher: Searcher) -> None:
    use_the_kits_cache(searcher)
    spec: Spec[Any] = searcher.setup.spec
    calls = cycle([telling(spec, op) for op in writes(spec) if op.takes_value])
    drawn = draw(values_to_store(), searcher.budget.sweep, searcher.random.getrandbits(32))
    steps = [call.but(value=value) for call, value in zip(calls, drawn, strict=False)]
    for some in batched(steps, _VALUES_IN_A_SCENARIO, strict=False):
        searcher.play(*some, *restart(searcher))


def pairs_of_faults(searcher: Searcher) -> None:
    """Each fault that interrupts a write, before and after every other."""
    use_the_kits_cache(searcher)
    setup, write = searcher.setup, searcher.setup.spec.warm_up[0]
    calls = Calls(st.just(write), Calls.of(setup.spec).read, st.just(write))
    usable = [each for each in faults().values() if not each.unavailable(setup)]
    for pair in product([each for each in usable if not each.ends_scenario], repeat=2):
        both = st.tuples(*(fault.strategy(setup, calls) for fault in pair))
        if any(fault.mark for fault in pair) and not both.is_empty:
            for steps in draw(both, searcher.budget.points // 15, searcher.random.getrandbits(32)):
                searcher.play(write, *steps, write, LOOK, *restart(searcher)[1:])
