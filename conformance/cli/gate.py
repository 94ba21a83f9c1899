"""`gate`."""

import sys

import click

from conformance.cli.options import jobs_option, report_options
from conformance.report.files import ReportFiles, write_reports
lazy from conformance.gate import deciding


@click.command()
@click.option("--update", is_flag=True, help="Approve the changes, by writing conformance.lock.")
@jobs_option
@report_options
def gate(update: bool, jobs: int | None, report_files: ReportFiles) -> None:
    """Check what pyproject.toml lists, and fail on any change that is not approved."""
    decision = deciding.run(update=update, jobs=jobs)
    write_reports(decision.reports, report_files, problems=decision.problems)
    sys.exit(decision.exit_status)
