"""The options that write report files, shared by the commands."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from conformance.results import Report
from conformance.subject import UsageError

ReportFiles = Mapping[str, Path]  # by format


def report_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds an option for each format, and passes those given as `report_files`."""

    @wraps(command)
    def collect(*, json: Path | None, **others: Any) -> None:
        command(report_files={"json": json} if json else {}, **others)

    file = click.Path(dir_okay=False, path_type=Path)
    return click.option("--json", type=file, help="Also write the report here.")(collect)


def write_reports(reports: Sequence[Report], files: ReportFiles) -> None:
    from conformance.render import json_report

    for file in files.values():
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json_report.render(reports[0]))
        except OSError as error:
            raise UsageError(f"cannot write {file}: {error.strerror}") from None
