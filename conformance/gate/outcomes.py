"""Each rule's verdict, against the approved one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from conformance.core.results import Report, Result, Verdict
from conformance.core.rules import RULES, rules_for
from conformance.gate.known import entry_of
from conformance.gate.notices import UPDATE, Notice, Weight
from conformance.report.digest import usual_fix
from conformance.report.text import describe

_EXERCISED = (Verdict.HOLDS, Verdict.KNOWN)
_EXCUSED = {Verdict.VIOLATED: Verdict.KNOWN, Verdict.INCONCLUSIVE: Verdict.SKIPPED}


def record(report: Report) -> dict[str, str]:
    """Rules that were left out count as skipped, so that they are not later taken for new ones."""
    backends = {result.backend for result in report.results}
    every = {f"{rule}[{b}]": Verdict.SKIPPED for rule in rules_for(report.kind) for b in backends}
    every |= {entry_of(result): result.verdict for result in report.results}
    return {entry: verdict.value for entry, verdict in sorted(every.items())}


def excuse(report: Report, approved: dict[str, str]) -> tuple[Report, list[Notice]]:
    """Turns into warnings what must not fail the gate: new rules, and doubts that were approved."""
    old_rules = set(map(_rule_of, approved))
    new = _by_rule(result for result in report.results if result.rule not in old_rules)
    doubts = {
        entry_of(result): result.message
        for result in report.results
        if result.verdict == Verdict.INCONCLUSIVE == approved.get(entry_of(result))
    }
    notices = [_new_rule(report.subject, results) for results in new.values()]
    if doubts:
        what = "rules still cannot be checked"
        notices.append(Notice(Weight.WARNING, report.subject, what, _by_reason(doubts)))
    results = [
        _excused(result) if result.rule in new or entry_of(result) in doubts else result
        for result in report.results
    ]
    return replace(report, results=tuple(results)), notices


def review(report: Report, approved: dict[str, str]) -> Iterator[Notice]:
    name = report.subject
    now = {entry_of(result): result for result in report.results}
    for results in _by_rule(r for r in report.results if r.verdict == Verdict.VIOLATED).values():
        yield _violated(name, results)
    if lost := _lost(now, approved):
        affects = "everyone who relies on them: a fault there would now go unseen."
        remedy = f"Undo what keeps them from running, or approve the loss with {UPDATE}."
        what = "rules are no longer exercised"
        yield Notice(Weight.CHANGE, name, what, _by_reason(lost), affects, remedy)
    doubtful = (e for e, result in now.items() if result.verdict == Verdict.INCONCLUSIVE)
    if doubts := {entry: now[entry].message for entry in doubtful if entry not in lost}:
        affects = "everyone who relies on them: nothing shows that they hold."
        remedy = f"Supply what is missing, or go without them with {UPDATE}."
        what = "rules could not be checked"
        yield Notice(Weight.DOUBT, name, what, _by_reason(doubts), affects, remedy)
    if gained := _gained(now, approved):
        remedy = f"Run {UPDATE}, so that the gate holds on to this."
        yield Notice(Weight.WARNING, name, "the lock is behind", _by_reason(gained), remedy=remedy)


def _lost(now: dict[str, Result], approved: dict[str, str]) -> dict[str, str]:
    return {
        entry: now[entry].message if entry in now else "it is left out by `rules` or `backends`"
        for entry, verdict in approved.items()
        if verdict in _EXERCISED and _rule_of(entry) in RULES
        if entry not in now or now[entry].verdict in (Verdict.SKIPPED, Verdict.INCONCLUSIVE)
    }


def _gained(now: dict[str, Result], approved: dict[str, str]) -> dict[str, str]:
    old_rules = set(map(_rule_of, approved))
    return {
        entry: f"was {approved.get(entry, 'not checked')}, now {result.verdict}"
        for entry, result in now.items()
        if result.rule in old_rules
        if result.verdict in _EXERCISED and approved.get(entry) != result.verdict
    }


def _excused(result: Result) -> Result:
    """A passing gate must not write reports that fail the build."""
    if result.verdict not in _EXCUSED:
        return result
    message = f"{result.verdict}, of which the gate only warns: {result.message}"
    return replace(result, verdict=_EXCUSED[result.verdict], message=message)


def _violated(name: str, results: list[Result]) -> Notice:
    rule, backends = RULES[results[0].rule], ", ".join(result.backend for result in results)
    fix = usual_fix(rule.name, results[0].counterexamples[0]) or "Mend it."
    return Notice(
        Weight.VIOLATION,
        name,
        f"{rule.name} is violated [{backends}]",
        [describe(results[0])],
        f"everyone who uses this subject on {backends}.",
        f"{fix}\n  To live with it, give the subject "
        f'known = {{ "{rule.name}" = "the reason" }}; --update alone cannot approve it.',
    )


def _new_rule(name: str, results: list[Result]) -> Notice:
    broken = [result for result in results if result.verdict == Verdict.VIOLATED]
    verdicts = ", ".join(f"{result.verdict} on {result.backend}" for result in results)
    return Notice(
        Weight.WARNING,
        name,
        f"{results[0].rule} is a new rule, not yet in the lock ({verdicts})",
        [describe(result) for result in broken[:1]],
        remedy=f"{'Fix it or list it in `known`, then run' if broken else 'Run'} {UPDATE}.",
    )


def _by_reason(reasons: dict[str, str]) -> list[str]:
    entries = defaultdict(list)
    for entry, reason in reasons.items():
        entries[reason].append(entry)
    return [f"{', '.join(each)}: {reason}" for reason, each in entries.items()]


def _by_rule(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.rule].append(result)
    return groups


def _rule_of(entry: str) -> str:
    return entry.partition("[")[0]
