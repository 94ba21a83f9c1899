"""The sweeps that cancel each call of a store at each of its awaits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from conformance.core.scenario import Scenario, Step, step
from conformance.injection import cancel
from conformance.search.searching import Searcher
from conformance.stores.plans import telling
from conformance.stores.spec import Op, Spec
from conformance.stores.sweeps import LOOK, lead_in, other_handle, restart
from conformance.stores.wear import repeat_on_one_handle

_MOST_AWAITS = 12
_MINOR = 4  # times fewer cancels in a row, for all but the main write


@dataclass(frozen=True)
class _Shape:
    before: Scenario
    calls: Scenario  # the one to cancel, and any that follow it at once
    later: Scenario
    last: Scenario = ()  # comes once for a whole row of points
    alone: bool = False  # each point needs a subject of its own


def at_each_await(searcher: Searcher, ops: Sequence[Op]) -> None:
    for op in ops:
        _sweep_one(searcher, op)


def _sweep_one(searcher: Searcher, op: Op) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write, victim, reopen = spec.warm_up[0], telling(spec, op), restart(searcher)
    shapes = [
        _Shape(spec.warm_up, (victim, each), [write, LOOK], reopen[1:]) for each in spec.contenders
    ]
    if op.writes:
        later = [LOOK, step("retry"), write] if op.overwrites else []
        shapes.insert(0, _Shape(spec.warm_up, [victim], later, reopen, alone=True))
    if op.name == write.op:  # the first call often sets things up
        shapes.append(_Shape((), (victim, write), [write], reopen, alone=True))
    # The operations share one budget, and a write, which can do more harm, gets twice as much.
    share = searcher.budget.sweep // (len(spec.ops) * (4 if op.writes else 8))
    styles = cancel.styles(searcher.backend)
    always = [(shape, styles[0]) for shape in (shapes if op.writes else shapes[:1])]
    always += [(shapes[0], style) for style in styles if not style]  # a plain cancel scope
    rest = [each for each in product(shapes, styles) if each not in always]
    awaits = max(_cancel_everywhere(searcher, op, shape, style) for shape, style in always)
    for shape, style in searcher.sample(rest, max(share - len(always), 1)):
        _cancel_everywhere(searcher, op, shape, style, awaits)


def beside_a_second_handle(searcher: Searcher) -> None:
    """The second handle writes before the first is used again, which could hide a held lock."""
    spec: Spec[Any] = searcher.setup.spec
    visit = other_handle(searcher, spec.warm_up[0].but(key="b"))
    style, other_style, *_ = cancel.styles(searcher.backend)
    for op in spec.ops if visit else ():
        shape = _Shape(spec.warm_up, [telling(spec, op)], [*visit, LOOK])
        awaits = _cancel_everywhere(searcher, op, shape, style)
        if op.writes:
            _cancel_everywhere(searcher, op, shape, other_style, awaits)


def _cancel_everywhere(
    searcher: Searcher, op: Op, shape: _Shape, style: dict[str, str], awaits: int = 0
) -> int:
    """Returns how many cancels landed. If a call's `awaits` have each had one already, and are
    many, only some get another."""
    searcher.outcome.tally.excuses |= cancel.EXCUSES
    most, some = max(searcher.budget.points, 12), max(searcher.budget.points // 5, 6)
    if style.get("when") == "tick":
        points = list(cancel.points(style, 3))
    elif awaits > some:
        points = searcher.sample(cancel.points(style, awaits), some)
    else:
        points = list(cancel.points(style, most))
    first, each = lead_in(shape.before, [op])
    scenarios = ([*each, Step("cancel", at, tuple(shape.calls)), *shape.later] for at in points)
    return searcher.play_while_landing(scenarios, first=first, last=shape.last, alone=shape.alone)


def again_and_again(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    searcher.outcome.tally.excuses |= cancel.EXCUSES
    for op in spec.ops:
        call, landing = telling(spec, op), []
        for style in cancel.means(searcher.backend):
            cancels = [step("cancel", call, **style, at=at) for at in range(1, _MOST_AWAITS + 1)]
            landing += cancels[: searcher.play(*spec.warm_up, *cancels).faults_landed]
        times = searcher.budget.wear // (1 if op.name == spec.warm_up[0].op else _MINOR)
        repeat_on_one_handle(searcher, landing, times)
