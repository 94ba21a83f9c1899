"""Running a subject's probes in waves, over worker processes and back ends."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from conformance import planning, profiles
from conformance.engine import workers
from conformance.engine.exploring import Explorer, Outcome, Probe
from conformance.engine.findings import finding_in, play_again, under
from conformance.engine.player import Setup
from conformance.engine.replays import Replay
from conformance.engine.stage import Stage

Progress = Callable[[int, int, str], None]  # probes done, of how many, and the last one's name

_NOT_REACHED = "not reached: the check stopped at its first violation"


def explore(
    setup: Setup,
    backends: Sequence[str],
    saved: Sequence[Replay],
    jobs: int | None,
    progress: Progress,
) -> dict[str, Outcome]:
    """Back ends learn nothing from each other, so each gets the verdicts that it would alone."""
    outcomes = {backend: Outcome() for backend in backends}
    plan = [(backend, probe) for backend in backends for probe in _plan(setup, backend, saved)]
    results: dict[int, Outcome | None] = {}  # by place in the plan

    def stops(place: int) -> bool:
        found = outcome.findings if (outcome := results[place]) else []
        return any(setup.stops_at(each.rules, plan[place][0]) for each in found)

    for wave in sorted({probe.wave for _, probe in plan}):
        due = [
            place
            for place, (backend, probe) in enumerate(plan)
            if probe.wave == wave and (wave <= 0 or not _only_hangs(outcomes[backend]))
        ]
        explorers = [Explorer(setup, *plan[p], outcomes[plan[p][0]].findings) for p in due]
        with closing(run_all(setup, explorers, jobs)) as running:
            for index, outcome in running:
                results[due[index]] = outcome
                progress(len(results), len(plan), plan[due[index]][1].name)
                if stops(due[index]):
                    break
        for place in filter(results.__contains__, due):  # in plan order, whichever ended first
            _merge(outcomes[plan[place][0]], plan[place][1], results[place])
        if any(map(stops, results)):
            for place, (backend, probe) in enumerate(plan):
                if place not in results or stops(place):
                    outcomes[backend].tally.untried |= dict.fromkeys(probe.rules, _NOT_REACHED)
            break
    return outcomes


def _merge(total: Outcome, probe: Probe, outcome: Outcome | None) -> None:
    if outcome:
        total.tally.add(outcome.tally)
        total.findings += outcome.findings
    else:
        total.tally.doubts |= dict.fromkeys(probe.rules, "a worker was killed")


def _plan(setup: Setup, backend: str, saved: Sequence[Replay]) -> Iterator[Probe]:
    for each in saved:
        if each.backend == backend and _still_applies(each, setup):
            yield _replaying(each)
    names = {}
    for profile in profiles.up_to(setup.subject.profile):
        lower = replace(setup, subject=replace(setup.subject, profile=profile))
        names[profile] = {probe.name for probe in planning.probes(lower, backend)}
    for probe in planning.probes(setup, backend):
        if not setup.rules.isdisjoint(probe.rules):
            yield replace(probe, profiles=tuple(p for p in names if probe.name in names[p]))


def _still_applies(saved: Replay, setup: Setup) -> bool:
    steps = (inner for step in saved.steps for inner in step.walk())
    samples = [step.args["sample"] for step in steps if "sample" in step.args]
    withdrawn = setup.kind != "parser" and any(each not in setup.samples for each in samples)
    alike = (saved.kind, saved.durability) == (setup.kind, setup.subject.durability)
    wanted = saved.rule in setup.rules and not planning.why_unplayable(setup, saved)
    return alike and wanted and not withdrawn


def _replaying(saved: Replay) -> Probe:
    player = planning.PLAYERS[saved.player]

    def explore(explorer: Explorer) -> None:
        stage = explorer.setup.stage(explorer.backend, real_time=True)
        with suppress(Exception):  # the subject may not be what the steps assume
            plays = play_again(explorer.setup, stage, player, saved.steps, under(saved.rule), 2)
            explorer.outcome.findings += filter(None, [finding_in(plays)])

    return Probe("saved failures", (saved.rule,), player, explore, wave=-1)


def _only_hangs(so_far: Outcome) -> bool:
    """No call has ever ended, so each further probe would only wait."""
    hangs = any("no-hang" in finding.rules for finding in so_far.findings)
    return hangs and not so_far.tally.exercised["no-hang"]


def run_all(
    setup: Setup, explorers: list[Explorer], jobs: int | None
) -> Generator[tuple[int, Outcome | None]]:
    if setup.cannot_fork:
        return ((index, explorer.run()) for index, explorer in enumerate(explorers))
    spares: dict[str, Stage] = {}  # each worker has its own copy

    def stop_spares() -> None:
        for stage in spares.values():
            stage.stop()

    runs = [partial(explorer.run, spares) for explorer in explorers]
    return workers.run_all(runs, jobs or workers.cores(), stop_spares)
