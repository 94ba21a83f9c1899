"""Hypothesis machines whose rules choose steps. Imported late: Hypothesis is slow to load."""

import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, Protocol

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from conformance.engine import dice
from conformance.engine.exploring import Explorer
from conformance.engine.player import Player, Setup, Violation
from conformance.engine.scenario import Step

_BATCH = 30  # examples: Hypothesis holds on to each until its run ends

Moves = Mapping[str, st.SearchStrategy[Step]]


class Session(Protocol):
    def take(self, step: Step) -> None: ...

    def end(self) -> None: ...


def build(name: str, moves: Moves, begin: Callable[[], Session]) -> type[RuleBasedStateMachine]:
    class Machine(RuleBasedStateMachine):
        def __init__(self) -> None:
            super().__init__()
            self.session = begin()

        def teardown(self) -> None:
            self.session.end()

    def as_rule(move: str, steps: st.SearchStrategy[Step]) -> Any:
        def take(self: Machine, step: Step) -> None:
            self.session.take(step)

        take.__name__ = take.__qualname__ = move
        return rule(step=steps)(take)

    return type(name, (Machine,), {move: as_rule(move, steps) for move, steps in moves.items()})


def step_of(op: str, /, *inner: st.SearchStrategy[Step], **pools: Any) -> st.SearchStrategy[Step]:
    """Steps with arguments from `pools`: strategies, or sequences with the simplest first."""
    drawn = {name: pool for name, pool in pools.items() if isinstance(pool, st.SearchStrategy)}
    listed = {name: pool for name, pool in pools.items() if name not in drawn}

    def decode(choice: int) -> Step:
        args = {}
        for name, pool in listed.items():
            choice, index = divmod(choice, len(pool))
            args[name] = pool[index]
        return Step(op, args)

    def complete(parts: tuple[Any, ...]) -> Step:
        step, *rest = parts
        return Step(op, step.args | dict(zip(drawn, rest, strict=False)), tuple(rest[len(drawn) :]))

    # One draw chooses from all the sequences at once: draws are most of a step's cost.
    steps = st.integers(0, math.prod(map(len, listed.values())) - 1).map(decode)
    return st.tuples(steps, *drawn.values(), *inner).map(complete) if drawn or inner else steps


def generating(examples: int, steps: int = 1, backend: str = "hypothesis") -> hypothesis.settings:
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
        backend=backend,
    )


def explore(explorer: Explorer, moves: Moves, *, steps: int | None = None) -> None:
    """Hypothesis chooses. The explorer plays and shrinks, so one fault does not end the search."""

    class Collecting(list[Step]):
        take = list.append

        def end(self) -> None:
            explorer.play(*self)

    budget, backend = explorer.budget, dice.backend(explorer.random)
    machine = build("Machine", moves, Collecting)
    for done in range(0, budget.examples, _BATCH):
        examples = min(budget.examples - done, _BATCH)
        settings = generating(examples, steps or budget.steps, backend)
        run_state_machine_as_test(machine, settings=settings)


def draw(strategy: st.SearchStrategy[Any], count: int, seed: int) -> list[Any]:
    drawn: list[Any] = []

    @hypothesis.seed(seed)
    @generating(count)
    @hypothesis.given(strategy)
    def collect(value: Any) -> None:
        drawn.append(value)

    collect()
    return drawn


class LiveSession:
    """Plays each step at once and raises at a violation, so that Hypothesis itself shrinks."""

    def __init__(self, setup: Setup, player: type[Player], backend: str, exits: ExitStack) -> None:
        def matters(violation: Violation) -> bool:
            return not setup.subject.reasons_known(violation.rules[0], backend)

        stage = setup.stage(backend)
        self._player = player(setup, stage, matters)
        self._over = False
        self._exits = exits
        exits.callback(stage.stop)
        exits.callback(self._player.close)

    def take(self, step: Step) -> None:
        self._judge(lambda: self._player.perform(step))

    def end(self) -> None:
        with self._exits:
            self._judge(self._player.finish)

    def _judge(self, action: Callable[[], None]) -> None:
        if self._over:
            return
        self._over = True
        with self._player.judging():
            action()
            self._over = False
        if found := self._player.violation:
            facts = [f"got:    {found.got}", f"wanted: {found.wanted}"] if found.got else []
            lines = [f"{' and '.join(found.rules)}: {found.message}", *self._player.lines, *facts]
            raise AssertionError("\n    ".join([*lines, found.traceback or ""]).rstrip())
