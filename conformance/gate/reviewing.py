"""Everything that the gate looks at, for one subject and for the project."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from conformance.checking import check as checking
from conformance.core.results import Report
from conformance.gate import known, outcomes, parameters, reach, samples, seam_changes
from conformance.gate.config import Config, Gated, naming
from conformance.gate.inspecting import Runner, runner_for
from conformance.gate.lock import Baseline, Lock, Surface
from conformance.gate.notices import UPDATE, Notice, Weight
from conformance.report.versions import versions_of


@dataclass(frozen=True)
class Review:
    report: Report
    reach: reach.Reach | None
    baseline: Baseline  # what an update would approve
    notices: list[Notice]


def review_subject(
    gated: Gated,
    approved: Baseline | None,
    *,
    update: bool,
    jobs: int | None,
    progress: Callable[[int, int, str], None],
) -> Review:
    name, notices = gated.name, []
    job = checking.Job(gated.subject, name, gated.target, gated.rules, jobs, progress=progress)
    with naming(f"subject {name}"):
        runner = runner_for(gated.subject)
        if approved and approved.kind != runner.setup.kind:
            notices.append(_other_kind(name, approved.kind, runner.setup.kind))
            approved = None
        before = approved or Baseline(runner.setup.kind, {})
        settings = parameters.portable(runner)
        kept, orphaned = samples.review(name, runner, before.samples) if gated.sampled else ({}, [])
        report, reached = _check(replace(job, accepted=known.accepted(job, before)), runner, gated)
    report, failures, fixed = known.review(job, report, before.known)
    versions = versions_of(report.packages)
    baseline = Baseline(report.kind, outcomes.record(report), settings, failures, kept, versions)
    if approved and not update:
        report, excused = outcomes.excuse(report, approved.verdicts)
        notices += excused
    if report.checked_nothing:
        remedy = "Give it `rules` and a `durability` under which something applies."
        notices.append(Notice(Weight.DOUBT, name, "every rule was skipped", remedy=remedy))
    moved = [*outcomes.review(report, before.verdicts), *fixed, *orphaned]
    notices += [_with_upgrades(each, before.versions, versions) for each in moved]
    if approved:
        notices += parameters.review(name, approved.parameters, settings)
    if reached and gated.floor:
        notices += reach.review(name, reached, gated.floor)
    notices += [Notice(Weight.WARNING, name, warning) for warning in report.warnings]
    warnings = tuple(str(each) for each in notices if each.weight == Weight.WARNING)
    return Review(replace(report, warnings=warnings), reached, baseline, notices)


def review_project(config: Config, seams: dict[str, Surface], lock: Lock) -> Iterator[Notice]:
    """What is gated at all, and the watched modules."""
    names = {gated.name for gated in config.subjects}
    for now, before in ((names, lock.subjects.keys()), (seams.keys(), lock.seams.keys())):
        for name in sorted(now - before):
            remedy = f"Run {UPDATE} and commit the lock, or no change to it can be noticed."
            yield Notice(Weight.CHANGE, name, "it is new to the gate", remedy=remedy)
        for name in sorted(before - now):
            affects = "its users: nothing guards it any more."
            remedy = f"Put it back in pyproject.toml, or approve with {UPDATE}."
            yield Notice(Weight.CHANGE, name, "it is no longer gated", (), affects, remedy)
    for name in sorted(seams.keys() & lock.seams.keys()):
        yield from seam_changes.review(name, lock.seams[name], seams[name])


def _check(job: checking.Job, runner: Runner, gated: Gated) -> tuple[Report, reach.Reach | None]:
    if gated.floor is None:
        return checking.run(job), None
    meter = reach.Meter(runner, gated.source)
    with meter.running():
        report = checking.run(job)
    return report, meter.reach()


def _with_upgrades(notice: Notice, before: dict[str, str], now: dict[str, str]) -> Notice:
    """A verdict that moves when no code of the project's has is usually a dependency's doing."""
    changed = [
        f"{n} {now[n]} (it was {before[n]})" for n in before if now.get(n, before[n]) != before[n]
    ]
    since = [f"This changed with {', '.join(changed)}."] if changed else []
    return replace(notice, details=[*notice.details, *since])


def _other_kind(name: str, before: str, now: str) -> Notice:
    affects = f"everyone who uses it as a {before}."
    remedy = f"Restore its target, or start a new baseline with {UPDATE}."
    return Notice(Weight.CHANGE, name, f"it was a {before}, and is a {now}", (), affects, remedy)
