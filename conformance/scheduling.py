"""Running a subject's probes in waves, over worker processes and back ends."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from conformance import planning
from conformance.engine import workers
from conformance.engine.exploring import Explorer, Outcome, Probe
from conformance.engine.findings import Finding, reproduce
from conformance.engine.player import Setup
from conformance.engine.replays import Replay
from conformance.engine.scenario import Scenario
from conformance.engine.stage import Stage
from conformance.subject import require_choice

Progress = Callable[[int, int, str], None]  # probes done, of how many, and the last one's name
Batch = Sequence[tuple[str, Probe]]  # each with its back end


def explore(
    setup: Setup,
    backends: Sequence[str],
    saved: Sequence[Replay],
    jobs: int | None,
    progress: Progress,
) -> dict[str, Outcome]:
    outcomes = {backend: Outcome() for backend in backends}
    plan = [
        (backend, probe)
        for backend in backends
        for probe in _plan(setup, backend, backends[0], saved)
    ]
    done = 0

    def run(batch: Batch) -> None:
        nonlocal done
        explorers = [Explorer(setup, b, probe, outcomes[b].findings) for b, probe in batch]
        finished: dict[int, Outcome | None] = {}
        for index, outcome in run_all(setup, explorers, jobs):
            finished[index] = outcome
            done = min(done + 1, len(plan))
            progress(done, len(plan), batch[index][1].name)
        for index, (backend, probe) in enumerate(batch):  # in plan order, whichever ended first
            if outcome := finished[index]:
                outcomes[backend].tally.add(outcome.tally)
                outcomes[backend].findings += outcome.findings
            else:
                outcomes[backend].tally.doubts |= dict.fromkeys(probe.rules, "a worker was killed")

    for wave in sorted({probe.wave for _, probe in plan}):
        earlier = {backend: len(outcome.findings) for backend, outcome in outcomes.items()}
        run(
            [
                (b, probe)
                for b, probe in plan
                if probe.wave == wave and _worthwhile(probe, outcomes[b])
            ]
        )
        news = [found for b in backends for found in outcomes[b].findings[earlier[b] :]]
        run(list(_cross_checks(news, outcomes)))
    return outcomes


def play_saved(setup: Setup, saved: Replay, *, silent: bool = True) -> Finding | None:
    require_choice("player in the replay file", saved.player, planning.PLAYERS)
    stage = setup.stage(saved.backend, patient=True)
    stage.silent = silent
    return reproduce(setup, stage, planning.PLAYERS[saved.player], saved.steps, saved.rule)


def _plan(
    setup: Setup, backend: str, first_backend: str, saved: Sequence[Replay]
) -> Iterator[Probe]:
    for each in saved:
        if each.backend == backend and _still_applies(each, setup):
            yield _replaying("saved failures", each.player, each.steps, each.rule, attempts=2)
    for probe in planning.probes(setup, backend):
        if rules := probe.rules & setup.rules:
            asked = replace(probe, rules=rules)
            yield asked if backend == first_backend else _echo(asked, setup)


def _echo(probe: Probe, setup: Setup) -> Probe:
    """The second back end waits for the first one's main findings, as replaying one is quicker
    than finding it again."""
    most = setup.budget.echo if probe.about_data else probe.most
    return replace(probe, wave=2 if probe.wave else 0, most=most)


def _still_applies(saved: Replay, setup: Setup) -> bool:
    steps = (inner for step in saved.steps for inner in step.walk())
    samples = [step.args["sample"] for step in steps if "sample" in step.args]
    withdrawn = setup.kind != "parser" and any(each not in setup.samples for each in samples)
    alike = (saved.kind, saved.durability) == (setup.kind, setup.subject.durability)
    return (
        alike and not withdrawn and saved.rule in setup.rules and saved.player in planning.PLAYERS
    )


def _cross_checks(
    news: Sequence[Finding], outcomes: dict[str, Outcome]
) -> Iterator[tuple[str, Probe]]:
    """What one back end has found is tried on the other, which may have looked less hard."""
    for found in {each.rules: each for each in news}.values():
        probe = _replaying("the other back end", found.player, found.scenario, found.rules[0])
        yield from ((b, probe) for b, outcome in outcomes.items() if _worthwhile(probe, outcome))


def _replaying(
    name: str, player: str, scenario: Scenario, rule: str, attempts: int | None = None
) -> Probe:
    def explore(explorer: Explorer) -> None:
        stage = explorer.setup.stage(explorer.backend, patient=True)
        with suppress(Exception):  # the subject may not be what the steps assume
            found = reproduce(
                explorer.setup, stage, planning.PLAYERS[player], scenario, rule, attempts
            )
            explorer.outcome.findings += [found] if found else []

    return Probe(name, frozenset([rule]), planning.PLAYERS[player], explore, wave=-1)


def _worthwhile(probe: Probe, so_far: Outcome) -> bool:
    violated = {rule for finding in so_far.findings for rule in finding.rules}
    only_hangs = "no-hang" in violated and not so_far.tally.exercised["no-hang"]
    return not only_hangs and not probe.rules <= violated


def run_all(
    setup: Setup, explorers: list[Explorer], jobs: int | None
) -> Iterator[tuple[int, Outcome | None]]:
    if setup.cannot_fork:
        return ((index, explorer.run()) for index, explorer in enumerate(explorers))
    spares: dict[str, Stage] = {}  # each worker has its own copy

    def stop_spares() -> None:
        for stage in spares.values():
            stage.stop()

    runs = [partial(explorer.run, spares) for explorer in explorers]
    return workers.run_all(runs, jobs or workers.cores(), stop_spares)
