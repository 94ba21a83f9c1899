"""From a step to the calls that it stands for, in a given state of the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from conformance.engine.scenario import Step
from conformance.storage import pools
from conformance.storage.spec import Call, Serials, Spec


@dataclass(frozen=True)
class Planned:
    call: Call
    value: Any = None  # the step's choice of value, if it made one
    is_look: bool = False  # a read that the kit relies on to know what is stored

    @property
    def awkward(self) -> bool:
        return isinstance(self.value, str) and self.value not in pools.ORDINARY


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
