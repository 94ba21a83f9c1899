"""Short sequences of writes that between them take the model through all that it can do.

Chance seldom makes five calls in a row that each act on what the last one did. But a call of the
model costs far less than one of the subject, so thousands are tried on the model alone. A call's
*case* is its method, the branches that it took and what it did to the data. A sequence is kept if
it ends in a new case, in a new pair of cases of one method, or in a new run of two or three.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from itertools import count

from conformance.core.scenario import Scenario, Step
from conformance.injection import branches
from conformance.protocols.like.model import ModelCall, State
from conformance.protocols.like.steps import AGAIN, AT, EXACT, NEW
from conformance.stores.plans import variations, writes
from conformance.stores.spec import Refused, Tour
lazy from conformance.protocols.like.spec import LikeSpec

_LONGEST = 7  # steps
_FEW = 3  # earlier names, or other arguments, that are tried in one place

type Sample = Callable[[Iterable[Step], int], list[Step]]


class _Trait(IntEnum):
    """What a walk may be kept for. Those that come first say more."""

    CASE = auto()
    CASE_AND_FLAGS = auto()
    TWO_OF_ONE_METHOD = auto()
    LAST_TWO = auto()
    LAST_THREE = auto()


@dataclass(frozen=True, eq=False)
class _Walk:
    """Writes that have been made on the model. The best for each trait becomes a tour."""

    steps: tuple[Step, ...]
    state: State
    cases: tuple[Hashable, ...] = ()
    before: _Walk | None = None
    flags: frozenset[str] = frozenset()  # the last call's arguments that are true, false or empty
    oddities: int = 0  # calls that the subject may refuse

    @property
    def has_changed(self) -> bool:
        return self.before is not None and not self.state.holds_same(self.before.state)

    @property
    def traits(self) -> dict[_Trait, Hashable]:
        made = zip(self.steps, self.cases, strict=True)
        alike = tuple(case for each, case in made if each.op == self.steps[-1].op)
        return {
            _Trait.CASE: self.cases[-1],
            _Trait.CASE_AND_FLAGS: (self.cases[-1], self.flags),
            _Trait.TWO_OF_ONE_METHOD: alike[-2:],
            _Trait.LAST_TWO: self.cases[-2:],
            _Trait.LAST_THREE: self.cases[-3:],
        }

    @property
    def size(self) -> tuple[int, ...]:
        """With fewer names more of its calls meet, so the smaller walk is the harder test."""
        used = {repr(item) for address in self.state.memory.addresses for item in address.items()}
        arguments = sum(len(each.args) for each in self.steps)
        return self.oddities, len(self.steps) + len(used), arguments


def tours(spec: LikeSpec, calls: int, sample: Sample) -> list[Tour]:
    """Those found in this many calls of the model, the most telling first."""
    with branches.noted(spec.source_files) as taken:
        explorer = _Explorer(spec, taken, sample)
        explorer.explore(calls)
    ranked = sorted(explorer.best.items(), key=lambda item: (item[0][0], item[1].size))
    new_cases = {walk for (trait, _), walk in ranked if trait is _Trait.CASE}
    walks = dict.fromkeys(walk for _, walk in ranked)
    return [Tour(each.steps, each in new_cases and each.has_changed) for each in walks]


class _Explorer:
    def __init__(self, spec: LikeSpec, taken: set[branches.Branch], sample: Sample) -> None:
        self.best: dict[tuple[_Trait, Hashable], _Walk] = {}  # the smallest with each value
        self._spec, self._taken, self._sample = spec, taken, sample
        self._turns = count()
        start = _Walk((), spec.empty())
        self._to_extend = [(_Trait.CASE, start.size, next(self._turns), start)]
        self._makers = defaultdict[str, dict[str, Step]](dict)  # by operation, then as text
        self._to_vary: list[Hashable] = []  # new cases

    def explore(self, calls: int) -> None:
        for walk, steps in self._tries():
            calls -= len(steps)
            if calls < 0:
                break
            self._follow(walk, steps)

    def _follow(self, walk: _Walk, steps: Scenario) -> None:
        for write in steps:
            if not (longer := self._extended(walk, write)):
                return
            self._keep_if_new(walk := longer)

    def _tries(self) -> Iterator[tuple[_Walk, Scenario]]:
        """Steps, and the walk for them to go on from."""
        while self._to_extend:
            walk = heapq.heappop(self._to_extend)[-1]
            yield from ((walk, [write]) for write in self._next_writes(walk))
            while self._to_vary:
                yield from self._variants(self.best[_Trait.CASE, self._to_vary.pop(0)])

    def _variants(self, walk: _Walk) -> Iterator[tuple[_Walk, Scenario]]:
        """Every other argument in the last step. Then other forms of each earlier one, which may
        have set something such as a key or a number of retries, and a late retry of it."""
        start = walk.before
        while start:
            write, *later = walk.steps[len(start.steps) :]
            others = [write.but(**each.args) for each in variations(self._spec.op(write.op))]
            if later:
                others = [_plain(write.op), *self._sample(others, _FEW), *self._known(write.op)]
            retry = [_plain(write.op).but(**{AGAIN: True})] * bool(later)
            yield from ((start, [each, *later, *retry]) for each in others)
            start = start.before

    def _next_writes(self, walk: _Walk) -> Iterator[Step]:
        for op in writes(self._spec):
            plain, addresses = _plain(op.name), walk.state.memory.addresses[:_FEW]
            recent = [plain.but(**{AT: at}) for at in range(1, len(addresses) + 1)]
            yield from (plain, *recent, *self._spec.under_new_names(plain))
            for each in self._known(op.name):
                yield from (each, each.but(**{AT: 1}))
            for each in self._sample(variations(op), _FEW):
                yield (recent or [plain])[0].but(**each.args)

    def _known(self, op: str) -> list[Step]:
        """A few steps that have made a new case. Their arguments are likely to matter again."""
        return self._sample(self._makers[op].values(), _FEW)

    def _extended(self, walk: _Walk, write: Step) -> _Walk | None:
        self._taken.clear()
        if not (outcome := self._spec.imagine(walk.state, write, len(walk.steps) + 1)):
            return None
        call, after, answer = outcome
        if AGAIN in write.args:  # planning it ran another call too
            self._taken.clear()
            self._spec.apply(walk.state, replace(call, args={**call.args}))
        effect = answer.error if isinstance(answer, Refused) else _effect(walk.state, after, write)
        case = write.op, frozenset(self._taken), effect
        steps, cases = (*walk.steps, write), (*walk.cases, case)
        return _Walk(steps, after, cases, walk, _flags(call), walk.oddities + call.unusual)

    def _keep_if_new(self, walk: _Walk) -> None:
        size, won, last = walk.size, set[_Trait](), walk.steps[-1]
        if (_Trait.CASE, walk.cases[-1]) not in self.best:
            self._to_vary.append(walk.cases[-1])
        for trait, value in walk.traits.items():
            if (trait, value) not in self.best or size < self.best[trait, value].size:
                self.best[trait, value] = walk
                won.add(trait)
        won.discard(_Trait.CASE_AND_FLAGS)  # to the model it is the same, so no more can follow
        if not (won and walk.has_changed):
            return
        if _Trait.CASE in won and last.args.keys() - {EXACT, AT, AGAIN, NEW}:
            self._makers[last.op][repr(last)] = last
        if len(walk.steps) < _LONGEST:
            heapq.heappush(self._to_extend, (min(won), size, next(self._turns), walk))


def _plain(op: str) -> Step:
    return Step(op, {EXACT: True})


def _effect(before: State, after: State, write: Step) -> Hashable:
    """Which parts of the data grew or shrank, and under which new name, if any."""
    if after.holds_same(before):
        return None
    old, new = before.snapshot.sizes, after.snapshot.sizes
    growth = [
        (name, size > old.get(name, 0)) for name, size in new.items() if size != old.get(name)
    ]
    return *growth, write.args.get(NEW) if old[""] else None


def _flags(call: ModelCall) -> frozenset[str]:
    """The model may pass over an argument that the subject does not."""
    simple = {
        n: each for n, each in call.args.items() if isinstance(each, int | str | bytes | None)
    }
    return frozenset(f"{n}={each!r}" for n, each in simple.items() if each is True or not each)
