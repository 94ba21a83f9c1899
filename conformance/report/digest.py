"""What the formats for people agree on: what to show, what to merge and what to call it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from conformance.core.results import Advice, Counterexample, Report, Result, Verdict
from conformance.core.rules import RULES
from conformance.report.text import counted

FAILING = (Verdict.VIOLATED, Verdict.INCONCLUSIVE)
MEANINGS = {
    Verdict.HOLDS: "It was tried, and never seen broken. The number counts its chances to break.",
    Verdict.VIOLATED: "The steps shown break it.",
    Verdict.INCONCLUSIVE: "It could not be judged, for the reason given.",
    Verdict.KNOWN: "It is broken, and the project has accepted that.",
    Verdict.SKIPPED: "It does not apply, for the reason given.",
}

_HARMS = ("lost data", "wrong data", "hang", "other")
_MENDED_IF_DATA_IS_WRONG = (
    *("reads-match-writes", "paging-is-exact", "ids-stay-apart", "no-aliasing"),
    *("survives-reopen", "survives-power-loss", "values-round-trip"),
)


@dataclass(frozen=True)
class Failure:
    """Results that show one fault, on two back ends or under two rules."""

    results: list[Result]

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def title(self) -> str:
        rules = ", ".join(dict.fromkeys(result.rule for result in self.results))
        return f"{rules} [{', '.join(backends(self.results))}]"

    def covers(self, result: Result) -> bool:
        first = self.first
        related = first.rule == result.rule or bool(first.steps and first.steps == result.steps)
        if result.verdict == Verdict.KNOWN:  # the message is the user's reason, not the symptom
            related = first.steps == result.steps
        return related and (first.verdict, first.message) == (result.verdict, result.message)


def failures(report: Report, verdicts: Collection[Verdict] = FAILING) -> list[Failure]:
    found: list[Failure] = []
    for result in report.results:
        if result.verdict in verdicts and not _is_unexercised(result):
            if alike := next((each for each in found if each.covers(result)), None):
                alike.results.append(result)
            else:
                found.append(Failure([result]))
    return sorted(found, key=lambda each: _seriousness(each.first.counterexamples))


def faults(report: Report) -> list[Counterexample]:
    """Each distinct fault that fails the check, worst first, however many results show it."""
    violated = [each for each in report.results if each.verdict == Verdict.VIOLATED]
    most: dict[str, list[Counterexample]] = {}  # by rule, from the back end that found the most
    for result in violated:
        for rule in {each.rule for each in result.counterexamples}:
            own = [each for each in result.counterexamples if each.rule == rule]
            most[rule] = max(most.get(rule, []), own, key=len)
    return sorted((each for own in most.values() for each in own), key=lambda f: _seriousness([f]))


def opening(reports: Sequence[Report]) -> str:
    """What every report for people begins with."""
    found = sum(len(faults(each)) for each in reports)
    advised = sum(len(advice(each)) for each in reports)
    text = counted(found, "distinct fault") if found else "No fault found"
    return f"{text}, and {counted(advised, 'piece')} of advice" if advised else text


def headline(fault: Counterexample) -> str:
    harm = "" if fault.harm == "other" else f" ({fault.harm})"
    return f"{fault.rule}{harm}: {fault.message}"


def usual_fix(rule: str, found: Counterexample) -> str | None:
    """The catalogue's advice on mending a rule, unless this failure is not of the usual sort."""
    about_data = rule in _MENDED_IF_DATA_IS_WRONG and found.harm not in ("lost data", "wrong data")
    return None if about_data or found.rule not in (rule, "") else RULES[rule].usual_fix


def _seriousness(found: Sequence[Counterexample]) -> int:
    return min((_HARMS.index(each.harm) for each in found), default=len(_HARMS))


def advice(report: Report) -> list[Advice]:
    """Once, though both back ends gave it."""
    return list({(a.rule, a.reason, a.counterexample.message): a for a in report.advice}.values())


def about(report: Report) -> str:
    settings = f"durability {report.durability}, profile {report.profile}, seed {report.seed}"
    return f"{report.kind}, {settings}"


def unused_backends(report: Report) -> dict[str, str]:
    """With the reason, which is then said once and not for each rule."""
    prefix = "it does not run on"
    return {r.backend: r.message for r in report.results if r.message.startswith(prefix)}


def shown(report: Report) -> list[Result]:
    unused = unused_backends(report)
    return [result for result in report.results if result.backend not in unused]


def backends(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(result.backend for result in results))


def rows(report: Report) -> dict[str, list[Result | None]]:
    """For each rule, a cell for each back end that is shown. pytest may have selected only some."""
    cells = {(result.rule, result.backend): result for result in shown(report)}
    columns = backends(cells.values())
    return {rule: [cells.get((rule, backend)) for backend in columns] for rule, _ in cells}


def note(row: Iterable[Result | None]) -> str:
    for result in filter(None, row):
        if result.verdict in (Verdict.SKIPPED, Verdict.KNOWN) or _is_unexercised(result):
            return result.message
        if result.points:
            return "tried at {} of {} points".format(*result.points)
    return ""


def tally(reports: Iterable[Report]) -> dict[Verdict, int]:
    counts = Counter(result.verdict for report in reports for result in shown(report))
    return {verdict: counts[verdict] for verdict in Verdict if counts[verdict]}


def summary(reports: Sequence[Report], problems: Sequence[str] = ()) -> str:
    parts = [f"{count} {verdict}" for verdict, count in tally(reports).items()]
    if tally(reports).keys() == {Verdict.SKIPPED}:
        parts.append("so nothing was checked")
    if problems:
        parts.append(counted(len(problems), "problem"))
    return ", ".join(parts) or "nothing was checked"


def passed(reports: Iterable[Report], problems: Sequence[str]) -> bool:
    return not problems and all(report.ok for report in reports)


def _is_unexercised(result: Result) -> bool:
    return result.message.startswith(("never exercised", "cut short"))
