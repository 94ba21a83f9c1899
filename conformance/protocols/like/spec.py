"""The `Spec` for a model, by which every fault and sweep applies to it."""

import inspect
from annotationlib import Format
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice, pairwise
from typing import Any, ClassVar, Self

from conformance.core.scenario import Scenario, Step, step
from conformance.core.subject import UsageError
from conformance.core.tracebacks import Raised
from conformance.protocols import frameworks
from conformance.protocols.like import answers, driver, tours
from conformance.protocols.like.arguments import Address, Given, build, choices_for, safe
from conformance.protocols.like.calls import Planner
from conformance.protocols.like.copies import freeze, thaw
from conformance.protocols.like.freedoms import Chosen
from conformance.protocols.like.model import ModelCall, Raises, State
from conformance.protocols.like.shapes import Method
from conformance.protocols.like.steps import AGAIN, AT, EXACT, NEW, in_steps
from conformance.protocols.like.study import study
from conformance.running.client import Abandoned
from conformance.stores import pools
from conformance.stores.plans import plan_step
from conformance.stores.spec import Call, Caller, Op, Serials, Spec, Tour
from conformance.stores.states import UNKNOWN

_NO_READ = "(no read)"  # sweeps need a read, and a queue may have none
_MOST_ROOM = 12


