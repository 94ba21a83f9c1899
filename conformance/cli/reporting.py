"""The options that write report files, shared by the commands."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from conformance.render.files import FORMATS, ReportFiles, require_writable, write, write_reports

if TYPE_CHECKING:  # every command loads this module, and `audit` needs no results
    from conformance.results import Report

__all__ = ["ReportFiles", "report_options", "write_report", "write_reports"]


def report_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds an option for each format, and passes those given as `report_files`."""

    @wraps(command)
    def collect(**options: Any) -> None:
        files = {name: file for name in FORMATS if (file := options.pop(name))}
        require_writable(files)
        command(report_files=files, **options)

    file = click.Path(dir_okay=False, readable=False, path_type=Path)
    for name, title in reversed(FORMATS.items()):
        click.option(f"--{name}", type=file, help=f"Also write the report as {title}.")(collect)
    return collect


def write_report(report: Report, files: ReportFiles) -> None:
    """For a command with one subject: its JSON is that subject's report, with no list round it."""
    from conformance.render import json_report

    write_reports([report], {name: file for name, file in files.items() if name != "json"})
    if "json" in files:
        write(files["json"], json_report.render_one(report))
