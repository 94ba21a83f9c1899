"""Report files from pytest. A suite's report travels on the test report of the item that explored,
which xdist carries from any worker, on any machine, to the process that writes the files."""

from collections.abc import Generator

import pytest

from conformance.core.results import Report
from conformance.core.subject import UsageError
from conformance.pytest_plugin.names import suite_of
from conformance.report import files, json_report

EXPLORED = pytest.StashKey[Report]()
_ATTRIBUTE = "conformance_report"
_FINISHED = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


class Sender:
    """Runs where the items do."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        outcome = yield
        if outcome.when == "setup" and EXPLORED in item.stash:
            setattr(outcome, _ATTRIBUTE, json_report.render_one(item.stash[EXPLORED]))
        return outcome


class Writer:
    """Runs in the main process. What kept a suite from being checked is a problem in the files."""

    def __init__(self, targets: files.ReportFiles) -> None:
        try:
            files.require_writable(targets)
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        self._targets = targets
        self._reports: dict[str, Report] = {}
        self._problems: dict[str, str] = {}
        self._notes: list[str] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._object_to(report.nodeid, "could not be collected", report.longreprtext)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, _ATTRIBUTE, None):
            self._keep(json_report.parse(text))
        if report.failed and report.when != "call" and (name := suite_of(report.nodeid)):
            self._object_to(name, "ended in an error", report.longreprtext)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        problems = [text for _, text in sorted(self._problems.items())]
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            problems.append("pytest selected no tests")
        elif exitstatus not in _FINISHED or session.shouldfail or session.shouldstop:
            problems.append("pytest stopped early, so suites may be missing from this report")
        reports = [report for _, report in sorted(self._reports.items())]
        try:
            files.write_reports(reports, self._targets, problems=problems)
        except UsageError as error:
            self._notes = [f"ERROR: {error}"]
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        else:
            self._notes = [f"conformance report: {file}" for file in self._targets.values()]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for note in self._notes:
            terminalreporter.write_line(note)

    def _keep(self, report: Report) -> None:
        """Some --dist modes explore a suite twice. A failure in either must show."""
        first = self._reports.setdefault(report.subject, report)
        if first.ok and not report.ok:
            self._reports[report.subject] = report

    def _object_to(self, name: str, what: str, details: str) -> None:
        self._problems.setdefault(name, f"{name} {what}\n{details}")
