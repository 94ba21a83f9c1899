"""Playing with the model alone, to learn what the author of a spec would know.

The model is cheap and pure, so each question is settled by an experiment. The experiments are the
same every time, since a replay's steps mean what they do only in the light of the answers.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, islice
from typing import Any

from conformance.core.scenario import spread
from conformance.core.subject import UsageError
from conformance.protocols.like.answers import flatten, parts
from conformance.protocols.like.arguments import Choices, Roles, choices_for, leaves
from conformance.protocols.like.calls import Habits, Planner
from conformance.protocols.like.freedoms import Chosen
from conformance.protocols.like.model import Model, ModelBug, ModelCall, State
from conformance.protocols.like.shapes import Method, Shape, method_names, method_of

_WALKS, _WALK_LENGTH = 12, 24
# For each sort, values that other calls are likely to meet, and last one that they never will.
_MARKS = {"text": ("a", "zq"), "int": (1, 0, 7919), "float": (1.0, 7919.5)}


@dataclass(frozen=True)
class Study:
    planner: Planner
    warm_up: Sequence[str]  # methods


@dataclass(frozen=True, eq=False)
class _Move:
    before: State
    method: Method
    choices: Choices
    call: ModelCall
    after: State
    answer: Any

    @property
    def changed(self) -> bool:
        return not self.after.holds_same(self.before)


@cache
def study(cls: type) -> Study:
    model = Model(cls, {name: method_of(cls, name) for name in method_names(cls)})
    if not model.methods:
        raise UsageError(f"{cls.__name__} has no public method: give `like` one for each operation")
    planner = Planner(model, alone=True)
    planner = replace(planner, roles=Roles(sources=_sources(planner)))
    planner = _with_writes(planner, list(_walks(planner, _WALKS // 2)))
    planner = replace(planner, roles=replace(planner.roles, payloads=_payloads(planner)))
    moves = list(_walks(planner))
    _require_sound(planner, moves)
    planner = _with_writes(planner, moves)
    warm_up = _warm_up(planner)
    planner = _with_knacks_for(planner, _after(planner, warm_up))
    return Study(replace(_with_views(planner, warm_up, moves), alone=False), warm_up)


def _move(
    planner: Planner,
    state: State,
    method: Method,
    serial: int,
    choices: Choices = frozendict(),
    **how: Any,
) -> _Move | None:
    if call := planner.telling(state, method, choices, serial, **how):
        return _Move(state, method, choices, call, *planner.model.results(state, call)[0])
    return None


def _play(planner: Planner, state: State, names: Sequence[str], start: int = 1) -> list[_Move]:
    moves = []
    for serial, name in enumerate(names, start):
        if move := _move(planner, state, planner.model.methods[name], serial):
            moves.append(move)
            state = move.after
    return moves


def _after(planner: Planner, names: Sequence[str]) -> State:
    moves = _play(planner, planner.model.empty(), names)
    return moves[-1].after if moves else planner.model.empty()


def _walks(planner: Planner, times: int = _WALKS) -> Iterator[_Move]:
    """Random programs, in which each method has its turn."""
    dice, methods = random.Random(0), list(planner.model.methods.values())
    for _ in range(times):
        state = planner.model.empty()
        for serial in range(1, max(_WALK_LENGTH, 4 * len(methods))):
            method = dice.choice(methods)
            varied = [each for each in method.parameters if dice.random() < 0.35]
            choices = {each.name: dice.choice(choices_for(each)) for each in varied}
            if move := _move(planner, state, method, serial, choices):
                yield move
                state = move.after


def _require_sound(planner: Planner, moves: Sequence[_Move]) -> None:
    name = planner.model.cls.__name__
    for move, repeated in zip(moves[: len(moves) // 3], _walks(planner), strict=False):
        if repr(move.answer) != repr(repeated.answer):
            raise ModelBug(
                f"{name} is not deterministic: after the same calls {move.method.name}() gave "
                f"{move.answer!r:.80}, then {repeated.answer!r:.80}. Use conformance.chosen() for "
                "an id or a time, and keep all data on `self`"
            )


def _sources(planner: Planner) -> dict[str, Any]:
    """The places that take only what has been returned, and where that comes from."""
    methods = planner.model.methods.values()
    offered = {each.of for m in methods for each in m.returns.all if each.sort == "new"}
    sources = {s.slot: s.of for m in methods for s in m.all if s.sort == "new" and s.of in offered}
    while True:
        # A NewType that only comes back after a caller has supplied it cannot wait to be returned.
        trial = replace(planner, roles=Roles(sources=sources))
        lacking, moves = list(sources.values()), _walks(trial)
        while lacking and (move := next(moves, None)):
            lacking = [source for source in lacking if source not in move.after.memory.returned]
        if not lacking:
            break
        sources = {slot: source for slot, source in sources.items() if source != lacking[0]}
    # Nor need a place be annotated as a NewType to be meant for an id that the subject chose.
    played = _play(trial, trial.model.empty(), [*trial.model.methods] * 2)
    states = [each.after for each in played if each.changed and each.after.memory.returned][:4]
    for method in methods:
        for shape in method.all:
            could_be_id = shape.sort in ("text", "int") or shape.of.__class__ is type
            if could_be_id and not shape.inner and shape.slot not in sources:
                found = (_looked_up(trial, each, method, shape) for each in states)
                sources |= {shape.slot: source} if (source := next(filter(None, found), 0)) else {}
    return sources


def _looked_up(planner: Planner, state: State, method: Method, shape: Shape) -> str | None:
    """The method whose `chosen()` this place takes, if the model compares it with one."""
    matches = []

    class Spy(Chosen):
        def __eq__(self, other: object) -> bool:
            same = isinstance(other, Chosen) and vars(self) == vars(other)
            matches.extend([self.method] * same)
            return same

        def __deepcopy__(self, _: object) -> Spy:
            return self

        __hash__ = Chosen.__hash__

    for source, values in state.memory.returned.items():
        for each in values[:2] if isinstance(source, str) else ():
            forced = {shape.slot: Spy(**vars(each))}
            try:
                planner.call(state, method, {}, 0, forced=forced)
            except ModelBug:
                return None
            if matches:
                return matches[0]
    return None


def _with_writes(planner: Planner, moves: Sequence[_Move]) -> Planner:
    habits, states = {}, [move.after for move in moves[5 :: len(moves) // 8 + 1]]
    for name, method in planner.model.methods.items():
        # A method may change something only in a few states, or for a few arguments.
        own = [each for each in moves if each.method is method]
        trials = [*own, *_variations(planner, method, states)]
        changing = [each for each in trials if each.changed]
        writes = any(_shows(planner, each) for each in changing[:12])
        steering = {each.name for each in method.parameters if not planner.roles.is_payload(each)}
        needed = (each.choices for each in changing if each not in own and not each.call.unusual)
        useful = [choices for choices in needed if choices and choices.keys() <= steering]
        by_text = {repr(each): each for each in useful}
        knacks = [by_text[text] for text, _ in Counter(map(repr, useful)).most_common(6)]
        habits[name] = Habits(
            writes, writes and any(map(_takes_away, spread(changing, 16))), knacks
        )
    return replace(planner, habits=habits)


def _variations(planner: Planner, method: Method, states: Sequence[State]) -> Iterator[_Move]:
    """Each choice for each parameter, in the states where the plainest call changes nothing."""
    plain = replace(planner, habits={})
    for state in states:
        if (move := _move(plain, state, method, 500)) and move.changed:
            yield move
            continue
        for shape in method.parameters:
            for choice in choices_for(shape)[1:]:
                yield from filter(None, [_move(plain, state, method, 500, {shape.name: choice})])


def _shows(planner: Planner, move: _Move) -> bool:
    """Whether a change alters any later answer. A read may fill a cache, or a defaultdict."""
    if move.call.serial and repr(move.answer) == "None" and not move.method.returns.inner:
        return True  # it has nothing to tell, so it is there for its effect
    plain, names = replace(planner, habits={}), [*planner.model.methods]
    for first in range(len(names)):
        program = names[first:] + names
        answers = (
            [
                each.answer
                for each in _play(plain, replace(state, memory=move.after.memory), program, 600)
            ]
            for state in (move.before, move.after)
        )
        if len(set(map(repr, answers))) > 1:
            return True
    again = planner.model.results(move.after, move.call)
    return not again or repr(again[0][1]) != repr(move.answer) or _has_own_stand_in(move)


def _has_own_stand_in(move: _Move) -> bool:
    return bool(move.after.snapshot.stand_ins - move.before.snapshot.stand_ins)


def _takes_away(move: _Move) -> bool:
    before, after = (
        {each for each in state.snapshot.contents if isinstance(each, str | bytes | Chosen)}
        for state in (move.before, move.after)
    )
    return not before <= after or move.after.snapshot.size < move.before.snapshot.size


def _payloads(planner: Planner) -> frozenset[str]:
    """The places whose value comes back in answers, and alters nothing else in them."""
    found = set()
    for method in planner.model.methods.values():
        for shape in method.all if planner.habits[method.name].writes else ():
            marks = _MARKS.get(shape.sort, shape.values[:2] if shape.sort == "samples" else ())
            if len(marks) < 2 or shape.slot in planner.roles.sources or "[key]" in shape.slot:
                continue
            *usual, other = (repr(flatten(each)) for each in marks)
            *stories, last = _stories(planner, method, shape, marks) or [""]
            pairs = zip(stories, usual, strict=False)
            is_told = any(story != last for story in stories)
            if is_told and all(s.replace(other, u) == last.replace(other, u) for s, u in pairs):
                found.add(shape.slot)
    return frozenset(found)


def _stories(planner: Planner, method: Method, shape: Shape, marks: Sequence[Any]) -> list[str]:
    """For each mark, the answers of one program in which a single call has it in this place."""
    names = [*planner.model.methods]
    start = _after(planner, [*names[: names.index(method.name)] * 2, method.name])
    ways = [("a", {}), ("b", {}), *(("a", knack) for knack in planner.habits[method.name].knacks)]
    for key, choices in ways:
        forced = ({shape.slot: mark} for mark in marks)
        calls = [planner.call(start, method, choices, 700, key=key, forced=each) for each in forced]
        if calls[-1] and planner.changes(start, calls[-1]):
            return [_story(planner, start, method, c) for c in calls if c] if all(calls) else []
    return []


def _story(planner: Planner, state: State, method: Method, call: ModelCall) -> str:
    after, answer = planner.model.results(state, call)[0]
    return repr([answer, *_answers_after(planner, after, method)])


def _answers_after(planner: Planner, state: State, method: Method) -> Iterator[Any]:
    """Of each write in turn, and each read between them, with and without its options. The method
    comes last, since it may undo what it did before."""
    methods = planner.model.methods.values()
    reads = [
        (each, choices)
        for each in methods
        if not planner.habits[each.name].writes
        for choices in ({}, *({shape.name: 1} for shape in each.parameters if shape.optional))
    ]
    writes = sorted(
        (each for each in methods if planner.habits[each.name].writes), key=lambda m: m is method
    )
    plain_reads = [read for read in reads if not read[1]]
    program = [*reads, *(each for write in writes * 4 for each in [(write, {}), *plain_reads])]
    for serial, (each, choices) in enumerate(program, 701):
        # Made to change something, the method itself would use another name for one of the marks.
        own = replace(planner, habits={}) if each is method else planner
        if move := _move(own, state, each, serial, choices):
            yield move.answer
            state = move.after


def _warm_up(planner: Planner) -> list[str]:
    """Writes that leave some of every kind of data, so that each other write has work to do."""
    methods, empty = planner.model.methods, planner.model.empty()
    writes = [name for name in methods if planner.habits[name].writes]

    def working(state: State) -> dict[str, _Move]:
        moves = {name: _move(planner, state, methods[name], 800) for name in writes}
        return {name: move for name, move in moves.items() if move and move.changed}

    if not (openers := working(empty)):
        raise UsageError(
            f"no call was found that changes a new {planner.model.cls.__name__}: if its writes "
            "need particular arguments, annotate those as Annotated[T, strategy]"
        )
    first = max(openers, key=lambda name: any(map(planner.roles.is_payload, methods[name].all)))
    names = [first]
    ever = set(working(_after(planner, names)))
    for name in writes * 2:
        if name not in names and (move := working(_after(planner, names)).get(name)):
            enabled = working(move.after).keys() - ever - {first}
            adds = move.after.snapshot.size > move.before.snapshot.size and not _takes_away(move)
            if enabled or adds:
                names.append(name)
                ever |= enabled
    return names + [first] * (not ever <= working(_after(planner, names)).keys())


def _with_knacks_for(planner: Planner, state: State) -> Planner:
    """Faults strike each write after the warm-up, so there above all it has to change something.
    To finish a job, say, it may need another id than the newest."""
    habits = dict(planner.habits)
    for name, method in planner.model.methods.items():
        plain = _move(planner, state, method, 800)
        if habits[name].writes and not (plain and plain.changed):
            tries = _variations(planner, method, [state])
            found = (each.choices for each in tries if each.changed and not each.call.unusual)
            habits[name] = replace(habits[name], knacks=[*habits[name].knacks, *islice(found, 1)])
    return replace(planner, habits=habits)


def _with_views(planner: Planner, warm_up: Sequence[str], moves: Sequence[_Move]) -> Planner:
    full = _after(planner, [*warm_up] * 7)
    habits = {}
    for name, method in planner.model.methods.items():
        habits[name] = replace(planner.habits[name], views=_views(planner, full, method))
    planner = replace(planner, habits=habits)
    shown = {repr(part) for call in planner.looks([full]) for part in _told(planner, full, call)}
    changes = ([m for m in moves if m.changed and m.method.name == name][:5] for name in habits)
    is_hidden = any(sum(_is_unseen(planner, m) for m in some) * 2 > len(some) for some in changes)
    richest = {}
    for name, method in planner.model.methods.items():
        if habits[name].writes and (move := _move(planner, full, method, 900)):
            told = [part for part in _told(planner, full, move.call) if not _is_new(part, 900)]
            old = shown | set(map(repr, leaves(dict(move.call.args))))
            has_news = any(isinstance(each, str | bytes) and repr(each) not in old for each in told)
            varies = len({repr(each.answer) for each in moves if each.method is method}) > 1
            if has_news or (is_hidden and varies):
                habits[name] = replace(habits[name], reveals=_runs_dry(planner, full, move.call))
                richest[name] = has_news, len(told)
    # A pop must come before a clear, which would leave it nothing to show.
    order = sorted(habits, key=lambda name: richest.get(name, (False, 0)), reverse=True)
    return replace(planner, habits={name: habits[name] for name in order})


def _told(planner: Planner, state: State, call: ModelCall) -> list[Any]:
    return list(parts(planner.model.results(state, call)[0][1]))


def _is_new(part: Any, serial: int) -> bool:
    return isinstance(part, Chosen) and part.call == serial


def _is_unseen(planner: Planner, move: _Move) -> bool:
    """Whether no read tells the state after a write from the one before it."""
    results, both = planner.model.results, (move.before, move.after)
    return planner.habits[move.method.name].writes and all(
        len({repr(results(state, call)[0][1]) for state in both}) == 1
        for call in planner.looks(both)
    )


def _runs_dry(planner: Planner, state: State, call: ModelCall) -> int:
    """How often to repeat a call: once if it never stops changing things, like a counter."""
    for serial in count(901):
        results = planner.model.results(state, replace(call, serial=serial))
        if not results or results[0][0].holds_same(state):
            return 1000
        if serial > 960:
            break
        state = results[0][0]
    return 1


def _views(planner: Planner, full: State, method: Method) -> list[Choices]:
    """The choices with which an answer is longest, for each option that has to be given."""

    def length(choices: Choices) -> int:
        call = planner.call(full, method, choices, 0)
        return len(_told(planner, full, call)) if call and not call.unusual else -1

    best: Choices = {}
    for shape in method.parameters:
        if any(each.sort in ("int", "float", "samples", "options") for each in shape.all):
            # Later numbers are relative to the state, and the last fixed one is the largest.
            fixed = choices_for(shape)[: 7 + shape.optional if shape.sort != "samples" else None]
            tries = [{**best, shape.name: each} for each in fixed]
            longest = max(map(length, tries))
            if length(best) < longest:
                best = [each for each in tries if length(each) == longest][-1]
    required = [each for each in method.parameters if each.sort == "options" and not each.optional]
    others: list[Choices] = [
        {**best, each.name: choice} for each in required for choice in choices_for(each)
    ]
    return others[:6] or [best]
