"""Short scenarios that try each argument, value and id in turn."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from conformance.engine.exploring import Explorer
from conformance.engine.scenario import Scenario, Step, step
from conformance.storage import pools
from conformance.storage.plans import plan_step, state_after
from conformance.storage.spec import Op, Serials, Spec

LOOK = step("look")


def variations(op: Op) -> Iterator[Step]:
    """The plain step, then one for each other value of each argument."""
    yield step(op.name)
    for name, pool in op.pools.items():
        yield from (step(op.name).but(**{name: value}) for value in pool[1:])


def writes(spec: Spec[Any]) -> list[Op]:
    return [op for op in spec.ops if op.writes]


def reads(spec: Spec[Any]) -> list[Op]:
    return [op for op in spec.ops if not op.writes]


def telling(spec: Spec[Any], op: Op) -> Step:
    """The plainest form of a call that, if it is a write, changes something after the warm-up.
    A fault in any other could lose it, or half of it, and nothing would show."""
    state, serials = spec.empty(), Serials()
    for each in spec.warm_up:
        state = state_after(spec, state, plan_step(spec, state, each, serials))

    def changes_something(candidate: Step) -> bool:
        plan = plan_step(spec, state, candidate, Serials(serials), racing=True)
        before = state_after(spec, state, plan[:-1])
        return bool(state_after(spec, before, plan[-1:]) != before)

    candidates = [*variations(op), step(op.name, key="b")] if op.writes else []
    return next(filter(changes_something, candidates), step(op.name))


def restart(explorer: Explorer) -> list[Step]:
    works = explorer.setup.durable and not explorer.violated("survives-reopen")
    return [LOOK, step("reopen")] if works else []


def other_handle(explorer: Explorer, *steps: Step) -> list[Step]:
    works = explorer.setup.shares and not explorer.violated("handles-agree")
    return [step("second", *steps)] if works else []


def lead_in(steps: Scenario, ops: Iterable[Op]) -> tuple[Scenario, Scenario]:
    """Steps for the start of a row, and for each scenario in it: once will do, unless `ops` may
    undo them."""
    return ((), steps) if any(op.overwrites for op in ops) else (steps, ())


def any_step(explorer: Explorer, op: Op) -> Step:
    return Step(op.name, {name: explorer.random.choice(pool) for name, pool in op.pools.items()})


def any_writes(explorer: Explorer, count: int) -> list[Step]:
    """Writes with mixed arguments that only add, for reads to select among."""
    adding = [op for op in writes(explorer.setup.spec) if not op.overwrites]
    return [any_step(explorer, explorer.random.choice(adding)) for _ in range(count)]


def basics(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    plain_reads = [step(op.name) for op in reads(spec)]
    explorer.play(*spec.warm_up)
    for op in spec.ops:
        explorer.play(step(op.name))
    for op in writes(spec):
        others = [each.but(key="b") for each in spec.warm_up]
        explorer.play(*spec.warm_up, *others, step(op.name), LOOK, *spec.warm_up, *plain_reads)
        explorer.play(*spec.warm_up, step(op.name), step("retry"), LOOK, step("retry", which=1))
    for times in (12, 105):
        explorer.play(step("repeat", spec.warm_up[0], times=times), *plain_reads)


def out_of_turn(explorer: Explorer) -> None:
    """Writes that a caller sends side by side may arrive in either order. Chance seldom swaps
    them, and then on one back end only."""
    spec: Spec[Any] = explorer.setup.spec
    for rival in spec.contenders:
        for before in (spec.warm_up, ()):
            explorer.play(*before, step("backwards", spec.warm_up[0], rival))


def arguments(explorer: Explorer, op: Op) -> None:
    spec: Spec[Any] = explorer.setup.spec
    plain_reads = [step(read.name) for read in reads(spec)]
    ending = [*plain_reads, LOOK, *spec.warm_up, *plain_reads]
    explorer.play_in_rows([[*spec.warm_up, each, *ending] for each in variations(op)])


def hard_cases(explorer: Explorer, rule: str) -> None:
    for scenario in explorer.setup.spec.hard_cases[rule]:
        explorer.play(*scenario)


def restarts(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    reopen, write = step("reopen"), spec.warm_up[0]
    explorer.play(*spec.warm_up, reopen)
    explorer.play(reopen, *spec.warm_up, reopen, LOOK, write, reopen)
    # No read before the write: a read could mend what the subject remembers.
    for varied in explorer.sample(each for op in writes(spec) for each in variations(op)):
        explorer.play(*spec.warm_up, reopen, varied, reopen, write)
    explorer.play(write, write.but(key="b"), write, reopen, write.but(key="b"), write)
    for times in (12, 105):
        explorer.play(step("repeat", write, times=times), reopen, write)


def paging(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    single = [each for op in reads(spec) for each in variations(op)]
    weights = [math.prod(map(len, op.pools.values())) for op in reads(spec)]
    budget = explorer.budget.sweep

    def mixed(count: int) -> list[Step]:
        ops = explorer.random.choices(reads(spec), weights, k=min(count, sum(weights)))
        return [any_step(explorer, op) for op in ops]

    for size in (0, 1, 3, 7, 13) if explorer.budget.examples else (0, 3, 13):
        data = any_writes(explorer, size)
        elsewhere = [each.but(key="b") for each in data[:2]]
        explorer.play(*elsewhere, *data, *single, *mixed(size * max(budget // 15, 6)))
    burst = step("repeat", spec.warm_up[0], times=103)
    data = [*any_writes(explorer, 4), burst, *any_writes(explorer, 4), *restart(explorer)]
    explorer.play(*data, *explorer.sample(single, budget // 4), *mixed(budget // 8))


def values(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    write, shapes = spec.warm_up[0], 5 if explorer.budget.examples else 1
    for value in (*pools.ORDINARY, *pools.AWKWARD):
        is_text = isinstance(pools.value_for(value), str)
        ops = [op for op in writes(spec) if op.takes_value and (is_text or not op.text_only)]
        stored = [step(op.name, value=value) for op in ops]
        varied = [each for op in ops for each in explorer.sample(variations(op), shapes)]
        mixed = [each.but(value=value) for each in varied]
        explorer.play(write, *stored, *restart(explorer), write, LOOK, *mixed)
    if explorer.budget.examples:
        explorer.play(write, write.but(value=pools.HUGE), *restart(explorer), write)


def failures(explorer: Explorer) -> None:
    explorer.outcome.tally.excuses["failed-write-is-atomic"] = "no write could be made to fail"
    spec: Spec[Any] = explorer.setup.spec
    write = spec.warm_up[0]
    doomed = [step(op.name, value=pools.UNSTORABLE) for op in writes(spec) if op.takes_value]
    doomed += [each for op in writes(spec) for each in variations(op) if each.args]
    for failing in explorer.sample(doomed):
        tally = explorer.play(*spec.warm_up, failing, write, *restart(explorer), write).tally
        failed = tally.exercised["failed-write-is-atomic"]
        if failed or explorer.budget.examples:
            explorer.play(failing, write, *restart(explorer))
        if failed and (elsewhere := other_handle(explorer, write.but(key="b"))):
            explorer.play(*spec.warm_up, failing, *elsewhere)


def ids(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    for family in filter(None, (*pools.ID_FAMILIES, spec.native_ids)):
        filled = [each.but(key=key) for key in family for each in spec.warm_up]
        read = [step(op.name, key=key) for key in family for op in reads(spec)]
        undone = [step(op.name, key=family[0]) for op in writes(spec) if op.overwrites]
        again = [spec.warm_up[0].but(key=key) for key in family]
        explorer.play(*filled, *read, *restart(explorer), *again, LOOK, *undone)


def aliasing(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    share, scenarios = explorer.budget.sweep // (2 * len(spec.ops)), []
    chosen = (explorer.sample(variations(op), max(share, 4)) for op in spec.ops)
    for varied in chain(*chosen):
        read_again = [] if spec.op(varied.op).writes else [varied]
        scenarios.append([*spec.warm_up, step("scribble", varied), *read_again, LOOK])
    explorer.play_in_rows(scenarios)
