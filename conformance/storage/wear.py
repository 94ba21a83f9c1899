"""Damage that builds up: one handle goes through a fault again and again, and must still work.

A pool that loses a slot each time shows nothing until it is empty.
"""

from collections.abc import Sequence
from typing import Any

from conformance.engine.exploring import Explorer
from conformance.engine.scenario import Step, step
from conformance.faults import cancel
from conformance.storage import pools
from conformance.storage.spec import Spec
from conformance.storage.sweeps import telling, variations, writes

_MOST_AWAITS = 12
_MINOR = 4  # times fewer, for all but the main write


def cancels(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    explorer.outcome.tally.excuses |= cancel.EXCUSES
    for op in spec.ops:
        call, landing = telling(spec, op), []
        for style in cancel.means(explorer.backend):
            cancels = [step("cancel", call, **style, at=at) for at in range(1, _MOST_AWAITS + 1)]
            landing += cancels[: explorer.play(*spec.warm_up, *cancels).faults_landed]
        times = explorer.budget.wear // (1 if op.name == spec.warm_up[0].op else _MINOR)
        _repeat(explorer, landing, times)


def failed_writes(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    for op in writes(spec):
        doomed = [step(op.name, value=pools.UNSTORABLE)] if op.takes_value else []
        for call in [*doomed, *variations(op)]:
            if explorer.play(*spec.warm_up, call).tally.exercised["failed-write-is-atomic"]:
                _repeat(explorer, [call], explorer.budget.wear // 2)
                if call not in doomed:
                    break  # one refusal is like another


def full_disks(explorer: Explorer) -> None:
    write = explorer.setup.spec.warm_up[0]
    _repeat(explorer, [step("full_disk", write, file=99)], explorer.budget.wear // 2)


def _repeat(explorer: Explorer, faults: Sequence[Step], total: int) -> None:
    warm_up = explorer.setup.spec.warm_up
    if faults:
        times = max(total // len(faults), 2)
        explorer.play(*warm_up, step("repeat", *faults, times=times), *warm_up)
