"""What every family's Hypothesis machine shares, and how a check runs one.

A rule hands its step to a client, which performs it in the sandbox at once. The invariant then asks
whether the history so far breaks any rule. Hypothesis is slow to import, so this module is imported
lazily.
"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar, Protocol

import hypothesis
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from conformance.core.history import History
from conformance.core.scenario import Step
from conformance.running.client import Client
from conformance.sandbox.sandbox import Sandbox
from conformance.search.searching import Searcher

type Steps = st.SearchStrategy[Step]


class Owner(Protocol):
    """Whoever runs a machine: a check, or the user's own test."""

    def begin(self, client_class: type[Client]) -> Client:
        """A client on a new, empty subject."""

    def broke(self, client: Client) -> None:
        """The client's history breaks a rule."""

    def end(self, client: Client) -> None:
        """The client has played its last step, and is closed."""


class Machine(RuleBasedStateMachine):
    """A store is tried alone, in a run and as a seam, so one example may have several clients."""

    owner: ClassVar[Owner]
    main_client: ClassVar[type[Client]]

    def __init__(self) -> None:
        super().__init__()
        self._clients: dict[type[Client], Client] = {}

    def client(self, client_class: type[Client]) -> Any:
        if client_class not in self._clients:
            self._clients[client_class] = self.owner.begin(client_class)
        return self._clients[client_class]

    def perform(self, client_class: type[Client], *steps: Step) -> None:
        self.client(client_class).advance(steps)

    @property
    def history(self) -> History:
        """What has happened in this example so far."""
        history: History = self.client(self.main_client).history
        return history

    @property
    def path(self) -> Path:
        """The folder that the subject has been given in this example."""
        path: Path = self.client(self.main_client).path
        return path

    @invariant()
    def no_rule_is_broken(self) -> None:
        for client in self._clients.values():
            if client.violation:
                self.owner.broke(client)

    def teardown(self) -> None:
        """The last look reads everything back, so it may break a rule too."""
        sound = [each for each in self._clients.values() if not each.violation]
        with ExitStack() as ending:
            for client in self._clients.values():
                ending.callback(self.owner.end, client)
                ending.callback(client.conclude)
        for client in sound:
            if client.violation:
                self.owner.broke(client)


def fault_rule(name: str, client_class: type[Client], steps: Steps) -> Any:
    """A rule that performs one of a fault's steps."""

    def put_in(self: Machine, fault: Step) -> None:
        self.perform(client_class, fault)

    put_in.__name__ = put_in.__qualname__ = name
    return rule(fault=steps)(put_in)


def step_of(op: str, /, *inner: Steps, **args: Any) -> Steps:
    """Steps round `inner`. An argument is a strategy, or a sequence with the simplest first."""
    drawn = st.fixed_dictionaries({name: _strategy(each) for name, each in args.items()})
    return st.builds(Step, st.just(op), drawn, st.tuples(*inner))


def call_of(op: str, /, **args: Any) -> Steps:
    """Like `step_of`, but any argument may be left out, and then takes its simplest value."""
    optional = {name: _strategy(each) for name, each in args.items()}
    return st.builds(Step, st.just(op), st.fixed_dictionaries({}, optional=optional))


def _strategy(choices: Any) -> st.SearchStrategy[Any]:
    return choices if isinstance(choices, st.SearchStrategy) else st.sampled_from(choices)


def generating(examples: int, steps: int = 1) -> hypothesis.settings:
    """Every setting is given, or the user's profile, or the one for CI, would fill the gaps."""
    return hypothesis.settings(
        max_examples=examples,
        stateful_step_count=steps,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        report_multiple_bugs=False,
        print_blob=False,
        backend="hypothesis",
    )


def draw[T](strategy: st.SearchStrategy[T], count: int, seed: int) -> list[T]:
    drawn: list[T] = []

    @hypothesis.seed(seed)
    @generating(count)
    @hypothesis.given(strategy)
    def collect(value: T) -> None:
        drawn.append(value)

    collect()
    return drawn


def draw_for[T](searcher: Searcher, strategy: st.SearchStrategy[T], count: int) -> list[T]:
    """Examples that owe nothing to each other.

    Hypothesis begins with the plainest example, and later spends half of a run on near copies of
    earlier ones. A search has few scenarios to spend, so each is the second of a run of its own.
    """
    _use_the_kits_cache(searcher)
    return [draw(strategy, 2, searcher.random.getrandbits(32))[-1] for _ in range(count)]


def _use_the_kits_cache(searcher: Searcher) -> None:
    """Hypothesis takes seconds to build its Unicode tables, and keeps them in the working folder.
    One cache for all of a user's projects spares each the wait, and a stray folder."""
    if not searcher.setup.cannot_fork:  # in the user's own process, the setting is theirs
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        set_hypothesis_home_dir(Path(cache, "seam-conformance"))


class _InACheck:
    """Hypothesis would stop at the first failure, and take one that does not repeat for an error
    of the test's. So here a failure goes to the searcher, which shrinks it, and the run goes on."""

    def __init__(self, searcher: Searcher) -> None:
        self.sandboxes: dict[type[Client], Sandbox] = {}
        self.end = searcher.end
        self.is_at_plainest_example = False
        self._searcher = searcher

    def begin(self, client_class: type[Client]) -> Client:
        if self.is_at_plainest_example:
            self.is_at_plainest_example = False
            hypothesis.reject()
        if client_class not in self.sandboxes:
            self.sandboxes[client_class] = self._searcher.setup.sandbox(self._searcher.backend)
        return self._searcher.begin(client_class, self.sandboxes[client_class])

    def broke(self, client: Client) -> None:
        pass


def run_in_a_check(
    searcher: Searcher, machine: Callable[[Owner], type[Machine]], examples: int, steps: int
) -> None:
    """Each example has a run of its own, for the reason that `draw_for` gives."""
    _use_the_kits_cache(searcher)
    owner = _InACheck(searcher)
    try:
        machine_class, settings = machine(owner), generating(1, steps)
        for _ in range(examples):
            owner.is_at_plainest_example = True
            seeded = hypothesis.seed(searcher.random.getrandbits(32))(machine_class)
            run_state_machine_as_test(seeded, settings=settings)
    finally:
        for sandbox in owner.sandboxes.values():
            sandbox.stop()
