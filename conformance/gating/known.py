"""Each `known` violation keeps a replay in the lock, which tells when it has been fixed."""

from dataclasses import replace
from pathlib import Path

from conformance import checking, verdicts
from conformance.engine import replays
from conformance.gating.lock import KnownFailure, step_lines
from conformance.gating.notices import UPDATE, Notice, Weight
from conformance.results import Report, Result, Verdict


def entry_of(result: Result) -> str:
    return f"{result.rule}[{result.backend}]"


def review(
    job: checking.Job, report: Report, approved: dict[str, KnownFailure]
) -> tuple[Report, dict[str, KnownFailure], list[Notice]]:
    """The report with what only a saved replay showed, and the replays to keep."""
    results, kept, notices = [], {}, []
    for result in report.results:
        entry = entry_of(result)
        saved = approved.get(entry)
        if saved and result.verdict not in (Verdict.SKIPPED, Verdict.VIOLATED):
            again = _replay(job, report, result, saved)
            if again.verdict == Verdict.VIOLATED or (saved.race and result.counterexamples):
                result, kept[entry] = _still_broken(job, result, again), saved
            elif job.subject.reason_known(result.rule, result.backend):
                notices.append(_no_longer_fails(job.name, result, again))
        if result.verdict == Verdict.KNOWN and entry not in kept:
            kept[entry] = _failure_of(result)
        results.append(result)
    stale = verdicts.unreproduced(job.subject, report.results)
    warnings = [each for each in report.warnings if each not in stale]
    warnings += [] if notices else verdicts.unreproduced(job.subject, results)
    return replace(report, results=tuple(results), warnings=tuple(warnings)), kept, notices


def _replay(job: checking.Job, report: Report, result: Result, saved: KnownFailure) -> Result:
    replay = replays.Replay(
        subject=job.name,
        target=job.target,
        kind=report.kind,
        durability=report.durability,
        seed=report.seed,
        backend=result.backend,
        rule=result.rule,
        player=saved.player,
        steps=saved.scenario,
    )
    try:
        return checking.replay(job, replay).results[0]
    except Exception as error:  # the subject or the kit has changed beyond what the steps assume
        return Result(result.rule, result.backend, Verdict.INCONCLUSIVE, message=repr(error))


def _still_broken(job: checking.Job, result: Result, again: Result) -> Result:
    if result.verdict == Verdict.KNOWN:
        return result
    reason = job.subject.reason_known(result.rule, result.backend)
    return replace(again, verdict=Verdict.KNOWN, message=reason) if reason else again


def _failure_of(result: Result) -> KnownFailure:
    found = result.counterexamples[0]
    assert found.replay
    saved = replays.load(Path(found.replay))
    return KnownFailure(step_lines(saved.steps), saved.player, race=found.hit_rate != (1, 1))


def _no_longer_fails(name: str, result: Result, again: Result) -> Notice:
    replay = f"the saved replay of known {entry_of(result)}"
    affects = "whoever breaks this rule next: the entry would hide it."
    if again.verdict == Verdict.INCONCLUSIVE:
        remedy = f"Save a new one with {UPDATE}."
        what = f"{replay} cannot be played"
        return Notice(Weight.DOUBT, name, what, [again.message], affects, remedy)
    if result.verdict == Verdict.KNOWN:
        what = f"{replay} now passes, but the rule is broken in another way"
        found = result.counterexamples[0]
        details = [f"{found.message}; replay: {found.command}"]
        remedy = f"Fix that too, or see that the reason still fits and approve with {UPDATE}."
        return Notice(Weight.CHANGE, name, what, details, "those who trust its reason.", remedy)
    remedy = f"Remove it from `known` (for {result.backend}, at least), and run {UPDATE}."
    return Notice(Weight.FAULT, name, f"{replay} now passes", (), affects, remedy)
