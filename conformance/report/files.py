"""Report files. A format's module is imported only when a file in that format is wanted."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from conformance.core.subject import UsageError
lazy from conformance.core.results import Report
lazy from conformance.report import json_report

FORMATS = {"json": "JSON", "junit": "JUnit XML", "markdown": "Markdown", "html": "one HTML page"}

ReportFiles = Mapping[str, Path]  # by format


def require_writable(files: ReportFiles) -> None:
    """Refuse a bad path before the work is done. An earlier report is left as it is."""
    taken: dict[Path, str] = {}
    for name, file in files.items():
        with _writing(file):
            if (first := taken.setdefault(file.resolve(), name)) != name:
                raise UsageError(f"the {first} and {name} reports both go to {file}: rename one")
            if file.is_fifo():  # its reader would take the trial for the report
                continue
            is_new = not file.exists()
            file.open("a").close()
            if is_new:
                file.resolve().unlink()


def write_reports(
    reports: Sequence[Report], files: ReportFiles, *, problems: Sequence[str] = ()
) -> None:
    """`problems` are failures that belong to no rule, such as the gate's own."""
    for name, file in files.items():
        write(file, import_module(f"conformance.report.{name}_report").render(reports, problems))


def write_report(report: Report, files: ReportFiles) -> None:
    """For a command with one subject: its JSON is that subject's report, with no list round it."""
    write_reports([report], {name: file for name, file in files.items() if name != "json"})
    if "json" in files:
        write(files["json"], json_report.render_one(report))


def write(file: Path, text: str) -> None:
    with _writing(file):
        file.write_text(text, encoding="utf-8")


@contextmanager
def _writing(file: Path) -> Iterator[None]:
    try:
        if not file.parent.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}. Give another path.") from None
