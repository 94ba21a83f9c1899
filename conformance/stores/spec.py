"""A storage protocol as the kit sees it: operations, a pure model, and a thin driver.

Sweeps and faults know a protocol through nothing else. A spec is sent to the subject's process with
each command, so it holds only plain data. Its model must share no logic with any implementation.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

from conformance.core.scenario import Scenario, Step
from conformance.core.tracebacks import Raised
from conformance.core.values import same, source
from conformance.core.violations import Violation

UNKNOWN = sentinel("UNKNOWN")  # the answer of a call that never ended


@dataclass(frozen=True)
class Op:
    """Every operation also takes `key`, the id of a run, thread or session."""

    name: str
    pools: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # the simplest value first
    writes: bool = False
    takes_value: bool = False  # it stores any JSON value, given as `value`
    overwrites: bool = False  # landing late would undo a later write
    retryable: bool = False  # the model knows what sending the very same call again does
    iterates: bool = False  # its driver awaits `caller.meanwhile()` between items
    solo: tuple[str, ...] = ()  # arguments that make sense only when the state is certain
    text_only: bool = False  # of all values, it has room only for strings


@dataclass(frozen=True)
class Call:
    """A step made concrete. `paged` marks a read that has a cursor, limit or filter."""

    op: str
    key: str
    args: Mapping[str, Any] = field(default_factory=dict)
    paged: bool = False
    tests: str | None = None  # the rule to blame from here on, if the call itself is a disturbance
    unusual: bool = False  # it has an argument that the subject may refuse


@dataclass(frozen=True)
class Refused:
    """An error that the protocol declares. It is an answer like any other."""

    error: str

    def __repr__(self) -> str:
        return self.error


class Serials(Counter[Hashable]):
    """Numbers that a scenario never repeats, even for a write that did not land."""

    def next(self, *scope: Hashable) -> int:
        self[scope] += 1
        return self[scope]


@dataclass(frozen=True)
class Tour:
    """Writes that take an empty subject to one of the model's rarer cases."""

    steps: Scenario
    is_new_change: bool  # the last changes the data, in a way that no earlier tour's does


class Caller(Protocol):
    """What the kit lends a driver for one call."""

    def owns[T](self, value: T) -> T:
        """Mark an argument or an answer as the caller's, which may change it after the call."""
        ...

    async def meanwhile(self) -> None:
        """Where the body of a loop over results would run."""
        ...