@dataclass(frozen=True)
class LikeSpec(Spec[State]):
    """A step is named after its method, with brackets, as a method may be called `cancel`."""

    noun = "store"
    is_learnt = True

    # Arguments that make a read go through its pages. That takes several calls, which a write may
    # rightly come between, so such a read is never raced.
    page_walks: ClassVar[tuple[str, ...]] = ()

    model: type = object
    thread_safe: bool = False
    sync: tuple[str, ...] = ()  # the subject's methods that are
    all_sync: bool = False

    def __reduce__(self) -> Any:
        return _spec_from, (freeze((type(self), vars(self))),)

    @classmethod
    def before_opening(cls, like: type | None, thread_safe: bool) -> Self:
        assert like
        study(like)
        return cls(like, thread_safe)

    def shaped_to(self, subject: Any) -> Self:
        """Says what the subject lacks. It calls nothing."""
        subject, methods = self.adapt(subject), self._planner.model.methods
        for method in methods.values():
            self._require(subject, method)
        sync = tuple(name for name in methods if not _is_async(getattr(subject, name)))
        return replace(self, sync=sync, all_sync=len(sync) == len(methods))

    @property
    def is_sync(self) -> bool:
        return self.all_sync

    def _require(self, subject: Any, method: Method) -> None:
        own, model = f"{type(subject).__name__}.{method.name}()", self.model.__name__
        if not callable(function := getattr(subject, method.name, None)):
            raise UsageError(
                f"{type(subject).__name__} lacks {method.name}(), which {model} has: add it, or "
                f"leave it out with `{method.name} = None` in a subclass of {model}"
            )
        names = [each.name for each in method.parameters if each.name != method.rest]
        try:
            signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
            signature.bind(*names[: method.positional], **dict.fromkeys(names[method.positional :]))
        except ValueError:  # it is written in C
            pass
        except TypeError as error:
            problem = f"{own} cannot be called as {model}.{method.name}() is ({error})"
            raise UsageError(f"{problem}: give both the same parameters") from None

    def adapt(self, subject: Any) -> Any:
        """An object with the model's methods, where the real interface has another shape."""
        return subject

    def connect(  # type: ignore[override]
        self, open_subject: Callable[..., AbstractAsyncContextManager[Any]]
    ) -> AbstractAsyncContextManager[Any]:
        if self.is_sync:
            return driver.on_a_thread(open_subject(), shared=self.thread_safe)
        return open_subject()

    @property
    def modelled(self) -> type:
        """The model, less any optional methods that the subject lacks."""
        return self.model

    @property
    def _planner(self) -> Planner:
        return study(self.modelled).planner

    def _method(self, op: str) -> Method:
        return self._planner.model.methods[op.removesuffix("()")]

    @property
    def ops(self) -> Sequence[Op]:
        return _ops(self.modelled, self.page_walks)

    @property
    def warm_up(self) -> tuple[Step, ...]:  # type: ignore[override]
        return tuple(step(f"{name}()") for name in study(self.modelled).warm_up)

    @property
    def address(self) -> tuple[str, ...]:  # type: ignore[override]
        given = self._method(self.warm_up[0].op).parameters
        return tuple(in_steps(each.name) for each in given if self._planner.roles.is_id(each))

    @property
    def paths(self) -> tuple[str, ...]:  # type: ignore[override]
        given, roles = self._method(self.warm_up[0].op).parameters, self._planner.roles
        return tuple(in_steps(s.name) for s in given if s.sort == "many" and roles.is_name(s))

    @property
    def contenders(self) -> Sequence[Step]:
        write = self.warm_up[0]
        others = [step(op.name) for op in self.ops if op.writes and op.name != write.op]
        return write.but(**{AGAIN: True}), write, *others[:2]

    @property
    def rivals(self) -> Sequence[Scenario]:
        """Each write against itself, as when two workers claim one job, and again with each of its
        conditions. Then under two names, for the last of something that runs out, such as seats."""
        writes = [step(op.name) for op in self.ops if op.writes]
        conditional = chain(*map(self._with_conditions, writes))
        found = [[write, write.but(**{AGAIN: True})] for write in chain(writes, conditional)]
        for each in chain(*map(self.under_new_names, writes)):
            found += [[each] * (room + 1)] if (room := self._room_for(each)) else []
        return found

    def _with_conditions(self, write: Step) -> Iterator[Step]:
        """With each argument that makes it work only once, such as an expected version."""
        if self._works_once(write):
            return
        for name, pool in self.op(write.op).pools.items():
            varied = (write.but(**{name: choice}) for choice in pool[1:] if name != AGAIN)
            yield from islice(filter(self._works_once, varied), 1)

    def _works_once(self, write: Step) -> bool:
        *_, before, once, twice = self._states([write, write.but(**{AGAIN: True})])
        return not once.holds_same(before) and twice.holds_same(once)

    def _room_for(self, write: Step) -> int | None:
        """How often it works after the warm-up, if it soon stops working."""
        states = islice(self._states([write] * _MOST_ROOM), len(self.warm_up) - 1, None)
        stops = (
            n for n, (before, after) in enumerate(pairwise(states)) if after.holds_same(before)
        )
        return next(stops, None)

    def _states(self, steps: Scenario) -> Iterator[State]:
        """The model's, after each step of the warm-up and then of these."""
        state = self.empty()
        for serial, each in enumerate([*self.warm_up, *steps], 1):
            if outcome := self.imagine(state, each, serial):
                state = outcome[1]
            yield state

    def imagine(self, state: State, one: Step, serial: int) -> tuple[ModelCall, State, Any] | None:
        """A step's call, and the state and answer that it leads to with no subject there. What a
        subject would choose is made up, so that later steps can pass it back."""
        for planned in plan_step(self, state, one, Serials({("call",): serial - 1})):
            assert isinstance(planned.call, ModelCall)
            after, answer = self.apply(state, planned.call)
            chosen = [each for each in answers.parts(answer) if isinstance(each, Chosen)]
            made_up = {each: f"id{serial}-{place}" for place, each in enumerate(chosen)}
            bound = {**after.bound, **made_up} if made_up else after.bound
            return planned.call, replace(after, bound=bound), answer
        return None

    @property
    def source_files(self) -> set[str]:
        methods = (getattr(self.modelled, name) for name in self._planner.model.methods)
        return {inspect.unwrap(each).__code__.co_filename for each in methods}

    def tours(self, calls: int, sample: tours.Sample) -> Sequence[Tour]:
        return tours.tours(self, calls, sample)

    def under_new_names(self, write: Step) -> list[Step]:
        ids = filter(self._planner.roles.is_id, self._method(write.op).all)
        return [write.but(**{NEW: each.slot}) for each in ids if "[key]" not in each.slot][:3]

    @property
    def late_retries(self) -> Sequence[Scenario]:
        """With any optional name given, since that is how a key against duplicates is passed."""
        found, steps = [], list(self.warm_up)
        for place, write in enumerate(steps):
            names = filter(self._planner.roles.has_id, self._method(write.op).parameters)
            first = write.but(**{in_steps(each.name): 1 for each in names if each.optional})
            between = [each for each in steps[place:] if each != write]
            for op in self.ops:
                if op.writes and op.name != write.op and write not in steps[:place]:
                    again = write.but(**{AGAIN: True})
                    found.append([*steps[:place], first, *between, step(op.name), again])
        return found

    @property
    def not_applicable(self) -> Mapping[str, str]:
        reasons = {
            "paging-is-exact": "a model marks no pages: a wrong one breaks reads-match-writes",
            "cost-stays-flat": "a model marks no appends",
        }
        roles, methods = self._planner.roles, self._planner.model.methods.values()
        shapes = [shape for method in methods for shape in method.all]
        if not any(map(roles.is_id, shapes)):
            reasons["ids-stay-apart"] = "no argument is a string that names something"
        if not any(map(roles.is_payload, shapes)):
            reasons["values-round-trip"] = "no argument is only stored and given back"
        if self.sync:
            reasons["loop-stays-free"] = f"{self.sync[0]}() is sync"
        if self.is_sync:
            reasons |= dict.fromkeys(("cancel-is-atomic", "cancel-passes-through"), "it is sync")
        if self.is_sync and not self.thread_safe:
            reasons["concurrent-calls-serialize"] = "it is sync: thread_safe=True shares a handle"
        return reasons

    def empty(self) -> State:
        return self._planner.model.empty()

    def resolve(
        self, state: State, op: str, args: Mapping[str, Any], serials: Serials
    ) -> list[Call]:
        if op == _NO_READ:
            return []
        method, how = self._method(op), {"key": args["key"]}
        if "value" in args and not pools.is_filler(args["value"]):
            how["value"] = args["value"]
        if not any(how["key"] in family for family in pools.ID_FAMILIES):
            how["key"] = safe(how["key"])
        choices = {s.name: c for s in method.parameters if (c := args.get(in_steps(s.name)))}
        serial = serials.next("call")
        if pinned := self._pinned(state, method, args, f"{how['key']}{serial}"):
            how |= {"pinned": pinned, "narrowly": True}
        plan = self._planner.call if args.get(EXACT) else self._planner.telling
        call = plan(state, method, choices, serial, **how)
        if args.get(AGAIN):
            call = self._planner.again(state, method, call, serials.next("call"))
        if call and any(isinstance(each, str) for each in choices.values()):
            call = replace(call, tests="ids-stay-apart")  # they are parts of an `address`
        return [call] if call else []

    def _pinned(self, state: State, method: Method, args: Mapping[str, Any], name: str) -> Address:
        """The names that a step takes from an earlier write, and the one that gets a new `name`."""
        roles, addresses = self._planner.roles, state.memory.addresses
        earlier = addresses[(args[AT] - 1) % len(addresses)] if args.get(AT) and addresses else {}
        open_ones = (each for each in method.parameters if not args.get(in_steps(each.name)))
        places = {s.place for each in open_ones for s in each.all if roles.is_name(s)}
        new = {each.place: name for each in method.all if each.slot == args.get(NEW)}
        return {place: value for place, value in earlier.items() if place in places} | new

    def apply(self, state: State, call: Any) -> tuple[State, Any]:
        return next(iter(self.outcomes(state, call)), (state, None))

    def outcomes(self, state: State, call: Any) -> Sequence[tuple[State, Any]]:
        return self._planner.model.results(state, call)

    def explain(self, state: State, call: Any, answer: Any) -> Iterator[State]:
        if not (outcomes := self.outcomes(state, call)):
            raise Abandoned  # a fault or a race has led to a call of which nothing is promised
        for after, wanted in outcomes:
            if answer is UNKNOWN:
                yield after
                continue
            for bound in _readings(answer, wanted, after.bound):
                if bound is not after.bound and not call.serial:
                    # Looks share one serial, so what a read chooses afresh is not held against it.
                    bound = {each: value for each, value in bound.items() if each.call}
                if bound == after.bound:
                    yield after
                elif (learnt := replace(after, bound=bound)).keeps_keys_apart():
                    yield learnt

    def agrees(self, call: Call, got: Any, wanted: Any) -> bool:
        return bool(_readings(got, wanted, {}))

    def comparable(self, call: Call, got: Any, wanted: Any) -> tuple[Any, Any]:
        if self.agrees(call, got, wanted):
            return got, wanted  # it is a repeated id that is wrong, so the stand-in has to show
        return answers.side_by_side(got, wanted)

    def looks(self, state: State, key: str) -> list[Call]:
        return self.every_look([state], [key])

    def every_look(self, states: Sequence[State], keys: Sequence[str]) -> list[Call]:
        return list(self._planner.looks(states)) if keys else []

    def revealing(self, state: State, serials: Serials) -> list[Call]:
        return list(self._planner.drain(state, iter(lambda: serials.next("call"), None)))

    def perform(self, subject: Any, call: Any, caller: Caller) -> Awaitable[Any]:
        return driver.perform(subject, self.adapt, self._method(call.op), call, caller)

    def why_no_script(self, state: State) -> str | None:
        counted = all(type(each) is int and each < 10**6 for each in state.bound.values())
        return None if counted else "the subject would choose other ids or times in a new run"

    def describe(self, call: Call) -> str:
        method = self._method(call.op)
        shown = {
            name: answers.brief(answers.flatten(build(each, _for_a_report)))
            for name, each in call.args.items()
        }
        texts = [shown.pop(each.name) for each in method.parameters[: method.positional]]
        texts += [f"*{shown.pop(method.rest)}"] if method.rest else []
        return f"{method.name}({', '.join([*texts, *map('='.join, shown.items())])})"


