"""Short scenarios that try each argument, value and id in turn, and the parts that sweeps share."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, product
from typing import Any

from conformance.core.scenario import Scenario, Step, step
from conformance.running import leaks
from conformance.search.searching import Search, Searcher
from conformance.stores import pools
from conformance.stores.plans import reads, telling, variations, writes
from conformance.stores.spec import Op, Spec
lazy from conformance.stores.client import StoreClient

LOOK, REOPEN = step("look"), step("reopen")

_SEPARATORS = (":", "/", "_", "|", "-", "$", ".", "")
_NEIGHBOURS = 4


def sweep(name: str, rules: str, explore: Callable[[Searcher], None], wave: int = 1) -> Search:
    """A search of a store. The first of its `rules` holds only if every scenario is judged."""
    return Search(name, tuple(rules.split()), StoreClient, explore, wave)


def restart(searcher: Searcher) -> list[Step]:
    works = searcher.setup.durable and not searcher.violated("survives-reopen")
    return [LOOK, REOPEN] if works else []


def other_handle(searcher: Searcher, *steps: Step) -> list[Step]:
    works = searcher.setup.shares and not searcher.violated("handles-agree")
    return [step("second", *steps)] if works else []


def lead_in(steps: Scenario, ops: Iterable[Op]) -> tuple[Scenario, Scenario]:
    """Steps for the start of a row, and for each scenario in it: once will do, unless `ops` may
    undo them."""
    return ((), steps) if any(op.overwrites for op in ops) else (steps, ())


def any_step(searcher: Searcher, op: Op) -> Step:
    return Step(op.name, {name: searcher.random.choice(pool) for name, pool in op.pools.items()})


def any_writes(searcher: Searcher, count: int) -> list[Step]:
    """Writes with mixed arguments that only add, for reads to select among."""
    adding = [op for op in writes(searcher.setup.spec) if not op.overwrites]
    adding = adding or writes(searcher.setup.spec)  # in some protocols every write replaces
    return [any_step(searcher, searcher.random.choice(adding)) for _ in range(count)]


def basics(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    plain_reads = [step(op.name) for op in reads(spec)]
    searcher.play(*spec.warm_up)
    for op in spec.ops:
        searcher.play(step(op.name))
    for op in writes(spec):
        others = [each.but(key="b") for each in spec.warm_up]
        searcher.play(*spec.warm_up, *others, step(op.name), LOOK, *spec.warm_up, *plain_reads)
        searcher.play(*spec.warm_up, step(op.name), step("retry"), LOOK, step("retry", which=1))
    for times in (12, 105):
        searcher.play(step("repeat", spec.warm_up[0], times=times), *plain_reads)


def out_of_turn(searcher: Searcher) -> None:
    """Writes that a caller sends side by side may arrive in either order. Chance seldom swaps
    them, and then on one back end only."""
    spec: Spec[Any] = searcher.setup.spec
    for rival in spec.contenders:
        for before in (spec.warm_up, ()):
            searcher.play(*before, step("backwards", spec.warm_up[0], rival))


def arguments(searcher: Searcher, op: Op) -> None:
    spec: Spec[Any] = searcher.setup.spec
    plain_reads = [step(read.name) for read in reads(spec)]
    ending = [*plain_reads, LOOK, *spec.warm_up, *plain_reads]
    alone = [[*spec.warm_up, each, *ending] for each in variations(op)]
    searcher.play_in_rows([*alone, *_among_neighbours(spec, op)])


def _among_neighbours(spec: Spec[Any], op: Op) -> Iterator[Scenario]:
    """A removal that reaches too far shows only if something is stored next to its target."""
    write = spec.warm_up[0]
    if not op.overwrites or op.name == write.op:
        return
    for name, pool in spec.op(write.op).pools.items():
        places = [{name: each} for each in pool[:_NEIGHBOURS] if each in op.pools.get(name, ())]
        filled = [write.but(**place) for place in places]
        yield from ([*filled, step(op.name).but(**place), LOOK] for place in places)


def hard_cases(searcher: Searcher, rule: str) -> None:
    for scenario in searcher.setup.spec.hard_cases[rule]:
        searcher.play(*scenario)


def paging(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    single = [each for op in reads(spec) for each in variations(op)]
    weights = [math.prod(map(len, op.pools.values())) for op in reads(spec)]
    budget = searcher.budget.sweep

    def mixed(count: int) -> list[Step]:
        ops = searcher.random.choices(reads(spec), weights, k=min(count, sum(weights)))
        return [any_step(searcher, op) for op in ops]

    for size in (0, 1, 3, 7, 13) if searcher.budget.thorough else (0, 3, 13):
        data = any_writes(searcher, size)
        elsewhere = [each.but(key="b") for each in data[:2]]
        searcher.play(*elsewhere, *data, *single, *mixed(size * max(budget // 15, 6)))
    asked = mixed(budget // 8)  # twice, since an answer may have been cached
    searcher.play(*any_writes(searcher, 3), *asked, *any_writes(searcher, 3), *asked)
    burst = step("repeat", spec.warm_up[0], times=103)
    data = [*any_writes(searcher, 4), burst, *any_writes(searcher, 4), *restart(searcher)]
    searcher.play(*data, *searcher.sample(single, budget // 4), *mixed(budget // 8))


def values(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write, shapes = spec.warm_up[0], 5 if searcher.budget.thorough else 1
    for value in (*pools.ORDINARY, *pools.AWKWARD):
        is_text = isinstance(pools.value_for(value), str)
        ops = [op for op in writes(spec) if op.takes_value and (is_text or not op.text_only)]
        stored = [step(op.name, value=value) for op in ops]
        varied = [each for op in ops for each in searcher.sample(variations(op), shapes)]
        mixed = [each.but(value=value) for each in varied]
        searcher.play(write, *stored, *restart(searcher), write, LOOK, *mixed)
    searcher.play(write, write.but(value=pools.HUGE), *restart(searcher), write)


def failures(searcher: Searcher) -> None:
    searcher.outcome.tally.excuses["failed-write-is-atomic"] = "no write could be made to fail"
    spec: Spec[Any] = searcher.setup.spec
    write = spec.warm_up[0]
    doomed = [step(op.name, value=pools.UNSTORABLE) for op in writes(spec) if op.takes_value]
    doomed += [each for op in writes(spec) for each in variations(op) if each.args]
    for failing in searcher.sample(doomed):
        tally = searcher.play(*spec.warm_up, failing, write, *restart(searcher), write).tally
        failed = tally.exercised["failed-write-is-atomic"]
        if failed or searcher.budget.thorough:
            searcher.play(failing, write, *restart(searcher))
        if failed and (elsewhere := other_handle(searcher, write.but(key="b"))):
            searcher.play(*spec.warm_up, failing, *elsewhere)


def ids(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    for family in filter(None, (*pools.ID_FAMILIES, spec.native_ids)):
        filled = [each.but(key=key) for key in family for each in spec.warm_up]
        read = [step(op.name, key=key) for key in family for op in reads(spec)]
        undone = [step(op.name, key=family[0]) for op in writes(spec) if op.overwrites]
        again = [spec.warm_up[0].but(key=key) for key in family]
        searcher.play(*filled, *read, *restart(searcher), *again, LOOK, *undone)


def joined_addresses(searcher: Searcher) -> None:
    """Two addresses that are one if their parts are joined into a single key."""
    spec: Spec[Any] = searcher.setup.spec
    write = spec.warm_up[0]
    for (outer, inner), mark in product(pairwise(spec.address), _SEPARATORS):
        one = write.but(**{outer: f"p{mark}q", inner: f"r{mark}s"})
        other = write.but(**{outer: "p", inner: f"q{mark}r{mark}s"})
        searcher.play(one, other, LOOK, one)
    for name, mark in product(spec.paths, _SEPARATORS):
        paths = ["p", "q"], ["p", f"q{mark}r"], ["p", "q", "r"], ["p", "qr"]
        filled = [write.but(**{name: [path]}) for path in paths]
        for inner in spec.address[-1:]:
            filled = [each.but(**{inner: "s"}) for each in filled]
            filled.append(filled[0].but(**{inner: f"r{mark}s"}))
        searcher.play(*filled, LOOK, filled[0])


def costs(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    searcher.play(step("measure_cost", spec.warm_up[0], *filter(None, [spec.newest_page])))


def resources(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write = spec.warm_up[0]
    calls = [*spec.warm_up, *(step(op.name) for op in spec.ops), *spec.contenders]
    moments = leaks.moments(searcher.backend)
    searcher.play(step("leaks", *calls))
    searcher.play(step("leaks", *calls, step("renew")))
    if spec.subscribes:
        searcher.play(step("leaks", step("subscribe", write), step("renew")))
    searcher.play(step("leaks", *(Step("cancel_opening", moment) for moment in moments)))
    for target in (write, *(step(op.name) for op in spec.ops if not op.writes)):
        cancels = [Step("cancel", moment, (target,)) for moment in moments]
        if "cancel-is-atomic" not in spec.not_applicable and searcher.budget.thorough:
            searcher.play(step("leaks", write, *cancels, step("renew")))


def blocking_calls(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    keeping = sorted(spec.ops, key=lambda op: op.overwrites)
    searcher.play(step("unblocked", *spec.warm_up, *(step(op.name) for op in keeping)))
    if spec.subscribes:
        searcher.play(step("unblocked", *spec.warm_up, step("subscribe", *spec.warm_up)))


def long_log(searcher: Searcher) -> None:
    """Past the sizes at which segments roll over and queries are capped."""
    spec = searcher.setup.spec
    every_read = [each for op in reads(spec) for each in variations(op)]
    log = [*spec.far_back, step("repeat", spec.warm_up[0], times=1030)]
    if spec.far_back and (page := spec.newest_page):
        every_read += [page.but(**each.args) for each in variations(spec.op(page.op))]
    searcher.play(*log, *restart(searcher)[1:], *every_read)


def crash_targets(spec: Spec[Any], value: str | None = None) -> Iterator[tuple[Scenario, Step]]:
    """Each write for a crash to strike, after the steps that come before it."""
    for op in writes(spec):
        yield (
            spec.warm_up,
            telling(spec, op).but(**{"value": value} if value and op.takes_value else {}),
        )
    yield (), spec.warm_up[0]


def aftermaths(spec: Spec[Any], target: Step) -> list[list[Step]]:
    """Steps that show what a crash left. A read may repair what a write would trip over,
    so in one of the two the write comes first."""
    write = spec.warm_up[0]
    again = [step("retry")] if spec.op(target.op).overwrites else []
    if spec.is_learnt:  # the caller tries again, and may meet what the first try left
        first = target if "value" in target.args else write
        return [[first, LOOK, write, REOPEN], [LOOK, target, LOOK, write, REOPEN]]
    return [[write, LOOK, write, REOPEN], [LOOK, *again, write, REOPEN]]
