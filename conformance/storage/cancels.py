"""The sweeps that cancel each storage call at each of its awaits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from conformance.engine.exploring import Explorer
from conformance.engine.scenario import Scenario, Step, step
from conformance.faults import cancel
from conformance.storage.spec import Op, Spec
from conformance.storage.sweeps import LOOK, lead_in, other_handle, restart, telling


@dataclass(frozen=True)
class _Shape:
    before: Scenario
    calls: Scenario  # the one to cancel, and any that follow it at once
    later: Scenario
    last: Scenario = ()  # comes once for a whole row of points
    alone: bool = False  # each point needs a subject of its own


def sweep(explorer: Explorer, ops: Sequence[Op]) -> None:
    for op in ops:
        _sweep_one(explorer, op)


def _sweep_one(explorer: Explorer, op: Op) -> None:
    spec: Spec[Any] = explorer.setup.spec
    write, victim, reopen = spec.warm_up[0], telling(spec, op), restart(explorer)
    shapes = [
        _Shape(spec.warm_up, (victim, each), [write, LOOK], reopen[1:]) for each in spec.contenders
    ]
    if op.writes:
        later = [LOOK, step("retry"), write] if op.overwrites else []
        shapes.insert(0, _Shape(spec.warm_up, [victim], later, reopen, alone=True))
    if op.name == write.op:  # the first call often sets things up
        shapes.append(_Shape((), (victim, write), [write], reopen, alone=True))
    # The operations share one budget, and a write, which can do more harm, gets twice as much.
    share = explorer.budget.sweep // (len(spec.ops) * (4 if op.writes else 8))
    styles = cancel.styles(explorer.backend)
    always = [(shape, styles[0]) for shape in (shapes if op.writes else shapes[:1])]
    always += [(shapes[0], style) for style in styles if not style]  # a plain cancel scope
    rest = [each for each in product(shapes, styles) if each not in always]
    awaits = max(_cancel_everywhere(explorer, op, shape, style) for shape, style in always)
    for shape, style in explorer.sample(rest, max(share - len(always), 1)):
        _cancel_everywhere(explorer, op, shape, style, awaits)


def sweep_beside_a_second_handle(explorer: Explorer) -> None:
    """The second handle writes before the first is used again, which could hide a held lock."""
    spec: Spec[Any] = explorer.setup.spec
    visit = other_handle(explorer, spec.warm_up[0].but(key="b"))
    style, other_style, *_ = cancel.styles(explorer.backend)
    for op in spec.ops if visit else ():
        shape = _Shape(spec.warm_up, [telling(spec, op)], [*visit, LOOK])
        awaits = _cancel_everywhere(explorer, op, shape, style)
        if op.writes:
            _cancel_everywhere(explorer, op, shape, other_style, awaits)


def _cancel_everywhere(
    explorer: Explorer, op: Op, shape: _Shape, style: dict[str, str], awaits: int = 0
) -> int:
    """Returns how many cancels landed. If a call's `awaits` have each had one already, and are
    many, only some get another."""
    explorer.outcome.tally.excuses |= cancel.EXCUSES
    most, some = max(explorer.budget.points, 12), max(explorer.budget.points // 5, 6)
    if style.get("when") == "tick":
        points = list(cancel.points(style, 3))
    elif awaits > some:
        points = explorer.sample(cancel.points(style, awaits), some)
    else:
        points = list(cancel.points(style, most))
    first, each = lead_in(shape.before, [op])
    scenarios = ([*each, Step("cancel", at, tuple(shape.calls)), *shape.later] for at in points)
    return explorer.play_while_landing(scenarios, first=first, last=shape.last, alone=shape.alone)
