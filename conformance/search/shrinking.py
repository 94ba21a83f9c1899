"""Making a failing scenario as short and plain as it can be."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from conformance.core.scenario import Scenario, Step, is_safe_id
from conformance.core.signatures import OTHER_READS

_PLAIN_KEYS = ("a", "b")
_MANY = 32  # rounds, past which each try is slow


def shrink(
    scenario: Scenario,
    still_fails: Callable[[list[Step]], Scenario | None],
    simpler_than: Callable[[Step], Iterable[Scenario]],
) -> list[Step]:
    """`still_fails` returns the steps played up to the failure, or `None`."""
    best = list(scenario)
    tried = {repr(best)}
    improved = True
    while improved:
        improved = False
        for candidate in _simpler(best, simpler_than):
            # Without this step, the fault that it goes round would stand in for the one in hand.
            whole = all(step in candidate for step in best if step.op == OTHER_READS)
            if candidate and whole and repr(candidate) not in tried:
                tried.add(repr(candidate))
                if played := still_fails(candidate):
                    best, improved = list(played), True
                    break
    return _with_fewest_rounds(best, still_fails)


def _with_fewest_rounds(
    steps: list[Step], still_fails: Callable[[list[Step]], Scenario | None]
) -> list[Step]:
    """By bisection. The exact count often names the fault: a page of 250, a fourth digit."""
    for index, step in enumerate(steps):
        fails = step.args.get("times", 0)
        passes = fails // 2 if fails > _MANY else fails
        while fails - passes > 1:
            middle = (fails + passes) // 2
            candidate = [*steps[:index], step.but(times=middle), *steps[index + 1 :]]
            if still_fails(candidate):
                steps, fails = candidate, middle
            else:
                passes = middle
    return steps


def _simpler(
    steps: list[Step], simpler_than: Callable[[Step], Iterable[Scenario]]
) -> Iterator[list[Step]]:
    # Faults go first: without a needless one, the blame moves to where it belongs.
    yield [plain for step in steps for plain in _unwrapped(step)]
    if len(steps) >= 8:  # most likely a row of scenarios, or of reads, of which the last failed
        yield from (steps[-kept:] for kept in range(1, 8))
        yield [*(step for step in steps if step.op != steps[-1].op), steps[-1]]
    for index, step in enumerate(steps):  # early, since it makes each later try quicker
        if (times := step.args.get("times", 0)) > _MANY:
            yield [*steps[:index], step.but(times=times // 2), *steps[index + 1 :]]
    for index, step in enumerate(steps):
        if step.inner and len(steps) < 8:
            yield [*steps[:index], *step.inner, *steps[index + 1 :]]
        for instead in simpler_than(step):
            yield [*steps[:index], *instead, *steps[index + 1 :]]
    size = max(len(steps) // 2, 1)
    while size:
        for start in reversed(range(0, len(steps), size)):
            yield steps[:start] + steps[start + size :]
        size //= 2
    keys = dict.fromkeys(s.args["key"] for step in steps for s in step.walk() if "key" in s.args)
    for key in keys:
        for plain in _PLAIN_KEYS[: _PLAIN_KEYS.index(key) if key in _PLAIN_KEYS else None]:
            yield [_rename(step, key, plain) for step in steps]
        for shorter in filter(is_safe_id, _with_parts_removed(key)):
            yield [_rename(step, key, shorter) for step in steps]
    for index, step in enumerate(steps):
        for simpler in _simpler_step(step):
            yield [*steps[:index], simpler, *steps[index + 1 :]]
        if step.inner:
            yield [*steps[:index], *step.inner, *steps[index + 1 :]]


def _unwrapped(step: Step) -> Scenario:
    keeps = not step.inner or step.op == "repeat"
    return [step] if keeps else [plain for inner in step.inner for plain in _unwrapped(inner)]


def _simpler_step(step: Step) -> Iterator[Step]:
    if len(step.inner) > 2:
        half = len(step.inner) // 2
        yield from (replace(step, inner=part) for part in (step.inner[half:], step.inner[:half]))
    for name, value in step.args.items():
        yield replace(step, args={other: v for other, v in step.args.items() if other != name})
        for simpler in _simpler_argument(name, value):
            yield step.but(**{name: simpler})
    for index, inner in enumerate(step.inner):
        before, after = step.inner[:index], step.inner[index + 1 :]
        if len(step.inner) > 1:
            yield replace(step, inner=before + after)
        for simpler in (*inner.inner[:1], *_simpler_step(inner)):
            yield replace(step, inner=(*before, simpler, *after))


def _simpler_argument(name: str, value: Any) -> Iterator[Any]:
    if name == "value":
        yield from _simpler_json(value)
    elif name == "times" and value > _MANY:
        return  # it has been halved, and the rest is left to `_with_fewest_rounds`
    elif type(value) is int and value > 1:
        yield from dict.fromkeys([value // 2, value - 1 - value // 10, value - 1])
    elif type(value) is list and len(set(map(type, value))) == 1:  # a sequence, not a record
        yield from (value[:index] + value[index + 1 :] for index in range(len(value)))


def _simpler_json(value: Any) -> Iterator[Any]:
    """A drawn value comes wrapped in a list. A name, which stands for a listed value, stays."""
    if isinstance(value, list) and value:
        yield from ([smaller] for smaller in _smaller(value[0]))


def _smaller(value: Any) -> Iterator[Any]:
    match value:
        case dict():
            yield from value.values()
            yield from map(dict, _with_parts_removed(list(value.items())))
            for key, item in value.items():
                yield from (value | {key: smaller} for smaller in (0, *_smaller(item)))
                others = {name: each for name, each in value.items() if name != key}
                yield from (others | {smaller: item} for smaller in _smaller(key))
        case list():
            yield from value
            yield from _with_parts_removed(value)
            for at, item in enumerate(value):
                yield from ([*value[:at], each, *value[at + 1 :]] for each in _smaller(item))
        case str():
            yield from _with_parts_removed(value)
        case float() if math.isfinite(value):
            rounded = (float(f"{value:.{digits}g}") for digits in (1, 3, 8))
            yield from (each for each in rounded if len(repr(each)) < len(repr(value)))
        case int() if abs(value) > 1:
            yield from (value // divisor for divisor in (2**16, 16, 2) if abs(value) >= divisor)


def _with_parts_removed(items: Any) -> Iterator[Any]:
    """Halves first, then smaller parts. A long text is left before every letter has been tried."""
    size = (len(items) + 1) // 2
    while size and size * 16 >= len(items):
        yield from (items[:start] + items[start + size :] for start in range(0, len(items), size))
        size //= 2


def _rename(step: Step, key: str, plain: str) -> Step:
    renamed = step.but(key=plain) if step.args.get("key") == key else step
    return replace(renamed, inner=tuple(_rename(inner, key, plain) for inner in step.inner))
