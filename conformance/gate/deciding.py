"""One run of the gate: review everything, say what was found, and update the lock if asked."""

from dataclasses import dataclass

import click

from conformance.core.results import Report
from conformance.core.subject import UsageError
from conformance.gate import config, lock, surface
from conformance.gate.lock import FILE, SCHEMA_VERSION, DamagedLock, Lock
from conformance.gate.notices import UPDATE, Notice, Weight
from conformance.gate.reviewing import Review, review_project, review_subject
from conformance.report import digest, terminal
from conformance.report.text import counted, printable

_COLOURS = {Weight.WARNING: "yellow", Weight.DOUBT: "magenta", Weight.APPROVED: "green"}
_UNAPPROVABLE = (Weight.VIOLATION, Weight.FAULT)


@dataclass(frozen=True)
class Decision:
    reports: list[Report]
    failures: list[Notice]

    @property
    def exit_status(self) -> int:
        weights = {failure.weight for failure in self.failures}
        return 1 if weights - {Weight.DOUBT} else 3 if weights else 0

    @property
    def problems(self) -> list[str]:
        """The failures that `reports` do not show."""
        return [str(each) for each in self.failures if each.weight != Weight.VIOLATION]


def run(*, update: bool, jobs: int | None) -> Decision:
    settings = config.load()
    approved = _approved(update)
    before = approved or Lock(SCHEMA_VERSION)
    seams = {name: surface.describe(module) for name, module in sorted(settings.seams.items())}
    notices = list(review_project(settings, seams, before))
    reviews = {}
    for gated in settings.subjects:
        baseline = before.subjects.get(gated.name)
        with terminal.progress(gated.name) as progress:
            review = review_subject(gated, baseline, update=update, jobs=jobs, progress=progress)
        reviews[gated.name] = review
        click.echo(_summary(review))
        notices += review.notices
    if update and not any(notice.weight in _UNAPPROVABLE for notice in notices):
        baselines = {name: reviews[name].baseline for name in sorted(reviews)}
        now = Lock(SCHEMA_VERSION, seams, baselines)
        if now != approved:
            lock.write(now)
        notices = [settled for notice in notices if (settled := notice.after_update())]
        ending = f"{FILE} is up to date." if now == approved else f"Wrote {FILE}: commit it."
    else:
        ending = f"{FILE} was not changed." if update else ""
    failures = [each for each in notices if each.weight not in (Weight.WARNING, Weight.APPROVED)]
    _print(notices, failures, ending)
    return Decision([review.report for review in reviews.values()], failures)


def _approved(update: bool) -> Lock | None:
    try:
        approved = lock.read()
    except DamagedLock as error:
        if not update:
            fix = f"Restore it from version control, or approve everything afresh with {UPDATE}"
            raise UsageError(f"{error}\n{fix}.") from None
        click.echo(printable(f"warning: {error}\nStarting afresh, with nothing to compare."))
        return None
    if approved is None and not update:
        raise UsageError(f"there is no {FILE}: create it with {UPDATE}, and commit it")
    return approved


def _summary(review: Review) -> str:
    report = review.report
    reached = f", coverage {review.reach}" if review.reach else ""
    name = click.style(printable(report.subject), bold=True)
    return f"{name}  ({digest.about(report)})\n  {digest.summary([report])}{reached}"


def _print(notices: list[Notice], failures: list[Notice], ending: str) -> None:
    for notice in sorted(notices, key=failures.__contains__):  # the worst last, where a log ends
        label = click.style(notice.weight.name, _COLOURS.get(notice.weight, "red"), bold=True)
        click.echo(f"\n{label} {notice}")
    verdict = f"fails: {counted(len(failures), 'problem')}" if failures else "passes"
    colour = "red" if failures else "green"
    click.secho(f"\nThe gate {verdict}. {ending}".rstrip(), fg=colour, bold=True)
