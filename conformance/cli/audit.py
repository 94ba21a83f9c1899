"""`audit`."""

import sys
from pathlib import Path

import click

from conformance.cli.options import REPORT_FILE
from conformance.core.subject import UsageError
from conformance.report import files
from conformance.report.text import counted, one_line
lazy from conformance.audit import audit_logs, find_logs

_EXISTING = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=_EXISTING)
@click.option("--json", "report", type=REPORT_FILE, help="Also write the findings as JSON.")
@click.option("--show", type=click.IntRange(0), default=50, metavar="N", help="Print N. [50]")
def audit(paths: tuple[Path, ...], report: Path | None, show: int) -> None:
    """Check stored logs: events.jsonl journals, the file store's run logs, or folders of them."""
    skipped: dict[str, str] = {}

    def note_skip(path: Path, reason: str) -> None:
        skipped[str(path)] = reason
        click.echo(one_line(f"Skipped {path}: {reason}"), err=True)

    logs = find_logs(paths, note_skip)
    if report:
        if report.exists() and any(log.exists() and report.samefile(log) for log in logs):
            raise UsageError(f"--json {report} would overwrite a log: give another path")
        files.require_writable({"json": report})
    found = audit_logs(logs)
    found.skipped = skipped
    shown, total = found.findings[:show], found.counts.total()
    for finding in shown:
        click.echo(one_line(str(finding)))
    if total > len(shown):
        click.echo(f"... and {total - len(shown):,} more: see --show and --json")
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in found.counts.most_common())
    verdict = f"{counted(total, 'finding')} ({kinds})" if total else "no findings"
    read = f"{counted(found.entries, 'entry', 'entries')} in {counted(found.files, 'file')}"
    click.echo(f"{read}: {verdict}")
    if report:
        files.write(report, found.as_json())
    sys.exit(0 if found.ok else 1)
