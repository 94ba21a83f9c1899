"""From what the probes found to one result for each rule."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.engine.exploring import Finding, Outcome
from conformance.engine.tracebacks import needs_asyncio
from conformance.results import Result, Verdict
from conformance.subject import Subject

_MOST_COUNTEREXAMPLES = 4


def result(subject: Subject, rule: str, backend: str, outcome: Outcome, skip: str | None) -> Result:
    tally = outcome.tally
    points = (
        (tally.points_tried[rule], tally.points_found[rule]) if tally.points_found[rule] else None
    )
    base = Result(rule, backend, Verdict.HOLDS, tally.exercised[rule], points=points)
    if skip:
        return Result(rule, backend, Verdict.SKIPPED, message=skip)
    if found := distinct([each for each in outcome.findings if rule in each.rules]):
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
    nothing_worked = outcome.findings and not tally.exercised["no-hang"]
    if rule in tally.excuses and not nothing_worked:
        return replace(base, verdict=Verdict.SKIPPED, message=tally.excuses[rule])
    causes = dict.fromkeys(each.rules[0] for each in outcome.findings)
    broken = ", ".join(causes)
    if causes and rule not in tally.notes and all(subject.reason_known(c, backend) for c in causes):
        return replace(base, verdict=Verdict.SKIPPED, message=f"hidden by what is known: {broken}")
    why = tally.notes.get(rule) or (broken and f"fix {broken} first")
    return replace(
        base, verdict=Verdict.INCONCLUSIVE, message=f"never exercised: {why}".removesuffix(": ")
    )


def distinct(findings: Sequence[Finding]) -> list[Finding]:
    """The shortest, surest counterexample of each different fault."""

    def rank(finding: Finding) -> tuple[bool, int, int]:
        shown = finding.counterexample
        return shown.hit_rate != (1, 1), len(shown.steps), len(repr(finding.scenario))

    kept: dict[object, Finding] = {}
    for finding in sorted(findings, key=rank):
        faults = [step for step in finding.scenario if step.op == "cancel"]
        target = faults[-1].inner[0].op if faults and finding.player == "storage" else None
        racing = any(step.op == "together" for step in finding.scenario)
        kept.setdefault((finding.symptom, target, racing), finding)
    return list(kept.values())[:_MOST_COUNTEREXAMPLES]


def only_runs_on_asyncio(outcome: Outcome) -> bool:
    """A subject may pass a first look on trio, and call asyncio on some rarer path."""
    texts = [
        f"{each.counterexample.got} {each.counterexample.traceback}" for each in outcome.findings
    ]
    return any(map(needs_asyncio, [*texts, *outcome.tally.doubts.values()]))


def unreproduced(subject: Subject, results: Sequence[Result]) -> list[str]:
    warnings = []
    for entry in subject.known:
        covered = [r for r in results if entry in (r.rule, f"{r.rule}[{r.backend}]")]
        if covered and not any(each.verdict == Verdict.KNOWN for each in covered):
            warnings.append(f"known entry {entry!r} was not reproduced: remove it if it is fixed")
    return warnings
