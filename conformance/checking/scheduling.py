"""Running a subject's searches in waves, over worker processes and back ends."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from conformance.checking import planning
from conformance.core import profiles
from conformance.core.results import NOT_REACHED
from conformance.running.setup import Setup
from conformance.sandbox import workers
from conformance.sandbox.sandbox import Sandbox
from conformance.search.findings import finding_in, play_again, under
from conformance.search.replays import Replay
from conformance.search.searching import Outcome, Search, Searcher

Progress = Callable[[int, int, str], None]  # searches done, of how many, and the last one's name


def explore(
    setup: Setup,
    backends: Sequence[str],
    saved: Sequence[Replay],
    jobs: int | None,
    progress: Progress,
    on_finding: Callable[[str], None],
) -> dict[str, Outcome]:
    """Back ends learn nothing from each other, so each gets the verdicts that it would alone."""
    outcomes = {backend: Outcome() for backend in backends}
    plan = [(backend, search) for backend in backends for search in _plan(setup, backend, saved)]
    results: dict[int, Outcome | None] = {}  # by place in the plan

    def stops(place: int) -> bool:
        found = outcome.findings if (outcome := results[place]) else []
        return any(each.ends_check(setup, plan[place][0]) for each in found)

    for wave in sorted({search.wave for _, search in plan}):
        due = [
            place
            for place, (backend, search) in enumerate(plan)
            if search.wave == wave and (wave <= 0 or not _only_hangs(outcomes[backend]))
        ]
        due.sort(key=lambda place: not plan[place][1].long)
        searchers = [Searcher(setup, *plan[p], outcomes[plan[p][0]].findings) for p in due]
        with closing(run_all(setup, searchers, jobs)) as running:
            for index, outcome in running:
                results[due[index]] = outcome
                for each in outcome.findings if outcome else ():
                    if each.rules[0] in setup.rules and not each.advice:
                        on_finding(f"{each.rules[0]}: {each.counterexample.message}")
                progress(len(results), len(plan), plan[due[index]][1].name)
                if stops(due[index]):
                    break
        for place in sorted(results.keys() & due):  # in plan order, whichever ended first
            _merge(outcomes[plan[place][0]], plan[place][1], results[place])
        if any(map(stops, results)):
            for place, (backend, search) in enumerate(plan):
                if place not in results or stops(place):
                    outcomes[backend].tally.untried |= dict.fromkeys(search.rules, NOT_REACHED)
            break
    return outcomes


def _merge(total: Outcome, search: Search, outcome: Outcome | None) -> None:
    if outcome:
        total.tally.add(outcome.tally)
        total.findings += outcome.findings
    else:
        total.tally.doubts |= dict.fromkeys(search.rules, "a worker was killed")


def _plan(setup: Setup, backend: str, saved: Sequence[Replay]) -> Iterator[Search]:
    for each in saved:
        if each.backend == backend and _still_applies(each, setup):
            yield _replaying(each)
    names = {}
    for profile in profiles.up_to(setup.subject.profile):
        names[profile] = {search.name for search in planning.searches(setup.at(profile), backend)}
    for search in planning.searches(setup, backend):
        if not setup.rules.isdisjoint(search.rules):
            yield replace(search, profiles=tuple(p for p in names if search.name in names[p]))


def _still_applies(saved: Replay, setup: Setup) -> bool:
    steps = (inner for step in saved.steps for inner in step.walk())
    samples = [step.args["sample"] for step in steps if "sample" in step.args]
    withdrawn = setup.kind != "parser" and any(each not in setup.samples for each in samples)
    alike = (saved.kind, saved.durability) == (setup.kind, setup.subject.durability)
    wanted = saved.rule in setup.rules and not planning.why_unplayable(setup, saved)
    return alike and wanted and not withdrawn


def _replaying(saved: Replay) -> Search:
    client = planning.client_named(saved.player)

    def explore(searcher: Searcher) -> None:
        sandbox = searcher.setup.sandbox(searcher.backend, real_time=True)
        with suppress(Exception):  # the subject may not be what the steps assume
            plays = play_again(searcher.setup, sandbox, client, saved.steps, under(saved.rule), 2)
            searcher.outcome.findings += filter(None, [finding_in(plays)])

    crashes = any(inner.op == "crash_server" for step in saved.steps for inner in step.walk())
    return Search("saved failures", (saved.rule,), client, explore, wave=-1, exclusive=crashes)


def _only_hangs(so_far: Outcome) -> bool:
    """No call has ever ended, so each further search would only wait."""
    hangs = any("no-hang" in each.rules and not each.advice for each in so_far.findings)
    return hangs and not so_far.tally.exercised["no-hang"]


def run_all(
    setup: Setup, searchers: list[Searcher], jobs: int | None
) -> Generator[tuple[int, Outcome | None]]:
    if setup.cannot_fork or any(searcher.is_exclusive for searcher in searchers):
        return ((index, searcher.run()) for index, searcher in enumerate(searchers))
    spares: dict[str, Sandbox] = {}  # each worker has its own copy

    def stop_spares() -> None:
        for sandbox in spares.values():
            sandbox.stop()

    runs = [partial(searcher.run, spares) for searcher in searchers]
    return workers.run_all(runs, jobs or workers.default_width(), stop_spares)
