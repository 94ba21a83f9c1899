"""The options that commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from conformance.report.files import FORMATS, require_writable
lazy from conformance.core import targets

REPORT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

jobs_option = click.option(
    "--jobs", type=int, help="Worker processes. [two more than there are cores]"
)

server_option = click.option("--server", metavar="URL", help="The server that the subject uses.")
crash_option = click.option(
    "--crash-server",
    metavar="TARGET",
    help="A function that kills that server and starts it again.",
    callback=lambda context, option, target: target and targets.load(target),
)


def report_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds an option for each format, and passes those given as `report_files`."""

    @wraps(command)
    def collect(**options: Any) -> None:
        files = {name: file for name in FORMATS if (file := options.pop(name))}
        require_writable(files)
        command(report_files=files, **options)

    for name, title in reversed(FORMATS.items()):
        summary = f"Also write the report as {title}."
        click.option(f"--{name}", type=REPORT_FILE, help=summary)(collect)
    return collect
