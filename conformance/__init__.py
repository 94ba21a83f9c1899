"""Finds the faults that lose data in agent runtimes, stores, journals and event sinks.

Names load on first use. Production code imports `conformance.seams`, and every pytest run on the
machine imports the plugin, so neither may pay for the rest of the kit.
"""

lazy from conformance.checking.check import check
lazy from conformance.checking.machine import machine
lazy from conformance.core.results import Report, Result, Verdict
lazy from conformance.core.subject import Subject, UsageError
lazy from conformance.protocols.like.freedoms import any_order, assume, chosen, one_of
lazy from conformance.pytest_plugin.items import suite
lazy from conformance.recipes.programs.command import command

__all__ = [
    "Report",
    "Result",
    "Subject",
    "UsageError",
    "Verdict",
    "any_order",
    "assume",
    "check",
    "chosen",
    "command",
    "machine",
    "one_of",
    "suite",
]
