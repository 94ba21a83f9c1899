"""A first look at a subject: what it is, where it runs, and whether it can be checked at all."""

import threading
from dataclasses import replace

import anyio

from conformance.engine.player import Setup
from conformance.engine.stage import Stuck
from conformance.lone.player import SAMPLE_TYPES
from conformance.subject import BACKENDS, UsageError
from conformance.surveying.identifying import as_usage_error, identify
from conformance.surveying.supplies import samples_of, with_host
from conformance.surveying.trials import try_out, why_not_on_trio

_NEEDS_A_THREAD = "it relies on a thread that was started before the check, which a fork would lose"


def survey(setup: Setup, *, replaying: bool = False) -> tuple[Setup, dict[str, str | None]]:
    """The finished setup, and for each back end the reason to skip it, if any."""
    named = setup.subject.backends
    backends = [backend for backend in BACKENDS if not named or backend in named]
    if "trio" in backends:
        anyio.get_available_backends()  # imports both, so that no fork has to
    try:
        setup = identify(setup, backends[0])
    except Stuck as stuck:
        if not _fork_lost_threads(setup):
            raise UsageError(f"the factory never returned: {stuck}\n{stuck.where}") from None
        return survey(replace(setup, cannot_fork=_NEEDS_A_THREAD), replaying=replaying)
    if replaying and setup.kind in SAMPLE_TYPES:  # the steps hold the samples that they use
        return replace(with_host(setup), slowest_call=0.5), dict.fromkeys(backends)
    setup = with_host(replace(setup, samples=samples_of(setup)))
    setup, trial = try_out(setup, backends[0])
    if trial.violation and trial.violation.is_hang and _fork_lost_threads(setup):
        unforked, again = try_out(replace(setup, cannot_fork=_NEEDS_A_THREAD), backends[0])
        setup = setup if again.violation else unforked
    skips: dict[str, str | None] = dict.fromkeys(backends)
    for backend in backends[1:]:
        if named:
            with as_usage_error():
                identify(setup, backend)
        else:
            skips[backend] = why_not_on_trio(setup, trial)
    return setup, skips


def _fork_lost_threads(setup: Setup) -> bool:
    return not setup.cannot_fork and threading.active_count() > 1
