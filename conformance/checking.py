"""A subject goes in, and a report comes out."""

import os
import secrets
import shlex
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from conformance import planning, scheduling, targets, verdicts
from conformance.engine import replays
from conformance.engine.exploring import Outcome
from conformance.engine.player import Setup
from conformance.engine.scratch import scratch_folder
from conformance.engine.stage import KitError
from conformance.results import Report, Result, Verdict
from conformance.rules import RULES, rules_for
from conformance.subject import Factory, Subject, UsageError, as_subject, require_choice
from conformance.surveying import survey

if TYPE_CHECKING:
    from hypothesis.stateful import RuleBasedStateMachine


@dataclass(frozen=True)
class Job:
    """How a door wants a subject checked."""

    subject: Subject
    name: str
    target: str | None = None  # loads the subject again, for replays
    rules: Collection[str] = ()  # empty for all
    jobs: int | None = None
    cannot_fork: str | None = None
    replay_command: str | None = None  # with "{}" for the file
    progress: scheduling.Progress = lambda done, total, probe: None


def check(
    subject: Subject | Factory,
    /,
    *,
    rules: Collection[str] = (),
    jobs: int | None = None,
    **options: Any,
) -> Report:
    """Check what a factory makes. The options are those of `Subject`.

    Raises `UsageError` if an option is wrong or the subject cannot be opened.
    """
    subject = as_subject(subject, **options)
    factory = subject.factory
    target = targets.name_of(factory)
    name = (
        target
        or f"{getattr(factory, '__module__', '')}:{getattr(factory, '__qualname__', 'factory')}"
    )
    return run(Job(subject, name, target, [rules] if isinstance(rules, str) else rules, jobs))


def machine(
    kind: str, factory: Subject | Factory, /, **options: Any
) -> type["RuleBasedStateMachine"]:
    """A Hypothesis machine for the subject, to run under your own settings, in this process."""
    from conformance.engine import machines

    job = Job(
        as_subject(factory, kind=kind, **options), kind, cannot_fork="it runs under Hypothesis"
    )
    with surveyed(job) as (first, backends):
        backend = next(iter(backends))

    def begin() -> machines.LiveSession:
        exits = ExitStack()
        setup = replace(first, scratch=exits.enter_context(scratch_folder()))
        return machines.LiveSession(setup, planning.main_player(setup), backend, exits)

    return machines.build(f"{kind.title().replace('-', '')}Machine", planning.moves(first), begin)


def run(job: Job) -> Report:
    started = time.monotonic()
    with surveyed(job) as (setup, skips):
        applicable = rules_for(setup.kind)
        rules = [rule for rule in RULES if rule in (job.rules or applicable)]
        excluded = planning.not_applicable(setup)
        excluded |= {
            r: f"it does not apply to a {setup.kind}" for r in rules if r not in applicable
        }
        backends = [backend for backend, skip in skips.items() if not skip]
        setup = replace(setup, rules=set(rules) - excluded.keys())
        saved = list(replays.saved_for(job.name))
        outcomes = scheduling.explore(setup, backends, saved, job.jobs, job.progress)
    if (
        "trio" in outcomes
        and not job.subject.backends
        and verdicts.only_runs_on_asyncio(outcomes["trio"])
    ):
        skips["trio"] = "it does not run on trio (it calls asyncio)"
    results: list[Result] = []
    for backend, skip in skips.items():
        outcome = Outcome() if skip else outcomes[backend]
        _save_replays(job, setup, backend, outcome, rules)
        results += [
            verdicts.result(job.subject, r, backend, outcome, skip or excluded.get(r))
            for r in rules
        ]
    return Report(
        subject=job.name,
        kind=setup.kind,
        seed=setup.seed,
        profile=job.subject.profile,
        durability=job.subject.durability,
        results=tuple(sorted(results, key=lambda result: rules.index(result.rule))),
        warnings=tuple(verdicts.unreproduced(job.subject, results)),
        seconds=time.monotonic() - started,
    )


def replay(job: Job, saved: replays.Replay, *, silent: bool = True) -> Report:
    """Play one saved failure. The result holds if it no longer fails."""
    options = {
        "kind": saved.kind,
        "backends": [saved.backend],
        "seed": saved.seed,
        "durability": saved.durability,
    }
    with surveyed(replace(job, subject=as_subject(job.subject, **options)), replaying=True) as (
        setup,
        _,
    ):
        try:
            found = scheduling.play_saved(setup, saved, silent=silent)
        except KitError as error:
            result = Result(saved.rule, saved.backend, Verdict.INCONCLUSIVE, message=str(error))
        else:
            shown = (found.counterexample,) if found else ()
            verdict = Verdict.VIOLATED if found else Verdict.HOLDS
            message = shown[0].message if shown else "the saved steps no longer fail"
            result = Result(saved.rule, saved.backend, verdict, 1, message, shown)
    return Report(job.name, saved.kind, saved.seed, "replay", saved.durability, (result,))


@contextmanager
def surveyed(job: Job, *, replaying: bool = False) -> Iterator[tuple[Setup, dict[str, str | None]]]:
    if targets.LOADING in os.environ:
        raise UsageError("a module calls check() as it is imported: guard that with __name__")
    for rule in job.rules:
        require_choice("rule", rule, RULES)
    if job.jobs is not None and (type(job.jobs) is not int or job.jobs < 1):
        raise UsageError(f"jobs must be 1 or more, not {job.jobs!r}")
    seed = secrets.randbelow(1_000_000) if job.subject.seed is None else job.subject.seed
    cannot_fork = job.cannot_fork if hasattr(os, "fork") else "this platform has no fork()"
    with scratch_folder() as scratch:
        setup = Setup(job.subject, "", scratch, seed, target=job.target, cannot_fork=cannot_fork)
        yield survey(setup, replaying=replaying)


def _save_replays(job: Job, setup: Setup, backend: str, outcome: Outcome, rules: list[str]) -> None:
    shown = [
        f
        for rule in rules
        for f in verdicts.distinct([f for f in outcome.findings if rule in f.rules])
    ]
    for index, finding in enumerate(outcome.findings):
        if not any(finding is each for each in shown):
            continue
        saved = replays.Replay(
            job.name,
            job.target,
            setup.kind,
            job.subject.durability,
            setup.seed,
            backend,
            finding.rules[0],
            finding.player,
            finding.scenario,
        )
        file = str(saved.save())
        template = job.replay_command or "seam-conformance replay {}" + (
            "" if job.target else " --target MODULE:FACTORY"
        )
        command = template.replace("{}", shlex.quote(file))
        outcome.findings[index] = replace(
            finding, counterexample=replace(finding.counterexample, replay=file, command=command)
        )
