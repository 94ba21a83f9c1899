"""A scenario is data: machines and sweeps make one, a replay file holds one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Step:
    """An operation, or a fault around `inner` steps. Arguments are JSON.

    An argument left out takes its simplest value, and none refers to another step, so whatever the
    shrinker removes, the rest can still be played.
    """

    op: str
    args: Mapping[str, Any] = field(default_factory=dict)
    inner: tuple[Step, ...] = ()

    def but(self, **args: Any) -> Step:
        return replace(self, args={**self.args, **args})

    def walk(self) -> Iterator[Step]:
        yield self
        for inner in self.inner:
            yield from inner.walk()

    def to_json(self) -> dict[str, Any]:
        return {"op": self.op, "args": dict(self.args), "inner": [s.to_json() for s in self.inner]}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Step:
        """`ValueError` if it is not a step."""
        match data:
            case {"op": str(op), "args": dict(args), "inner": list(inner)} if isinstance(
                args.get("key", ""), str
            ):
                return cls(op, args, tuple(map(cls.from_json, inner)))
        raise ValueError(f"not a step: {data!r:.80}")

    def __repr__(self) -> str:
        parts = [*map(repr, self.inner), *(f"{name}={v!r}" for name, v in self.args.items())]
        return f"{self.op}({', '.join(parts)})"


type Scenario = Sequence[Step]


def step(op: str, /, *inner: Step, **args: Any) -> Step:
    return Step(op, args, inner)


def spread[T](items: Sequence[T], most: int) -> list[T]:
    """At most `most` of them, evenly spaced."""
    if len(items) <= most:
        return list(items)
    return [items[(2 * turn + 1) * len(items) // (2 * most)] for turn in range(most)]


def is_safe_id(text: str) -> bool:
    """Whether it stays in the scratch folder if a careless subject makes a path of it."""
    return bool(text) and not text.startswith(("/", "\\", "~")) and ".." not in text