@dataclass(frozen=True)
class FrameworkSpec(LikeSpec):
    """A framework's protocol: a model, and an adapter that gives a subject the model's methods."""

    like: ClassVar[type]
    interface: ClassVar[str]  # whose documentation makes the promises
    address: ClassVar[tuple[str, ...]] = ("key",)  # the framework makes the other ids itself
    needs: ClassVar[tuple[str, str] | None] = None  # a distribution, and its oldest release

    @classmethod
    def before_opening(cls, like: type | None, thread_safe: bool) -> Self:
        if cls.needs:
            frameworks.require_version(*cls.needs)
        return cls(cls.like, thread_safe)

    def promise(self, rule: str, call: Call | None) -> str:
        return frameworks.IMPLIED.get(rule, f"documented: {self.interface}")


@cache
def _spec_from(pickled: bytes) -> LikeSpec:
    cls, fields = thaw(pickled)
    spec: LikeSpec = cls(**fields)
    return spec


@cache
def _ops(model: type, solo: tuple[str, ...]) -> list[Op]:
    planner, first = study(model).planner, study(model).warm_up[0]
    ops = []
    for name, method in planner.model.methods.items():
        habits = planner.habits[name]
        choices = {in_steps(each.name): choices_for(each) for each in method.parameters}
        choices |= {AGAIN: [False, True]} if habits.writes else {}
        has_room = name == first or any(map(planner.roles.is_payload, method.all))
        ops.append(
            Op(f"{name}()", choices, habits.writes, habits.writes and has_room, habits.overwrites)
        )
    ops += [Op(_NO_READ)] * all(op.writes for op in ops)
    return [replace(op, solo=solo) for op in ops]


def _is_async(function: Any) -> bool:
    """A decorator's plain wrapper round an async method returns an awaitable all the same."""
    return any(
        inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each)
        for each in (function, inspect.unwrap(function))
    )


def _readings(got: Any, wanted: Any, bound: answers.Bound) -> list[answers.Bound]:
    if isinstance(got, Raised) or isinstance(wanted, Raises):
        both = isinstance(got, Raised) and isinstance(wanted, Raises)
        return [bound] if both and wanted.qualified in got.classes else []
    try:
        return answers.readings(got, wanted, bound)
    except answers.TooAmbiguous:
        raise Abandoned from None


def _for_a_report(part: Any) -> Any:
    return answers.restored(part.value) if isinstance(part, Given) else _AnObject()


class _AnObject:
    def __repr__(self) -> str:
        return "object()"
