"""Random programs of plain calls, for a protocol whose hard cases nobody has written down."""

from typing import Any

from conformance.core.scenario import Step, step
from conformance.search.searching import Searcher
from conformance.stores.plans import reads, variations
from conformance.stores.spec import Op, Spec
from conformance.stores.sweeps import LOOK, REOPEN

_LENGTH = 16


def play(searcher: Searcher) -> None:
    """Each program leaves out some operations, so that those which remain meet again and again."""
    spec: Spec[Any] = searcher.setup.spec
    dice = searcher.random
    every_read = [each for op in reads(spec) for each in variations(op)]

    def call(op: Op, odds: float) -> Step:
        varied = (name for name in op.pools if dice.random() < odds)
        return Step(op.name, {name: dice.choice(op.pools[name]) for name in varied})

    for _ in range(searcher.budget.sweep // 2):
        ops = [spec.op(spec.warm_up[0].op), *(op for op in spec.ops if dice.random() < 0.7)]
        odds, weights = dice.choice([0.15, 0.3, 0.6]), [1 + op.writes for op in ops]
        program = [call(op, odds) for op in dice.choices(ops, weights, k=_LENGTH)]
        program.insert(dice.randrange(_LENGTH), LOOK)
        if searcher.setup.durable and dice.random() < 0.3:
            program.insert(dice.randrange(_LENGTH), REOPEN)
        searcher.play(*program, *searcher.sample(every_read, 10))
    for times in (3, 12):
        searcher.play(step("repeat", *spec.warm_up, times=times), *every_read)
