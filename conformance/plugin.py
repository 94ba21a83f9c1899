"""The pytest plugin: every pytest run loads it, so it imports nothing of the kit's."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("conformance", "seam-conformance suites")
    group.addoption("--conformance-profile", metavar="NAME", help="quick, default or deep")
    group.addoption("--conformance-seed", metavar="N", type=int, help="repeat an earlier run")
    group.addoption("--conformance-jobs", metavar="N", type=int, help="worker processes")
    group.addoption("--conformance-replay", metavar="FILE", help="play only this saved failure")


@pytest.fixture
def conformance_report(request: pytest.FixtureRequest) -> object:
    """The exploration behind an item of a `conformance.suite`."""
    from conformance.suites import report_for

    return report_for(request)
