"""Which programs are run: a tour of each feature, and then programs that Hypothesis draws."""

from collections.abc import Callable, Iterator
from functools import partial

lazy from hypothesis import strategies as st

from conformance.core.scenario import Scenario, Step, step
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores.programs.client import RULE, ProgramClient, program_of
from conformance.stores.programs.program import Program
lazy from conformance.search.machine import draw_for, step_of

_REOPEN = step("reopen")
_LATER_ACTIONS = 5


def searches(setup: Setup) -> Iterator[Search]:
    if setup.spec.program:
        search = partial(Search, rules=(RULE,), client=ProgramClient, long=True)
        yield search("programs", explore=partial(_if_it_runs, _tours_and_drawn))
        if setup.budget.thorough:
            yield search("long programs", explore=partial(_if_it_runs, _long_tours), wave=2)


def _if_it_runs(explore: Callable[[Searcher, type[Program]], None], searcher: Searcher) -> None:
    untried = searcher.outcome.tally.untried
    if searcher.backend != "asyncio":
        untried[RULE] = "the framework's own loop is run on asyncio"
        return
    try:
        program = program_of(searcher.setup.spec)
    except ImportError as error:
        untried[RULE] = f"programs do not run on this release: {error}"
        return
    explore(searcher, program)


def _tours_and_drawn(searcher: Searcher, program: type[Program]) -> None:
    tours, tally = program.tours(searcher.setup.spec), searcher.outcome.tally
    played = (searcher.play(*_with_restarts(searcher, tour)) for tour in tours)
    if 2 * sum(each.checker.has_lost_track for each in played) >= len(tours):
        tally.untried[RULE] = f"most programs do not run on this release: {tally.notes[RULE]}"
    _drawn(searcher, program)


def _long_tours(searcher: Searcher, program: type[Program]) -> None:
    for tour in program.long_tours(searcher.setup.spec):
        searcher.play(*_with_restarts(searcher, tour))


def _drawn(searcher: Searcher, program: type[Program]) -> None:
    actions = program.actions(searcher.setup.spec)
    first, *others = (step_of(op, key="aaab", **pools) for op, pools in actions.items())
    # The first action makes the data that the others work on.
    later = st.tuples(st.booleans(), st.one_of(first, *others))
    programs = st.tuples(first, *[later] * _LATER_ACTIONS)
    for opening, *rest in draw_for(searcher, programs, searcher.budget.examples // 2):
        steps = [opening]
        for after_a_restart, action in rest:
            steps += [*_restart(searcher) * after_a_restart, action]
        searcher.play(*steps)


def _with_restarts(searcher: Searcher, tour: Scenario) -> list[Step]:
    """The shrinker removes those that a failure does not need."""
    return [each for action in tour for each in (action, *_restart(searcher))]


def _restart(searcher: Searcher) -> list[Step]:
    works = searcher.setup.durable and not searcher.violated("survives-reopen")
    return [_REOPEN] if works else []
