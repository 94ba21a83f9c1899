"""A fork has none of its parent's threads. A subject that needs one must not be blamed for that."""

import threading
from collections.abc import Mapping
from dataclasses import replace

from conformance.checking.planning import client_named
from conformance.running.setup import Setup
from conformance.search.findings import Finding, finding_in, play_again, under
from conformance.search.searching import Outcome

NEEDS_A_THREAD = "it relies on a thread that was started before the check, which a fork would lose"

_NEED_A_PROCESS = {"kill", "list_lines", "full_disk", "power_loss", "elsewhere"}


def loses_threads(setup: Setup) -> bool:
    return not setup.cannot_fork and threading.active_count() > 1


def is_to_blame(setup: Setup, outcomes: Mapping[str, Outcome]) -> bool:
    """Whether a wait that never ends in a fork does end in this process."""
    return loses_threads(setup) and any(
        _passes_unforked(setup, backend, finding)
        for backend, outcome in outcomes.items()
        for finding in outcome.findings
        if _is_a_sure_wait(finding)
    )


def _is_a_sure_wait(finding: Finding) -> bool:
    sign, client = finding.signature.sign, client_named(finding.player)
    plain = _NEED_A_PROCESS.isdisjoint(finding.signature.needs)
    sure = finding.odds == 1 and not client.is_racy(finding.scenario)
    return plain and sure and (sign == "hang" or "Timeout" in f"{finding.counterexample.got}")


def _passes_unforked(setup: Setup, backend: str, finding: Finding) -> bool:
    here = replace(setup, cannot_fork=NEEDS_A_THREAD)
    sandbox, client = here.sandbox(backend, real_time=True), client_named(finding.player)
    return not finding_in(
        play_again(here, sandbox, client, finding.scenario, under(finding.rules[0]))
    )
