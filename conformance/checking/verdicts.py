"""From what the searches found on one back end to one result for each rule."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from conformance.checking.distinct import Fault, distinct_faults
from conformance.core.results import Advice, Counterexample, Result, Verdict
from conformance.core.subject import Subject
from conformance.core.tracebacks import needs_asyncio
from conformance.search.findings import Finding
from conformance.search.searching import Outcome


class Judgement:
    """`save` writes a finding's replay file, and returns its counterexample with that in it."""

    def __init__(
        self,
        subject: Subject,
        backend: str,
        outcome: Outcome,
        rules: Sequence[str],
        save: Callable[[Finding], Counterexample],
    ) -> None:
        self._subject, self._backend, self._tally, self._save = (
            subject,
            backend,
            outcome.tally,
            save,
        )
        self._rules = rules
        self._faults, met_under = distinct_faults([f for f in outcome.findings if not f.advice])
        self._advice, _ = distinct_faults([each for each in outcome.findings if each.advice])
        by_signature = {each.signature: each for each in outcome.findings}
        causes = met_under | outcome.tally.blocked
        self._blockers = {
            rule: by_signature[causes[rule]]
            for rule in rules
            if rule in causes and not (self._breaking(rule) or by_signature[causes[rule]].advice)
        }

    def result(self, rule: str) -> Result:
        tally = self._tally
        tried, possible = tally.points_tried[rule], tally.points_found[rule]
        points = (tried, possible) if possible else None
        base = Result(rule, self._backend, Verdict.HOLDS, tally.exercised[rule], points=points)
        if faults := self._breaking(rule):
            return self._broken(base, faults)
        verdict, message = self._short_of_holding(rule) or (Verdict.HOLDS, self._refusals(rule))
        return replace(base, verdict=verdict, message=message)

    def advice(self) -> list[Advice]:
        best = (fault.findings[0] for fault in self._advice)
        return [
            Advice(each.rules[0], self._backend, each.advice or "", self._save(each))
            for each in best
            if each.rules[0] in self._rules
        ]

    def _refusals(self, rule: str) -> str:
        calls = [call for (under, _), call in self._tally.refused.items() if under == rule]
        more = f"; and {len(calls) - 3} more" * (len(calls) > 3)
        return f"refused: {'; '.join(calls[:3])}{more}" if calls else ""

    def _breaking(self, rule: str) -> list[Fault]:
        return [fault for fault in self._faults if fault.breaks(rule)]

    def _is_known(self, rule: str) -> bool:
        reasons = self._subject.reasons_known(rule, self._backend)
        return bool(reasons) and len(self._breaking(rule)) <= len(reasons)

    def _broken(self, base: Result, faults: list[Fault]) -> Result:
        examples = tuple(
            replace(self._save(finding), blocks=self._blocked_by(fault))
            for fault in faults
            for finding in fault.examples(base.rule)
        )
        found = replace(base, exercised=base.exercised + len(faults), counterexamples=examples)
        reasons = self._subject.reasons_known(base.rule, self._backend)
        if self._is_known(base.rule):
            return replace(found, verdict=Verdict.KNOWN, message="; ".join(reasons))
        message = examples[0].message
        if reasons:
            message = f"{len(faults)} distinct faults break it, and `known` accepts {len(reasons)}"
        return replace(found, verdict=Verdict.VIOLATED, message=message)

    def _blocked_by(self, fault: Fault) -> tuple[str, ...]:
        return tuple(rule for rule, cause in self._blockers.items() if cause in fault.findings)

    def _short_of_holding(self, rule: str) -> tuple[Verdict, str] | None:
        tally = self._tally
        if rule in tally.doubts:
            return Verdict.INCONCLUSIVE, tally.doubts[rule]
        if cause := self._blockers.get(rule):
            if self._is_known(cause.rules[0]):
                return Verdict.SKIPPED, f"hidden by what is known: {cause.rules[0]}"
            is_shown = cause.rules[0] in self._rules
            problem = "" if is_shown else f" ({cause.counterexample.message})"
            return Verdict.INCONCLUSIVE, f"cut short: fix {cause.rules[0]} first{problem}"
        if rule in tally.untried:
            return Verdict.SKIPPED, tally.untried[rule]
        return None if tally.exercised[rule] else self._why_unexercised(rule)

    def _why_unexercised(self, rule: str) -> tuple[Verdict, str]:
        tally = self._tally
        nothing_worked = self._faults and not tally.exercised["no-hang"]
        if rule in tally.excuses and not nothing_worked:
            return Verdict.SKIPPED, tally.excuses[rule]
        if any(fault.breaks(rule) for fault in self._advice):
            return Verdict.SKIPPED, "all that it found is advice"
        causes = dict.fromkeys(fault.findings[0].rules[0] for fault in self._faults)
        broken = ", ".join(causes)
        if causes and rule not in tally.notes and all(map(self._is_known, causes)):
            return Verdict.SKIPPED, f"hidden by what is known: {broken}"
        why = tally.notes.get(rule) or (broken and f"fix {broken} first")
        return Verdict.INCONCLUSIVE, f"never exercised: {why}".removesuffix(": ")


def only_runs_on_asyncio(on_trio: Outcome, on_asyncio: Outcome) -> bool:
    """A subject may pass a first look on trio, and call asyncio on some rarer path. If it finds
    no event loop on asyncio either, that is a fault, and says nothing of trio."""
    return _finds_no_asyncio(on_trio) and not _finds_no_asyncio(on_asyncio)


def _finds_no_asyncio(outcome: Outcome) -> bool:
    examples = (finding.counterexample for finding in outcome.findings)
    texts = [f"{each.got} {each.traceback}" for each in examples]
    return any(map(needs_asyncio, [*texts, *outcome.tally.doubts.values()]))


def unreproduced(subject: Subject, results: Sequence[Result]) -> list[str]:
    warnings = []
    for entry in subject.known:
        covered = [r for r in results if entry in (r.rule, f"{r.rule}[{r.backend}]")]
        if covered and not any(each.counterexamples for each in covered):
            warnings.append(f"known entry {entry!r} was not reproduced: remove it if it is fixed")
    return warnings
