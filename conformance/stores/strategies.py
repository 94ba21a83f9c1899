"""What Hypothesis draws for a store: values, ids and calls. Known near misses are mixed in."""

import string
from dataclasses import dataclass
from typing import Any

from hypothesis import strategies as st

from conformance.core.scenario import is_safe_id
from conformance.search.machine import Steps, call_of
from conformance.stores import pools
from conformance.stores.plans import reads, writes
from conformance.stores.spec import Op, Spec

# Left to itself, `text` seldom draws a combining mark, a digit of another script or a format code.
_CATEGORIES: Any = ("L", "Lu", "M", "N", "P", "S", "Z", "Cc", "Cf", "Co", "Cn")


def _texts() -> st.SearchStrategy[str]:
    of_one_kind = [st.text(st.characters(categories=[each]), min_size=1) for each in _CATEGORIES]
    short = st.text() | st.text(string.printable) | st.one_of(of_one_kind).map(str)
    long = st.builds(lambda text, times: text[:8] * times, short, st.integers(20, 4000))
    return st.one_of(short, short.map(str), long)


def values_to_store() -> st.SearchStrategy[list[Any]]:
    """Any JSON value, wrapped in a list as steps carry it. Many hold dozens of scalars at once."""
    texts = _texts()
    integers = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 62).map(lambda bits: 2**bits + 1)
    floats = st.floats(allow_nan=False, allow_infinity=False)
    scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts.map(str)
    nested = st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
        max_leaves=8,
    )
    many = [st.lists(each, min_size=8) for each in (st.text(), integers, floats)]
    keyed = st.dictionaries(texts, st.integers(0, 9), min_size=4)
    return st.one_of(texts, nested, keyed, *many).map(lambda value: [value])


def related_ids() -> st.SearchStrategy[tuple[str, ...]]:
    """Ids that a careless store would take for one."""

    def with_near_misses(name: str, extra: str) -> tuple[str, ...]:
        near = (name, name + extra, name.swapcase(), name[:-1], name.strip())
        return tuple(dict.fromkeys(filter(is_safe_id, near)))

    drawn = st.builds(with_near_misses, st.text(min_size=1), st.characters(codec="utf-8"))
    return drawn | st.sampled_from(pools.ID_FAMILIES).map(lambda family: family[:5])


@dataclass(frozen=True)
class Calls:
    """Calls of one protocol that no store may refuse, for rules and faults to draw from."""

    write: Steps
    read: Steps
    plain_write: Steps

    @classmethod
    def of(cls, spec: Spec[Any]) -> Calls:
        def calls(ops: list[Op]) -> Steps:
            # Mapped, or `|` would weigh each operation against a whole other strategy.
            each = [call_of(op.name, key="aab", **op.pools) for op in ops]
            return st.one_of(each).map(lambda step: step)

        return cls(calls(writes(spec)), calls(reads(spec)), st.sampled_from(spec.warm_up))

    @property
    def any(self) -> Steps:
        return self.write | self.read
