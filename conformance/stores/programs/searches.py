"""Which programs are run: a tour of each feature, and then actions drawn at random."""

from collections.abc import Iterator

from conformance.core.scenario import Step, step
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores.programs.client import RULE, ProgramClient, program_of

_REOPEN = step("reopen")
_ACTIONS_IN_A_PROGRAM = 6


def searches(setup: Setup) -> Iterator[Search]:
    if setup.spec.program:
        yield Search("programs", (RULE,), ProgramClient, _explore)


def _explore(searcher: Searcher) -> None:
    if searcher.backend != "asyncio":
        searcher.outcome.tally.untried[RULE] = "the framework's own loop is run on asyncio"
        return
    spec, budget = searcher.setup.spec, searcher.budget
    try:
        program = program_of(spec)
    except ImportError as error:
        searcher.outcome.tally.untried[RULE] = f"programs do not run on this release: {error}"
        return
    restarts = searcher.setup.durable and not searcher.violated("survives-reopen")
    tours = (*program.tours(spec), *(program.long_tours(spec) if budget.thorough else ()))
    lost = 0
    for tour in tours:
        # The shrinker removes the restarts that a failure does not need.
        steps = (each for action in tour for each in (action, *[_REOPEN] * restarts))
        lost += searcher.play(*steps).checker.has_lost_track
    if 2 * lost >= len(tours):
        tally = searcher.outcome.tally
        tally.untried[RULE] = f"most programs do not run on this release: {tally.notes[RULE]}"
    for _ in range(budget.examples // 2):
        searcher.play(*_drawn(searcher, restarts=restarts))


def _drawn(searcher: Searcher, *, restarts: bool) -> Iterator[Step]:
    spec, random = searcher.setup.spec, searcher.random
    actions = program_of(spec).actions(spec)
    first, *_ = actions  # which makes the data that the others work on, and so is drawn most
    for op in (first, *random.choices([first, *actions], k=_ACTIONS_IN_A_PROGRAM - 1)):
        pools = {"key": "aaab", **actions[op]}
        yield Step(op, {name: random.choice(pool) for name, pool in pools.items()})
        if restarts and random.random() < 0.3:
            yield _REOPEN
