"""The storage machine's rules. They are few, since each one slows every step."""

from typing import Any

from hypothesis import strategies as st

from conformance.engine.machines import Moves, step_of
from conformance.engine.player import Setup
from conformance.engine.scenario import Step, step
from conformance.storage import pools
from conformance.storage.spec import Op, Spec

_TEXT = st.lists(st.sampled_from('ab \n"\\é😀\u2028'), max_size=6).map("".join)
_INTEGERS = st.integers(-(2**63), 2**63 - 1)
_FRACTIONS = st.builds(lambda digits, point: digits / 10**point, _INTEGERS, st.integers(4, 30))
_JSON = st.recursive(
    st.sampled_from([None, False, True, 0, 1, -1, 0.0, 1.0]) | _INTEGERS | _FRACTIONS | _TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT, inner, max_size=3),
    max_leaves=4,
)
_VALUES = st.sampled_from([*pools.ORDINARY, *pools.AWKWARD]) | _JSON.map(lambda value: [value])


def moves(setup: Setup) -> Moves:
    spec: Spec[Any] = setup.spec

    def calls(ops: list[Op], **more: Any) -> st.SearchStrategy[Step]:
        return st.one_of([step_of(op.name, key="aab", **op.pools, **more) for op in ops])

    write = calls([op for op in spec.ops if op.writes])
    read = calls([op for op in spec.ops if not op.writes])
    plain_write = st.just(spec.warm_up[0])
    disturbances = [
        step_of("retry", which=range(4)),
        step_of("scribble", write | read),
        step_of("repeat", plain_write, times=(2, 3, 9)),
        step_of("cancel", write, at=range(1, 6), how=("scope", "task")),
        calls([op for op in spec.ops if op.takes_value], value=_VALUES),
    ]
    if setup.durable:
        disturbances.append(st.just(step("reopen")))
    if setup.shares:
        disturbances.append(step_of("second", write | read))
    return {
        "write": write,
        "write_and_read": step_of("repeat", write, read, times=(1, 3, 6)),
        "write_and_look": step_of("look", write),
        "read": read,
        "disturb": st.one_of(disturbances),
    }
