"""Sequences of plain calls, for a protocol whose hard cases nobody has written down."""

import random
from itertools import combinations, permutations
from typing import Any

from conformance.core.scenario import Step, step
from conformance.search.searching import Searcher
from conformance.stores.plans import reads, variations, writes
from conformance.stores.spec import Op, Spec
from conformance.stores.sweeps import LOOK, REOPEN

_LENGTH = 16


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


def play(searcher: Searcher) -> None:
    """Each sequence leaves out some operations and arguments, so that the rest meet often."""
    spec: Spec[Any] = searcher.setup.spec
    dice = searcher.random
    every_read = [each for op in reads(spec) for each in variations(op)]

    def call(op: Op, odds: float, seed: int) -> Step:
        varied = (name for name in op.pools if dice.random() < odds)
        return Step(op.name, {name: dice.choice(_few(op, name, seed)) for name in varied})

    for _ in range(max(searcher.budget.sweep // 3, 20)):
        ops = [op for op in spec.ops if dice.random() < 0.7] or list(spec.ops)
        odds, weights = dice.choice([0.15, 0.3, 0.6]), [1 + op.writes for op in ops]
        seed = dice.getrandbits(32)
        sequence = [call(op, odds, seed) for op in dice.choices(ops, weights, k=_LENGTH)]
        sequence.insert(dice.randrange(_LENGTH), LOOK)
        if searcher.setup.durable and dice.random() < 0.3:
            sequence.insert(dice.randrange(_LENGTH), REOPEN)
        searcher.play(
            call(spec.op(spec.warm_up[0].op), odds, seed),
            *sequence,
            *searcher.sample(every_read, 10),
        )
    for times in (3, 12):
        searcher.play(step("repeat", *spec.warm_up, times=times), *every_read)


def selections(searcher: Searcher) -> None:
    """A dozen records that differ a little, read with one option and with two, such as a filter
    and a limit."""
    spec: Spec[Any] = searcher.setup.spec
    dice, pools = searcher.random, spec.op(spec.warm_up[0].op).pools
    single = [each for op in reads(spec) for each in variations(op)]
    double = [
        Step(op.name, {name: dice.choice(op.pools[name][1:]) for name in names})
        for op in reads(spec)
        for names in combinations([name for name, pool in op.pools.items() if pool[1:]], 2)
        for _ in range(5)
    ]
    for write in spec.newcomers or spec.warm_up[:1]:
        varied = ((name for name in pools if dice.random() < 0.4) for _ in range(12))
        data = [write.but(**{n: dice.choice(pools[n][:4]) for n in names}) for names in varied]
        searcher.play(*data, *single, *searcher.sample(double, searcher.budget.sweep * 3))


def crowds(searcher: Searcher) -> None:
    """More names than fit on a page. The client of an object store gets 1,000 at a time."""
    spec: Spec[Any] = searcher.setup.spec
    plain_reads = [step(op.name) for op in reads(spec)]
    for write in spec.newcomers:
        searcher.play(step("repeat", write, times=105), *plain_reads)
    if searcher.budget.thorough and searcher.setup.kind != "like":  # a user's model may be slow
        searcher.play(step("repeat", spec.newcomers[0], times=1030), *plain_reads)


def _few(op: Op, name: str, seed: int) -> list[Any]:
    """The same ones for every operation that has an argument of this name."""
    return random.Random(f"{seed} {name}").sample(op.pools[name], min(len(op.pools[name]), 3))
