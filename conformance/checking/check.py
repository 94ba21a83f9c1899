"""The steps of a check and of a replay, from inspecting the subject to the report."""

import os
import secrets
import shlex
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from conformance.checking import planning, replaying, scheduling, verdicts
from conformance.checking.inspection import forking, inspect_subject
from conformance.core import passwords, targets
from conformance.core.results import Counterexample, Report, Result, Verdict
from conformance.core.rules import RULES, rules_for
from conformance.core.subject import Factory, Subject, UsageError, as_subject, require_choice
from conformance.running.setup import Setup
from conformance.sandbox.scratch import scratch_folder
from conformance.search import replays
from conformance.search.findings import Finding
from conformance.search.searching import Outcome


@dataclass(frozen=True)
class Job:
    """How the command, pytest or the gate wants a subject checked."""

    subject: Subject
    name: str
    target: str | None = None  # loads the subject again, for replays
    rules: Collection[str] = ()  # empty for all
    jobs: int | None = None
    cannot_fork: str | None = None
    replay_command: str | None = None  # with "{}" for the file
    exit_first: bool = False
    accepted: Sequence[replays.Replay] = ()  # known failures, tried first like the saved ones
    on_finding: Callable[[str], None] = lambda line: None  # told of each as it is found
    progress: scheduling.Progress = lambda done, total, search: None

    def command_to_replay(self, file: str) -> str:
        if self.replay_command:
            return self.replay_command.replace("{}", shlex.quote(file))
        command = f"seam-conformance replay {shlex.quote(file)}{_server_options(self.subject)}"
        return command if self.target else f"{command} --target MODULE:FACTORY"


def _server_options(subject: Subject) -> str:
    """A replay file names no server, so that playing one connects only where its user says."""
    if not subject.server:
        return ""
    url = "URL" if passwords.passwords_in(subject.server) else shlex.quote(subject.server)
    crash = targets.name_of(subject.crash_server)
    return f" --server {url}" + (f" --crash-server {shlex.quote(crash)}" if crash else "")


def check(
    subject: Subject | Factory,
    /,
    *,
    rules: Collection[str] = (),
    jobs: int | None = None,
    exit_first: bool = False,
    **options: Any,
) -> Report:
    """Check what a factory makes. The options are those of `Subject`.

    Raises `UsageError` if an option is wrong or the subject cannot be opened.
    """
    job = named_job(as_subject(subject, **options))
    rules = [rules] if isinstance(rules, str) else rules
    return run(replace(job, rules=rules, jobs=jobs, exit_first=exit_first))


def named_job(subject: Subject) -> Job:
    target = targets.name_of(subject.factory)
    return Job(subject, target or targets.label_of(subject.factory), target)


def run(job: Job) -> Report:
    started = time.monotonic()
    with prepared(job) as (setup, skips):
        rules = [rule for rule in RULES if rule in (job.rules or rules_for(setup.kind))]
        excluded = _excluded(setup, rules)
        backends = [backend for backend, skip in skips.items() if not skip]
        setup = replace(setup, rules=set(rules) - excluded.keys(), exit_first=job.exit_first)
        saved = [*job.accepted, *replays.saved_for(job.name)]
        outcomes = scheduling.explore(
            setup, backends, saved, job.jobs, job.progress, job.on_finding
        )
        if forking.is_to_blame(setup, outcomes):
            return run(replace(job, cannot_fork=forking.NEEDS_A_THREAD))
    both = len(backends) > 1 and not job.subject.backends
    if both and verdicts.only_runs_on_asyncio(outcomes["trio"], outcomes["asyncio"]):
        skips["trio"] = "it does not run on trio (it calls asyncio)"
    if all(each.advice for outcome in outcomes.values() for each in outcome.findings):
        outcomes[backends[0]].tally.doubts |= setup.seen_in_trial

    def result(rule: str, backend: str) -> Result:
        if reason := skips[backend] or excluded.get(rule):
            # Whoever asks for power loss must not be told that all is well without it.
            promised = rule == "survives-power-loss" and job.subject.durability == "power"
            if promised and not skips[backend] and rule in rules_for(setup.kind):
                return Result(rule, backend, Verdict.INCONCLUSIVE, message=f"not tried: {reason}")
            return Result(rule, backend, Verdict.SKIPPED, message=reason)
        return judgements[backend].result(rule)

    judgements = {b: _judge(job, setup, b, outcome) for b, outcome in outcomes.items()}
    results = tuple(result(rule, backend) for rule in rules for backend in skips)
    fitting = setup.spec.warnings if setup.spec else ()
    return Report(
        subject=job.name,
        kind=setup.kind,
        seed=setup.seed,
        profile=job.subject.profile,
        durability=job.subject.durability,
        results=results,
        warnings=(*verdicts.unreproduced(job.subject, results), *fitting),
        advice=tuple(a for b in judgements if not skips[b] for a in judgements[b].advice()),
        packages=setup.packages,
        seconds=time.monotonic() - started,
    )


def replay(job: Job, saved: replays.Replay, *, silent: bool = True, debug: bool = False) -> Report:
    """Play one saved failure. The first result is for the rule that it broke."""
    with prepared(job_for_replay(job, saved), for_replay=True) as (setup, _):
        results, advice = replaying.results_of(setup, saved, silent=silent, debug=debug)
    about = job.name, saved.kind, saved.seed, "replay", saved.durability
    return Report(*about, tuple(results), advice=advice, packages=setup.packages)


def job_for_replay(job: Job, saved: replays.Replay) -> Job:
    like, thread_safe = job.subject.like, job.subject.thread_safe or saved.thread_safe
    subject = replace(
        job.subject,
        kind=saved.kind,
        like=like or (targets.load(saved.like) if saved.like else None),
        thread_safe=thread_safe,
        seed=saved.seed,
        durability=saved.durability,
        backends=[saved.backend],
    )
    return replace(job, subject=subject)


@contextmanager
def prepared(
    job: Job, *, for_replay: bool = False
) -> Iterator[tuple[Setup, dict[str, str | None]]]:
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
        yield inspect_subject(setup, for_replay=for_replay)


def _excluded(setup: Setup, rules: Sequence[str]) -> dict[str, str]:
    """The rules that cannot be checked on this subject, each with the reason."""
    foreign = [rule for rule in rules if rule not in rules_for(setup.kind)]
    reason = f"it does not apply to a {setup.kind}"
    return planning.not_applicable(setup) | dict.fromkeys(foreign, reason)


def _judge(job: Job, setup: Setup, backend: str, outcome: Outcome) -> verdicts.Judgement:
    def save(finding: Finding) -> Counterexample:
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
            like=targets.name_of(job.subject.like),
            thread_safe=job.subject.thread_safe,
        )
        file = str(saved.save())
        return replace(finding.counterexample, replay=file, command=job.command_to_replay(file))

    rules = [rule for rule in RULES if rule in setup.rules]
    return verdicts.Judgement(job.subject, backend, outcome, rules, save)