class Spec[State](ABC):
    noun: ClassVar[str]  # what a report calls the subject
    warm_up: ClassVar[
        tuple[Step, ...]
    ]  # leaves some of every kind of data; the plainest write first

    # The arguments of the plainest write that together say where it is stored, outermost first.
    address: ClassVar[tuple[str, ...]] = ("key",)

    # Those of its arguments that are a path of labels, such as a namespace. A step gives one as a
    # list in a list.
    paths: ClassVar[tuple[str, ...]] = ()

    # "module:class" of the `Program` that runs the real framework over the subject, if any.
    program: ClassVar[str | None] = None

    subscribes: bool = False

    # It was learnt from a plain class, which may raise, and whose calls depend on earlier answers.
    is_learnt: ClassVar[bool] = False

    @property
    def is_sync(self) -> bool:
        """Whether the subject never meets an event loop, so that one back end is enough."""
        return False

    @classmethod
    def before_opening(cls, like: type | None, thread_safe: bool) -> Self:
        """The spec as far as the options tell it. This runs in the kit's own process."""
        return cls()

    def shaped_to(self, subject: Any) -> Self:
        """With what can be seen of the subject without calling it."""
        return self

    @classmethod
    async def fit(cls, subject: Any) -> Self:
        """The spec for this subject, with whatever it leaves optional."""
        return cls()

    @classmethod
    def connect(
        cls, open_subject: Callable[..., AbstractAsyncContextManager[Any]]
    ) -> AbstractAsyncContextManager[Any]:
        """A handle. Keyword arguments to `open_subject` go to the factory, after `path`."""
        return open_subject()

    async def subject_in(self, handle: Any) -> Any:
        """The object that the factory made, if `connect` wraps it."""
        return handle

    @property
    @abstractmethod
    def ops(self) -> Sequence[Op]: ...

    @property
    def contenders(self) -> Sequence[Step]:
        """Writes that contend with the one before them, for racing against it."""
        return self.warm_up[:1]

    @property
    def rivals(self) -> Sequence[Scenario]:
        """Writes of which the last two are always raced, however small the budget."""
        return ()

    @property
    def late_retries(self) -> Sequence[Scenario]:
        """A write, others that act on what it stored, and then the first one again."""
        return ()

    def tours(
        self, calls: int, sample: Callable[[Iterable[Step], int], list[Step]]
    ) -> Sequence[Tour]:
        """The most telling first. The search for them may make this many `calls` of the model."""
        return ()

    @property
    def newcomers(self) -> Sequence[Step]:
        """Writes that use a new name each time that they are made."""
        return self.under_new_names(self.warm_up[0])

    def under_new_names(self, write: Step) -> Sequence[Step]:
        """The write with each of its names in turn made new."""
        return ()

    @property
    def hard_cases(self) -> Mapping[str, Sequence[Scenario]]:
        """Scenarios for each rule that no sweep would make. Their steps may take arguments that
        are in no pool, so that a fault which these expose cannot get into other searches."""
        return {}

    @property
    def far_back(self) -> Scenario:
        """Writes for the start of a long log, which a filter on `newest_page` should still find."""
        return ()

    @property
    def newest_page(self) -> Step | None:
        """A read of only the latest entries, whose cost should not grow with the log."""
        return None

    @property
    def not_applicable(self) -> Mapping[str, str]:
        """The rules that cannot apply to this subject, and why."""
        return {}

    @property
    def warnings(self) -> Sequence[str]:
        """What a reader of the report should know about how the spec was fitted."""
        return ()

    @property
    def native_ids(self) -> Sequence[str]:
        """Related ids of the sort that the framework makes itself, which may not be refused."""
        return ()

    @abstractmethod
    def empty(self) -> State: ...

    @abstractmethod
    def resolve(
        self, state: State, op: str, args: Mapping[str, Any], serials: Serials
    ) -> list[Call]:
        """The call that a step means in this state, after any that it needs first. May be none."""

    @abstractmethod
    def apply(self, state: State, call: Call) -> tuple[State, Any]:
        """The model: the next state and the right answer. It changes neither argument."""

    def outcomes(self, state: State, call: Call) -> Sequence[tuple[State, Any]]:
        """Every right result of a call, where the protocol allows more than that of `apply`."""
        return [self.apply(state, call)]

    def explain(self, state: State, call: Call, answer: Any) -> Iterator[State]:
        """Each state that the call may have left if it gave this answer, or an `UNKNOWN` one."""
        for after, wanted in () if isinstance(answer, Raised) else self.outcomes(state, call):
            if answer is UNKNOWN or self.agrees(call, answer, wanted):
                yield after

    def every_look(self, states: Sequence[State], keys: Sequence[str]) -> list[Call]:
        """The reads that show everything stored. The likeliest state comes first."""
        return [call for key in keys for call in self.looks(states[0], key)]

    def revealing(self, state: State, serials: Serials) -> list[Call]:
        """Writes whose answers show what no read does, such as the items in a queue."""
        return []

    def other_looks(self, state: State, key: str) -> list[Call]:
        """Reads to fall back on when those of `looks` are broken, if the protocol has any."""
        return []

    @abstractmethod
    def looks(self, state: State, key: str) -> list[Call]:
        """The plainest reads that show everything stored under `key`."""

    @abstractmethod
    def perform(self, subject: Any, call: Call, caller: Caller) -> Awaitable[Any]:
        """The driver: make the call, and put its answer in the model's terms."""

    def describe(self, call: Call) -> str:
        return source(call.op, call.key, **call.args)

    def comparable(self, call: Call, got: Any, wanted: Any) -> tuple[Any, Any]:
        """Both answers without what the protocol leaves open or changes on purpose."""
        return got, wanted

    def agrees(self, call: Call, got: Any, wanted: Any) -> bool:
        # Most answers are exact, and seeing that is many times quicker than making allowances.
        return same(got, wanted) or same(*self.comparable(call, got, wanted))

    def misnumbered(self, call: Call, got: Any, wanted: Any) -> bool:
        """Whether a wrong answer is a gap or a repeat in sequence numbers."""
        return False

    def witness(self, memory: dict[Any, Any], call: Call, got: Any) -> str | None:
        """What is wrong, if anything, with the parts of an answer that the subject chooses."""
        return None

    def promise(self, rule: str, call: Call | None) -> str | None:
        """For a framework: "documented: where" or "implied: why", for the last call."""
        return None

    def why_only_advice(self, violation: Violation, steps: Scenario) -> str | None:
        """Why neither the framework's promises nor its own use support what these steps found."""
        return None

    def why_unused(self, call: Call) -> str | None:
        """Why the framework never makes such a read, so that a wrong answer is only advice."""
        return None

    def why_no_script(self, state: State) -> str | None:
        """Why a script could not repeat the calls that led to this state, just as they were."""
        return None

    def op(self, name: str) -> Op:
        return next(op for op in self.ops if op.name == name)
