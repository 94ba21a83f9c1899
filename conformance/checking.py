"""A subject goes in, and a report comes out."""

import os
import secrets
import shlex
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from conformance import planning, scheduling, targets, verdicts
from conformance.engine import replays
from conformance.engine.exploring import Outcome
from conformance.engine.findings import Finding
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

    def command_to_replay(self, file: str) -> str:
        if self.replay_command:
            return self.replay_command.replace("{}", shlex.quote(file))
        command = f"seam-conformance replay {shlex.quote(file)}"
        return command if self.target else f"{command} --target MODULE:FACTORY"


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
    target = targets.name_of(subject.factory)
    name = target or targets.label_of(subject.factory)
    return run(Job(subject, name, target, [rules] if isinstance(rules, str) else rules, jobs))


def machine(
    kind: str, factory: Subject | Factory, /, **options: Any
) -> type[RuleBasedStateMachine]:
    """A Hypothesis machine for the subject, to run under your own settings, in this process."""
    from conformance.engine import machines

    subject = as_subject(factory, kind=kind, **options)
    job = Job(subject, kind, cannot_fork="it runs under Hypothesis")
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
        rules = [rule for rule in RULES if rule in (job.rules or rules_for(setup.kind))]
        excluded = _excluded(setup, rules)
        backends = [backend for backend, skip in skips.items() if not skip]
        setup = replace(setup, rules=set(rules) - excluded.keys())
        saved = list(replays.saved_for(job.name))
        outcomes = scheduling.explore(setup, backends, saved, job.jobs, job.progress)
    if not job.subject.backends and verdicts.only_runs_on_asyncio(outcomes.get("trio", Outcome())):
        skips["trio"] = "it does not run on trio (it calls asyncio)"
    judged = {
        backend: Outcome() if skip else _with_replays(job, setup, backend, outcomes[backend], rules)
        for backend, skip in skips.items()
    }
    results = tuple(
        verdicts.result(job.subject, rule, backend, outcome, skips[backend] or excluded.get(rule))
        for rule in rules
        for backend, outcome in judged.items()
    )
    return Report(
        subject=job.name,
        kind=setup.kind,
        seed=setup.seed,
        profile=job.subject.profile,
        durability=job.subject.durability,
        results=results,
        warnings=tuple(verdicts.unreproduced(job.subject, results)),
        seconds=time.monotonic() - started,
    )


def replay(job: Job, saved: replays.Replay, *, silent: bool = True) -> Report:
    """Play one saved failure. The result holds if it no longer fails."""
    subject = replace(
        job.subject,
        kind=saved.kind,
        backends=[saved.backend],
        seed=saved.seed,
        durability=saved.durability,
    )
    with surveyed(replace(job, subject=subject), replaying=True) as (setup, _):
        try:
            result = verdicts.replayed(saved, scheduling.play_saved(setup, saved, silent=silent))
        except KitError as error:
            result = Result(saved.rule, saved.backend, Verdict.INCONCLUSIVE, message=str(error))
    return Report(job.name, saved.kind, saved.seed, "replay", saved.durability, (result,))


@contextmanager
def surveyed(job: Job, *, replaying: bool = False) -> Iterator[tuple[Setup, dict[str, str | None]]]:
    """The setup, and for each back end the reason to skip it, if there is one."""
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


def _excluded(setup: Setup, rules: Sequence[str]) -> dict[str, str]:
    """The rules that cannot be checked on this subject, each with the reason."""
    foreign = [rule for rule in rules if rule not in rules_for(setup.kind)]
    reason = f"it does not apply to a {setup.kind}"
    return planning.not_applicable(setup) | dict.fromkeys(foreign, reason)


def _with_replays(
    job: Job, setup: Setup, backend: str, outcome: Outcome, rules: Sequence[str]
) -> Outcome:
    """Saves a replay of each finding that the report will show."""

    def save(finding: Finding) -> Finding:
        saved = replays.Replay(
            subject=job.name,
            target=job.target,
            kind=setup.kind,
            durability=job.subject.durability,
            seed=setup.seed,
            backend=backend,
            rule=finding.rules[0],
            player=finding.player,
            steps=finding.scenario,
        )
        file = str(saved.save())
        example = replace(finding.counterexample, replay=file, command=job.command_to_replay(file))
        return replace(finding, counterexample=example)

    shown = {id(finding) for rule in rules for finding in verdicts.shown_under(rule, outcome)}
    findings = [save(each) if id(each) in shown else each for each in outcome.findings]
    return replace(outcome, findings=findings)
