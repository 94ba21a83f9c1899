"""Planning calls from a state of the model: the one that a step means, and those of a look."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any

from conformance.core.scenario import spread
from conformance.protocols.like.arguments import (
    Address,
    Choices,
    Drawing,
    NotYet,
    Roles,
    reordered,
    returned,
)
from conformance.protocols.like.model import Model, ModelCall, State
from conformance.protocols.like.shapes import Method

_MOST_IN_A_LOOK = 24  # calls of one method
_LONGEST_DRAIN = 120


@dataclass(frozen=True)
class Habits:
    """What `study` has learnt of one method."""

    writes: bool = False
    overwrites: bool = False
    knacks: Sequence[Choices] = ()  # for a write: choices that tend to make it change something
    views: Sequence[Choices] = ({},)  # the choices with which it shows the most
    reveals: int = 0  # for a write: how many times in a row it can show something new


@dataclass(frozen=True)
class Planner:
    model: Model
    roles: Roles = field(default_factory=Roles)
    habits: Mapping[str, Habits] = frozendict()
    alone: bool = False  # there is no subject, so stand-ins are passed as they are

    def call(
        self, state: State, method: Method, choices: Choices, serial: int, **how: Any
    ) -> ModelCall | None:
        """None if it cannot be made yet, or makes no sense. `how` is for `Drawing`."""
        call = self._drawn(state, method, choices, serial, **how)
        return call if call and self.model.results(state, call) else None

    def _drawn(
        self, state: State, method: Method, choices: Choices, serial: int, **how: Any
    ) -> ModelCall | None:
        bound = None if self.alone else state.bound
        drawing = Drawing(method, self.roles, state.memory, bound, serial, **how)
        try:
            args = drawing.arguments(choices)
        except NotYet:
            return None
        return ModelCall(
            f"{method.name}()",
            drawing.key if drawing.used_key else "a",
            args,
            unusual=self._may_be_refused(state, method, drawing.odd),
            serial=serial,
            address=drawing.address,
            odd=tuple(drawing.odd),
        )

    def _may_be_refused(self, state: State, method: Method, odd: Sequence[tuple[str, Any]]) -> bool:
        """A read may not refuse the name under which a write has just been taken."""
        if not odd or self.habits.get(method.name, Habits()).writes:
            return bool(odd)
        taken = [
            (at[0], each) for address in state.memory.addresses for at, each in address.items()
        ]
        return any(each not in taken for each in odd)

    def changes(self, state: State, call: ModelCall) -> bool:
        return not self.model.results(state, call)[0][0].holds_same(state)

    def telling(
        self, state: State, method: Method, choices: Choices, serial: int, **how: Any
    ) -> ModelCall | None:
        """With the open choices made so that a write changes something, if it can. A fault in
        one that does not could lose it, and nothing would show."""
        habits = self.habits.get(method.name, Habits())
        plainest = self.call(state, method, choices, serial, **how)
        if not habits.writes or (plainest and self.changes(state, plainest)):
            return plainest
        knacks = habits.knacks[:1] if choices else habits.knacks  # or no call would ever fail
        attempts = [({**knack, **choices}, how) for knack in knacks]
        if how.get("key", "a") in ("a", "b") and not habits.overwrites:  # the name may be taken
            attempts.append((dict(choices), how | {"key": f"{how.get('key', 'a')}{serial}"}))
        for others, otherwise in attempts:
            call = self.call(state, method, others, serial, **otherwise)
            if call and self.changes(state, call):
                return replace(call, key=plainest.key if plainest else "a")
        return plainest

    def again(
        self, state: State, method: Method, fresh: ModelCall | None, serial: int
    ) -> ModelCall | None:
        """The method's last call once more, with new data where that is an argument of its own.
        A dictionary comes in the other order, and is equal all the same."""
        if method.name not in state.memory.last:
            return fresh
        last: ModelCall = state.memory.last[method.name]
        data = [each.name for each in method.parameters if self.roles.is_payload(each)]
        new = {name: fresh.args[name] for name in data if fresh and name in fresh.args}
        unusual = last.unusual or any(name in new for name, _ in (fresh.odd if fresh else ()))
        old = {name: reordered(each) for name, each in last.args.items()}
        call = replace(last, args={**old, **new}, unusual=unusual, serial=serial)
        return call if self.model.results(state, call) else None

    def looks(self, states: Sequence[State]) -> list[ModelCall]:
        """Each read, at everything that has been written in any of these states."""
        found: dict[str, ModelCall] = {}
        for state, method in product(states, self.model.methods.values()):
            if not self.habits[method.name].writes:
                for call in self._everywhere(state, method):
                    if (text := repr((call.op, call.args))) not in found:
                        unusual = (self._may_be_refused(each, method, call.odd) for each in states)
                        found[text] = replace(call, unusual=any(unusual))
        results = self.model.results
        return [call for call in found.values() if all(results(each, call) for each in states)]

    def drain(self, state: State, serials: Iterator[int]) -> list[ModelCall]:
        """The writes that show what no read does, each until it has no more to show."""
        calls: list[ModelCall] = []
        ways = 0
        for name, habits in self.habits.items():
            method = self.model.methods[name]
            firsts = self._everywhere(state, method) if habits.reveals else ()
            for first in {repr(each.args): each for each in firsts}.values():
                for _ in range(min(habits.reveals, _LONGEST_DRAIN)):
                    call = replace(first, serial=next(serials))
                    if ways > 2 * _LONGEST_DRAIN:
                        return calls
                    if not (results := self.model.results(state, call)):
                        break
                    ways += len(results)
                    calls.append(call)
                    state, before = results[0][0], state
                    if state.holds_same(before):
                        break
        return calls

    def _everywhere(self, state: State, method: Method) -> Iterator[ModelCall]:
        """Many are alike, and some may make no sense. The caller asks the model about the rest."""
        places = list({repr(each): each for each in self._places(state, method)}.values())
        half = _MOST_IN_A_LOOK // 2
        places = places[:half] + spread(places[half:], half)
        widths = (False, True)[: 1 + any(each.optional for each in method.parameters)]
        for pinned, view, narrowly in product(places, self.habits[method.name].views, widths):
            if call := self._drawn(state, method, view, 0, pinned=pinned, narrowly=narrowly):
                yield replace(call, key="a", is_look=True)

    def _places(self, state: State, method: Method) -> Iterator[Address]:
        """Values for the method's arguments that lead to what has been written, newest first."""
        roles, shapes = self.roles, list(method.all)
        given = {
            each.place: returned(state.memory, source, None if self.alone else state.bound)
            for each in shapes
            if (source := roles.sources.get(each.slot))
        }
        names = [
            s for s in shapes if roles.is_name(s) or s.sort == "samples" or s.name[-2:] == "id"
        ]
        for address in (*state.memory.addresses, {}):
            pinned = {
                at: address[at]
                for shape in shapes
                if (at := shape.place) in address
                if not shape.values or address[at] in shape.values  # each method has its own
            }
            # `save(task)` and `get(task_id)` have two names for one thing.
            guessed = {
                at: alike
                for shape in names
                if (at := shape.place) not in pinned and at not in given
                if (alike := [each for (_, kind), each in address.items() if kind == at[1]])
                if shape.sort != "samples" or (alike := [e for e in alike if e in shape.values])
            }
            options = guessed | given
            for values in islice(product(*options.values()), 200):
                yield pinned | dict(zip(options, values, strict=True))
        yield {}
