"""Sequences of plain calls, for a protocol whose hard cases nobody has written down."""

from collections.abc import Sequence
from itertools import combinations, permutations, product
from typing import Any

lazy from hypothesis import strategies as st

from conformance.core.scenario import Scenario, Step, step
from conformance.search.searching import Searcher
from conformance.stores.plans import reads, variations, writes
from conformance.stores.spec import Op, Spec, Tour
from conformance.stores.sweeps import LOOK, REOPEN, other_handle
lazy from conformance.search.machine import call_of, draw_for

_LENGTH = 16
_CALLS_FOR_A_TOUR = 15  # of the model alone, in the search for them
_FEWEST_TOURS = 100  # that a search has the calls for
_HAYSTACK = 25  # records on each side of those that a filter should find


def cycles(searcher: Searcher) -> None:
    """A few plain writes in turn, three times over, as in the life of one job or one document."""
    spec: Spec[Any] = searcher.setup.spec
    plain = [step(op.name) for op in writes(spec)]
    for length in (2, 3, 4):
        most = searcher.budget.sweep // (3 if length == 2 else 8)
        for cycle in searcher.sample(permutations(plain, length), most):
            searcher.play(spec.warm_up[0], *cycle * 3)
    for scenario in searcher.sample(spec.late_retries, searcher.budget.sweep // 2):
        searcher.play(*scenario)


def tours(searcher: Searcher) -> None:
    """The spec's tours. Then some again, with the last step but one made through a second handle,
    which whatever the first handle remembers of a call like the last must not hide."""
    spec: Spec[Any] = searcher.setup.spec
    chosen = [tour.steps for tour in _tours(searcher, searcher.budget.sweep)]
    newcomers = spec.newcomers
    for tour in chosen:
        searcher.play(*tour, LOOK, *newcomers)  # a setting may show only in what comes later
    for place, (*before, change, last) in enumerate(tour for tour in chosen if tour[1:]):
        if last.op != change.op and (elsewhere := other_handle(searcher, change)):
            if any(each.op == last.op for each in before):
                searcher.play(*before, *elsewhere, last)
            elif place < 2 * searcher.budget.points:
                searcher.play(*before, *spec.under_new_names(last), *elsewhere, last)


def one_for_each_change(searcher: Searcher) -> list[Scenario]:
    """Tours whose last write changes the data in a way of its own, for a fault to strike."""
    ways = [tour.steps for tour in _tours(searcher, _FEWEST_TOURS) if tour.is_new_change]
    return searcher.sample(ways, searcher.budget.points)


def _tours(searcher: Searcher, most: int) -> Sequence[Tour]:
    spec: Spec[Any] = searcher.setup.spec
    return spec.tours(max(most, _FEWEST_TOURS) * _CALLS_FOR_A_TOUR, searcher.sample)[:most]


def play(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    every_read = [each for op in reads(spec) for each in variations(op)]
    sequences = st.composite(_sequence)(spec, may_reopen=searcher.setup.durable)
    for sequence in draw_for(searcher, sequences, max(searcher.budget.sweep // 3, 20)):
        searcher.play(*sequence, *searcher.sample(every_read, 10))
    for times in (3, 12):
        searcher.play(step("repeat", *spec.warm_up, times=times), *every_read)


def _sequence(draw: st.DrawFn, spec: Spec[Any], *, may_reopen: bool) -> list[Step]:
    """Each leaves out some operations and arguments, so that the rest meet often."""
    ops = [op for op in spec.ops if not draw(_one_in(3))] or list(spec.ops)
    weighted = st.sampled_from([*ops, *(op for op in ops if op.writes)])
    names = dict.fromkeys(name for op in spec.ops for name in op.pools)
    # Three places in the pool, and the same three for each operation with such an argument.
    few = {name: draw(st.tuples(*[st.sampled_from(range(60))] * 3)) for name in names}
    is_varied = _one_in(draw(st.sampled_from([3, 2, 6])))

    def call(op: Op) -> Step:
        places = {name: draw(st.sampled_from(few[name])) for name in op.pools if draw(is_varied)}
        return Step(op.name, {n: op.pools[n][at % len(op.pools[n])] for n, at in places.items()})

    sequence = [call(draw(weighted)) for _ in range(_LENGTH)]
    for extra in (LOOK, *[REOPEN] * (may_reopen and draw(_one_in(3)))):
        sequence.insert(draw(st.sampled_from(range(_LENGTH))), extra)
    return [call(spec.op(spec.warm_up[0].op)), *sequence]


def _one_in(count: int) -> st.SearchStrategy[bool]:
    return st.sampled_from([False] * (count - 1) + [True])


def selections(searcher: Searcher) -> None:
    """A dozen records that differ a little, read with one option and with two, such as a filter
    and a limit."""
    spec: Spec[Any] = searcher.setup.spec
    single = [each for op in reads(spec) for each in variations(op)]
    double = [
        Step(op.name, {one: first, other: second})
        for op in reads(spec)
        for one, other in combinations(op.pools, 2)
        for first, second in searcher.sample(product(op.pools[one][1:], op.pools[other][1:]), 5)
    ]
    plain = spec.op(spec.warm_up[0].op)
    varied = call_of(plain.name, **{name: pool[:4] for name, pool in plain.pools.items()})
    for write in spec.newcomers or spec.warm_up[:1]:
        data = [write.but(**each.args) for each in draw_for(searcher, varied, 12)]
        searcher.play(*data, *single, *searcher.sample(double, searcher.budget.sweep * 3))
    _needles(searcher)


def _needles(searcher: Searcher) -> None:
    """A few records with an optional argument, far from either end of many without. A store that
    filters only the first rows that it fetches does not find them."""
    spec: Spec[Any] = searcher.setup.spec
    double = [
        Step(op.name, {one: first, other: second})
        for op in reads(spec)
        for one, other in combinations(op.pools, 2)
        for first, second in product(op.pools[one][1:2], op.pools[other][1:2])
    ]
    single = [Step(op.name, {n: p[1]}) for op in reads(spec) for n, p in op.pools.items() if p[1:]]
    for write in spec.newcomers:
        pools = spec.op(write.op).pools
        needles = [write.but(**{name: pool[1]}) for name, pool in pools.items() if pool[1:]]
        hay = step("repeat", write, times=_HAYSTACK)
        searcher.play(hay, *needles, hay, *single, *double)


def crowds(searcher: Searcher) -> None:
    """More names than fit on a page. The client of an object store gets 1,000 at a time."""
    spec: Spec[Any] = searcher.setup.spec
    plain_reads = [step(op.name) for op in reads(spec)]
    for write in spec.newcomers:
        searcher.play(step("repeat", write, times=105), *plain_reads)
    if searcher.budget.thorough and searcher.setup.kind != "like":  # a user's model may be slow
        searcher.play(step("repeat", spec.newcomers[0], times=1030), *plain_reads)
