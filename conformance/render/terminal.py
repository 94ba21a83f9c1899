"""The table of rules, and each failure in full. All is `Text`, so nothing is read as markup."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby

from rich.console import Console
from rich.table import Table
from rich.text import Text

from conformance.render.text import describe, printable
from conformance.results import Report, Result, Verdict
from conformance.rules import RULES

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

    def update(done: int, total: int, probe: str) -> None:
        filled = 20 * done // total
        show(f"[{'#' * filled:<20}] {done}/{total} {probe}")

    show(f"opening {name}")
    try:
        yield update
    finally:
        show("")


def print_report(report: Report) -> None:
    console = Console(highlight=False, soft_wrap=True)
    about = f"{report.kind}, durability {report.durability}"
    about += f", profile {report.profile}, seed {report.seed}"
    console.print(Text.assemble((printable(report.subject), "bold"), f"  ({about})\n"))
    unused = _unused_backends(report)
    results = [result for result in report.results if result.backend not in unused]
    console.print(_table(results), soft_wrap=False)
    for backend, reason in unused.items():
        console.print(Text(printable(f"{backend} is skipped: {reason}"), "dim"))
    for alike in _failures(results):
        first = alike[0]
        rules, backends = (
            ", ".join(dict.fromkeys(getattr(r, n) for r in alike)) for n in ("rule", "backend")
        )
        console.print(
            Text(f"\n{first.verdict.upper()} {rules} [{backends}]", _STYLES[first.verdict])
        )
        console.print(Text(describe(first)))
    for warning in report.warnings:
        console.print(Text(printable(f"\nwarning: {warning}"), "yellow"))
    counts = Counter(result.verdict for result in results)
    summary = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    took = f" in {report.seconds:.1f} s" if report.seconds else ""
    console.print(Text(f"\n{summary}{took}", "bold green" if report.ok else "bold red"))


def _unused_backends(report: Report) -> dict[str, str]:
    prefix = "it does not run on"
    return {r.backend: r.message for r in report.results if r.message.startswith(prefix)}


def _table(results: list[Result]) -> Table:
    table = Table("rule", *dict.fromkeys(r.backend for r in results), "", box=None, pad_edge=False)
    for column in table.columns[:-1]:
        column.no_wrap = True
    for rule, group in groupby(results, lambda result: result.rule):
        row = list(group)
        cells = [Text(f"{r.verdict} {r.exercised or ''}".strip(), _STYLES[r.verdict]) for r in row]
        name = Text(rule, "bold" if RULES[rule].headline else "")
        table.add_row(name, *cells, Text(printable(next(filter(None, map(_note, row)), "")), "dim"))
    return table


def _note(result: Result) -> str:
    if result.verdict in (Verdict.SKIPPED, Verdict.KNOWN) or _is_unexercised(result):
        return result.message
    return "{} of {} points".format(*result.points) if result.points else ""


def _is_unexercised(result: Result) -> bool:
    return result.message.startswith("never exercised")


def _failures(results: list[Result]) -> list[list[Result]]:
    """Groups of results that show one failure, on two back ends or under two rules."""
    groups: list[list[Result]] = []
    for result in results:
        if result.verdict not in (Verdict.VIOLATED, Verdict.INCONCLUSIVE) or _is_unexercised(
            result
        ):
            continue
        for group in groups:
            first = group[0]
            related = first.rule == result.rule or (first.steps and first.steps == result.steps)
            if related and (first.verdict, first.message) == (result.verdict, result.message):
                group.append(result)
                break
        else:
            groups.append([result])
    return groups
