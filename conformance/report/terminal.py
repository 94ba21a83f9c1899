"""The table of rules, and each failure in full. All is `Text`, so nothing is read as markup."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.table import Table
from rich.text import Text

from conformance.core.results import NOT_REACHED, Report, Result, Verdict
from conformance.core.rules import RULES
from conformance.report import digest
from conformance.report.text import describe, describe_advice, one_line, printable, score

_STYLES = {
    Verdict.HOLDS: "green",
    Verdict.SKIPPED: "dim",
    Verdict.KNOWN: "yellow",
    Verdict.VIOLATED: "bold red",
    Verdict.INCONCLUSIVE: "magenta",
}


@contextmanager
def progress(name: str) -> Iterator[Callable[[int, int, str], None]]:
    """One line that rewrites itself. It has no thread to refresh it, since workers are forked."""
    console = Console(stderr=True)

    def show(text: str) -> None:
        if console.is_terminal:
            console.file.write(f"\r\x1b[K{printable(text)[: console.width - 1]}")
            console.file.flush()

    def update(done: int, total: int, search: str) -> None:
        filled = 20 * done // total
        show(f"[{'#' * filled:<20}] {done}/{total} {search}")

    show(f"opening {name}")
    try:
        yield update
    finally:
        show("")


def announcer() -> Callable[[str], None]:
    """Prints each different finding as it comes, ahead of the report."""
    console = Console(stderr=True, soft_wrap=True)

    @cache
    def announce(line: str) -> None:
        console.file.write("\r\x1b[K" * console.is_terminal)
        console.print(Text(f"found {one_line(line)}", "red"))

    return announce


def print_report(report: Report) -> None:
    console = Console(emoji=False, highlight=False, soft_wrap=True)
    name = printable(report.subject)
    console.print(Text.assemble((name, "bold"), f"  ({digest.about(report)})\n"))
    faults = digest.faults(report)
    console.print(Text(digest.opening([report]), "bold red" if faults else "bold"))
    for number, fault in enumerate(faults, 1):
        console.print(Text(one_line(f"  {number}. {digest.headline(fault)}")))
    console.print()
    if any(result.message == NOT_REACHED for result in report.results):
        console.print(Text("The check stopped at its first violation.", "dim"))
    else:
        console.print(_table(report), soft_wrap=False)
    for backend, reason in digest.unused_backends(report).items():
        console.print(Text(printable(f"{backend} is skipped: {reason}"), "dim"))
    for failure in digest.failures(report):
        verdict = failure.first.verdict
        console.print(Text(f"\n{verdict.upper()} {failure.title}", _STYLES[verdict]))
        console.print(Text(describe(failure.first)))
    for advice in digest.advice(report):
        console.print(Text(f"\nADVICE {advice.rule}", "yellow"))
        console.print(Text(describe_advice(advice)))
    for warning in report.warnings:
        console.print(Text(printable(f"\nwarning: {warning}"), "yellow"))
    took = f" in {report.seconds:.1f} s" if report.seconds else ""
    style = "bold green" if report.ok else "bold red"
    console.print(Text(f"\n{digest.summary([report])}{took}", style))


def _table(report: Report) -> Table:
    table = Table("rule", *digest.backends(digest.shown(report)), "", box=None, pad_edge=False)
    for column in table.columns[:-1]:
        column.no_wrap = True
    for rule, row in digest.rows(report).items():
        name = Text(rule, "bold" if RULES[rule].headline else "")
        table.add_row(name, *map(_cell, row), Text(printable(digest.note(row)), "dim"))
    return table


def _cell(result: Result | None) -> Text:
    return Text(score(result), _STYLES[result.verdict]) if result else Text()
