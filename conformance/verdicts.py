"""From what the probes found to one result for each rule."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.engine.exploring import Outcome
from conformance.engine.findings import Finding
from conformance.engine.replays import Replay
from conformance.engine.scenario import overlaps
from conformance.engine.tracebacks import needs_asyncio
from conformance.results import Result, Verdict
from conformance.subject import Subject

_MOST_COUNTEREXAMPLES = 4


def result(subject: Subject, rule: str, backend: str, outcome: Outcome, skip: str | None) -> Result:
    if skip:
        return Result(rule, backend, Verdict.SKIPPED, message=skip)
    tally = outcome.tally
    tried, possible = tally.points_tried[rule], tally.points_found[rule]
    points = (tried, possible) if possible else None
    base = Result(rule, backend, Verdict.HOLDS, tally.exercised[rule], points=points)
    if found := shown_under(rule, outcome):
        reason = subject.reason_known(rule, backend)
        return replace(
            base,
            verdict=Verdict.KNOWN if reason else Verdict.VIOLATED,
            exercised=base.exercised + len(found),
            message=reason or found[0].counterexample.message,
            counterexamples=tuple(each.counterexample for each in found),
        )
    if rule in tally.doubts:
        return replace(base, verdict=Verdict.INCONCLUSIVE, message=tally.doubts[rule])
    if base.exercised:
        return base
    verdict, message = _why_unexercised(subject, rule, backend, outcome)
    return replace(base, verdict=verdict, message=message)


def replayed(saved: Replay, found: Finding | None) -> Result:
    if found is None:
        return Result(saved.rule, saved.backend, Verdict.HOLDS, 1, "the saved steps no longer fail")
    example = found.counterexample
    return Result(saved.rule, saved.backend, Verdict.VIOLATED, 1, example.message, (example,))


def shown_under(rule: str, outcome: Outcome) -> list[Finding]:
    """The shortest, surest counterexample of each different fault that breaks the rule."""

    def rank(finding: Finding) -> tuple[bool, bool, int, int]:
        shown = finding.counterexample
        by_the_way = finding.rules[0] != rule
        return by_the_way, shown.hit_rate != (1, 1), len(shown.steps), len("".join(shown.steps))

    kept: dict[object, Finding] = {}
    for finding in sorted((each for each in outcome.findings if rule in each.rules), key=rank):
        faults = [step for step in finding.scenario if step.op == "cancel"]
        target = faults[-1].inner[0].op if faults and finding.player == "storage" else None
        kept.setdefault((finding.symptom, target, overlaps(finding.scenario)), finding)
    return list(kept.values())[:_MOST_COUNTEREXAMPLES]


def only_runs_on_asyncio(outcome: Outcome) -> bool:
    """A subject may pass a first look on trio, and call asyncio on some rarer path."""
    examples = (finding.counterexample for finding in outcome.findings)
    texts = [f"{each.got} {each.traceback}" for each in examples]
    return any(map(needs_asyncio, [*texts, *outcome.tally.doubts.values()]))


def unreproduced(subject: Subject, results: Sequence[Result]) -> list[str]:
    warnings = []
    for entry in subject.known:
        covered = [r for r in results if entry in (r.rule, f"{r.rule}[{r.backend}]")]
        if covered and not any(each.verdict == Verdict.KNOWN for each in covered):
            warnings.append(f"known entry {entry!r} was not reproduced: remove it if it is fixed")
    return warnings


def _why_unexercised(
    subject: Subject, rule: str, backend: str, outcome: Outcome
) -> tuple[Verdict, str]:
    tally = outcome.tally
    nothing_worked = outcome.findings and not tally.exercised["no-hang"]
    if rule in tally.excuses and not nothing_worked:
        return Verdict.SKIPPED, tally.excuses[rule]
    causes = dict.fromkeys(each.rules[0] for each in outcome.findings)
    broken = ", ".join(causes)
    if causes and rule not in tally.notes and all(subject.reason_known(c, backend) for c in causes):
        return Verdict.SKIPPED, f"hidden by what is known: {broken}"
    why = tally.notes.get(rule) or (broken and f"fix {broken} first")
    return Verdict.INCONCLUSIVE, f"never exercised: {why}".removesuffix(": ")
