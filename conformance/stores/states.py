"""Could the model have given these answers? It tracks every state that the subject may be in."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from conformance.stores.spec import UNKNOWN as UNKNOWN
from conformance.stores.spec import Call, Spec


@dataclass(frozen=True)
class Seen:
    """A call that took effect between `start` and `end`; with an `UNKNOWN` answer, or never."""

    call: Call
    answer: Any = UNKNOWN
    start: float = 0
    end: float = math.inf


class PossibleStates:
    def __init__(self, spec: Spec[Any]) -> None:
        self._spec = spec
        self.states = [spec.empty()]

    @property
    def certain(self) -> bool:
        return len(self.states) == 1

    def wanted(self, call: Call) -> list[Any]:
        return [self._spec.apply(state, call)[1] for state in self.states]

    def admit(self, *history: Seen) -> bool:
        """Move on by any order that respects real time and explains the answers, if one does."""
        reachable: list[Any] = []
        for state in self.states:
            for final in self._orders(state, history):
                if final not in reachable:
                    reachable.append(final)
        self.states = reachable or self.states
        return bool(reachable)

    def _orders(self, state: Any, pending: Sequence[Seen]) -> Iterator[Any]:
        if not pending:
            yield state
            return
        first_end = min(seen.end for seen in pending)
        for index, seen in enumerate(pending):
            if seen.start > first_end:
                continue
            rest = (*pending[:index], *pending[index + 1 :])
            for after in self._spec.explain(state, seen.call, seen.answer):
                yield from self._orders(after, rest)
            if seen.answer is UNKNOWN:
                yield from self._orders(state, rest)
