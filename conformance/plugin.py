"""The pytest plugin: options only. Every pytest run loads it, so it imports nothing."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("conformance", "seam-conformance suites")
    group.addoption("--conformance-profile", metavar="NAME", help="quick, default or deep")
    group.addoption("--conformance-seed", metavar="N", type=int, help="repeat an earlier run")
    group.addoption("--conformance-jobs", metavar="N", type=int, help="worker processes")
    group.addoption("--conformance-replay", metavar="FILE", help="play only this saved failure")
