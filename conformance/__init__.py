"""Finds the faults that lose data in agent runtimes, stores, journals and event sinks.

Names load on first use: production code imports `conformance.seams`, and every pytest run on the
machine imports the plugin, so neither may pay for the kit.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from conformance.checking import check, machine
    from conformance.results import Report, Result, Verdict
    from conformance.subject import Subject, UsageError
    from conformance.suites.items import suite

__all__ = ["Report", "Result", "Subject", "UsageError", "Verdict", "check", "machine", "suite"]

_HOMES = {
    "Report": "results",
    "Result": "results",
    "Subject": "subject",
    "UsageError": "subject",
    "Verdict": "results",
    "check": "checking",
    "machine": "checking",
    "suite": "suites.items",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"conformance has no {name!r}: it offers {', '.join(__all__)}")
    return getattr(import_module(f"conformance.{_HOMES[name]}"), name)
