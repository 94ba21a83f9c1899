"""From a step to the calls that it stands for, in a given state of the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from conformance.core.scenario import Step, step
from conformance.stores import pools
from conformance.stores.spec import Call, Op, Serials, Spec


@dataclass(frozen=True)
class Planned:
    call: Call
    value: Any = None  # the step's choice of value, if it made one
    is_look: bool = False  # a read that the kit relies on to know what is stored
    begins_round: bool = False  # of a repetition

    @property
    def awkward(self) -> bool:
        return self.call.unusual or (self.value is not None and pools.is_awkward(self.value))


def plan_step(
    spec: Spec[Any], state: Any, step: Step, serials: Serials, *, racing: bool = False
) -> list[Planned]:
    """The step's own call comes last, after any that it needs first."""
    op = spec.op(step.op)
    args = {"key": "a", **{name: pool[0] for name, pool in op.pools.items()}}
    args |= {name: value for name, value in step.args.items() if not (racing and name in op.solo)}
    if op.takes_value:
        args["value"] = pools.value_for(args["value"]) if "value" in args else [serials.next()]
    calls = spec.resolve(state, step.op, args, serials)
    return [*map(Planned, calls[:-1]), *(Planned(c, step.args.get("value")) for c in calls[-1:])]


def state_after(spec: Spec[Any], state: Any, plan: Sequence[Planned]) -> Any:
    for planned in plan:
        state, _ = spec.apply(state, planned.call)
    return state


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
