"""Short sequences of writes that between them take the model through all that it can do.

Chance seldom makes five calls in a row that each act on what the last one did. But a call of the
model costs far less than one of the subject, so thousands are tried on the model alone. A call's
*case* is its method, the branches that it took and what it did to the data. A sequence is kept if
it ends in a new case, in a new pair of cases of one method, or in a new run of two or three.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from conformance.core.scenario import Scenario, Step
from conformance.injection import branches
from conformance.protocols.like.model import ModelCall, State
from conformance.protocols.like.steps import AGAIN, AT, EXACT, NEW
from conformance.stores.plans import variations, writes
from conformance.stores.spec import Refused
lazy from conformance.protocols.like.spec import LikeSpec

_LONGEST = 7  # steps
_FEW = 3  # earlier names, or other arguments, that are tried in one place
_BLANKS = 1  # the rank of the trait that is not worth going on from

type Sample = Callable[[Iterable[Step], int], list[Step]]


@dataclass(frozen=True, eq=False)
class _Tour:
    steps: tuple[Step, ...]
    state: State
    cases: tuple[Hashable, ...] = ()
    before: _Tour | None = None
    blanks: frozenset[str] = frozenset()  # the last call's arguments that are 0, empty or None

    @property
    def traits(self) -> list[Hashable]:
        """What it may be kept for. Those that come first say more."""
        last, method = self.cases[-1], self.steps[-1].op
        alike = [
            case for each, case in zip(self.steps, self.cases, strict=True) if each.op == method
        ]
        return [last, (last, self.blanks), tuple(alike[-2:]), self.cases[-2:], self.cases[-3:]]

    @property
    def size(self) -> tuple[int, int]:
        """With fewer names more of its calls meet, so the smaller tour is the harder test."""
        used = {repr(item) for address in self.state.memory.addresses for item in address.items()}
        return len(self.steps) + len(used), sum(len(each.args) for each in self.steps)


def tours(spec: LikeSpec, calls: int, sample: Sample) -> list[Scenario]:
    """Those found in this many calls of the model, the most telling first."""
    with branches.noted(spec.source_files) as taken:
        explorer = _Explorer(spec, taken, sample)
        explorer.explore(calls)
    ranked = sorted(explorer.best.items(), key=lambda item: (item[0][0], item[1].size))
    return [tour.steps for tour in dict.fromkeys(tour for _, tour in ranked)]


class _Explorer:
    def __init__(self, spec: LikeSpec, taken: set[branches.Branch], sample: Sample) -> None:
        self.best: dict[tuple[int, Hashable], _Tour] = {}  # by a trait's rank, and the trait
        self._spec, self._taken, self._sample = spec, taken, sample
        self._turns = count()
        self._to_extend = [(0, (0, 0), next(self._turns), _Tour((), spec.empty()))]
        self._makers = defaultdict[str, dict[str, Step]](dict)  # by operation, then as text
        self._to_vary: list[Hashable] = []  # new cases

    def explore(self, calls: int) -> None:
        for tour, steps in self._tries():
            calls -= len(steps)
            if calls < 0:
                break
            self._follow(tour, steps)

    def _follow(self, tour: _Tour, steps: Scenario) -> None:
        for write in steps:
            if not (longer := self._extended(tour, write)):
                return
            self._keep_if_new(tour := longer)

    def _tries(self) -> Iterator[tuple[_Tour, Scenario]]:
        """Steps, and the tour for them to go on from."""
        while self._to_extend:
            tour = heapq.heappop(self._to_extend)[-1]
            yield from ((tour, [write]) for write in self._next_writes(tour))
            while self._to_vary:
                yield from self._variants(self.best[0, self._to_vary.pop(0)])

    def _variants(self, tour: _Tour) -> Iterator[tuple[_Tour, Scenario]]:
        """Every other argument in the last step. Then other forms of each earlier one, which may
        have set something such as a key or a number of retries, and a late retry of it."""
        start = tour.before
        while start:
            write, *later = tour.steps[len(start.steps) :]
            others = [write.but(**each.args) for each in variations(self._spec.op(write.op))]
            if later:
                others = [_plain(write.op), *self._sample(others, _FEW), *self._known(write.op)]
            retry = [_plain(write.op).but(**{AGAIN: True})] * bool(later)
            yield from ((start, [each, *later, *retry]) for each in others)
            start = start.before

    def _next_writes(self, tour: _Tour) -> Iterator[Step]:
        for op in writes(self._spec):
            plain, addresses = _plain(op.name), tour.state.memory.addresses[:_FEW]
            recent = [plain.but(**{AT: at}) for at in range(1, len(addresses) + 1)]
            yield from (plain, *recent, *self._spec.under_new_names(plain))
            for each in self._known(op.name):
                yield from (each, each.but(**{AT: 1}))
            for each in self._sample(variations(op), _FEW):
                yield (recent or [plain])[0].but(**each.args)

    def _known(self, op: str) -> list[Step]:
        """A few steps that have made a new case. Their arguments are likely to matter again."""
        return self._sample(self._makers[op].values(), _FEW)

    def _extended(self, tour: _Tour, write: Step) -> _Tour | None:
        self._taken.clear()
        if not (outcome := self._spec.imagine(tour.state, write, len(tour.steps) + 1)):
            return None
        call, after, answer = outcome
        if call.unusual:  # the subject may refuse it, and the rest would mean nothing
            return None
        if AGAIN in write.args:  # planning it ran another call too
            self._taken.clear()
            self._spec.apply(tour.state, replace(call, args={**call.args}))
        effect = answer.error if isinstance(answer, Refused) else _effect(tour.state, after, write)
        case = write.op, frozenset(self._taken), effect
        return _Tour((*tour.steps, write), after, (*tour.cases, case), tour, _blanks(call))

    def _keep_if_new(self, tour: _Tour) -> None:
        size, won = tour.size, []
        for rank, trait in enumerate(tour.traits):
            holder = self.best.get((rank, trait))
            if holder is None or size < holder.size:
                self.best[rank, trait] = tour
                won.append(rank)
            if holder is None and not rank:
                self._to_vary.append(trait)
        assert tour.before
        last, has_changed = tour.steps[-1], not tour.state.holds_same(tour.before.state)
        if 0 in won and has_changed and last.args.keys() - {EXACT, AT, AGAIN, NEW}:
            self._makers[last.op][repr(last)] = last
        goes_on = has_changed and len(tour.steps) < _LONGEST
        if goes_on and (ranks := set(won) - {_BLANKS}):
            heapq.heappush(self._to_extend, (min(ranks), size, next(self._turns), tour))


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


def _blanks(call: ModelCall) -> frozenset[str]:
    blank: Sequence[object] = (0, "", b"", None)
    return frozenset(f"{name}={each!r}" for name, each in call.args.items() if each in blank)
