"""Each `known` violation keeps a replay in the lock, which tells when it has been fixed."""

from dataclasses import replace
from pathlib import Path

from conformance.checking import check as checking
from conformance.checking import verdicts
from conformance.core.results import Counterexample, Report, Result, Verdict
from conformance.gate.lock import Baseline, KnownFailure, step_lines
from conformance.gate.notices import UPDATE, Notice, Weight
from conformance.search import replays


def entry_of(result: Result) -> str:
    return f"{result.rule}[{result.backend}]"


def accepted(job: checking.Job, baseline: Baseline) -> list[replays.Replay]:
    """The lock's replays. The check tries them first, so that a new fault is seen beside an
    accepted one even if the search would have missed that."""
    return [_as_replay(job, baseline.kind, key, saved) for key, saved in baseline.known.items()]


def review(
    job: checking.Job, report: Report, approved: dict[str, KnownFailure]
) -> tuple[Report, dict[str, KnownFailure], list[Notice]]:
    """The report with what only a saved replay showed, and the replays to keep."""
    results, notices = [], []
    kept: dict[str, KnownFailure] = {}
    for result in report.results:
        entry, failures = entry_of(result), []
        for saved in (each for key, each in approved.items() if key.split(" ")[0] == entry):
            if result.verdict in (Verdict.SKIPPED, Verdict.VIOLATED):
                break
            again = _replay(job, report.kind, result, saved)
            if again.verdict == Verdict.VIOLATED or (saved.race and result.counterexamples):
                result = _still_broken(job, result, again)
                failures.append(saved)
            elif job.subject.reasons_known(result.rule, result.backend):
                notices.append(_no_longer_fails(job.name, result, again))
        if result.verdict == Verdict.KNOWN and len(failures) < _count_faults(job, result):
            failures = list(map(_failure_of, result.counterexamples))
        kept |= {f"{entry} {n}".removesuffix(" 1"): each for n, each in enumerate(failures, 1)}
        results.append(result)
    stale = verdicts.unreproduced(job.subject, report.results)
    warnings = [each for each in report.warnings if each not in stale]
    warnings += [] if notices else verdicts.unreproduced(job.subject, results)
    return replace(report, results=tuple(results), warnings=tuple(warnings)), kept, notices


def _count_faults(job: checking.Job, result: Result) -> int:
    reasons = job.subject.reasons_known(result.rule, result.backend)
    return min(len(result.counterexamples), len(reasons))


def _as_replay(job: checking.Job, kind: str, key: str, saved: KnownFailure) -> replays.Replay:
    rule, _, rest = key.partition("[")
    return replays.Replay(
        subject=job.name,
        target=job.target,
        kind=kind,
        durability=job.subject.durability,
        seed=job.subject.seed or 0,
        backend=rest.partition("]")[0],
        rule=rule,
        player=saved.player,
        steps=saved.scenario,
    )


def _replay(job: checking.Job, kind: str, result: Result, saved: KnownFailure) -> Result:
    try:
        return checking.replay(job, _as_replay(job, kind, entry_of(result), saved)).results[0]
    except Exception as error:  # the subject or the kit has changed beyond what the steps assume
        return Result(result.rule, result.backend, Verdict.INCONCLUSIVE, message=repr(error))


def _still_broken(job: checking.Job, result: Result, again: Result) -> Result:
    if result.verdict == Verdict.KNOWN:
        return result
    reasons = job.subject.reasons_known(result.rule, result.backend)
    return replace(again, verdict=Verdict.KNOWN, message="; ".join(reasons)) if reasons else again


def _failure_of(found: Counterexample) -> KnownFailure:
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
