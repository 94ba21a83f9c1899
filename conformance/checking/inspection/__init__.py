"""A first look at a subject: what it is, where it runs, and whether it can be checked at all."""

from dataclasses import replace

import anyio

from conformance.checking.inspection import reaching
from conformance.checking.inspection.forking import NEEDS_A_THREAD, loses_threads
from conformance.checking.inspection.identifying import as_usage_error, identify
from conformance.checking.inspection.supplies import samples_of, with_host
from conformance.checking.inspection.trials import try_out, why_not_on_trio
from conformance.core.subject import BACKENDS, UsageError
from conformance.running.setup import Setup
from conformance.sandbox.sandbox import Stuck
from conformance.single_seams.client import SAMPLE_TYPES


def inspect_subject(
    setup: Setup, *, for_replay: bool = False
) -> tuple[Setup, dict[str, str | None]]:
    """The finished setup, and for each back end the reason to skip it, if any."""
    named = setup.subject.backends
    backends = [backend for backend in BACKENDS if not named or backend in named]
    if "trio" in backends:
        anyio.get_available_backends()  # imports both, so that no fork has to
    reaching.require_server(setup.subject)
    try:
        with reaching.explaining_tls(setup.subject):
            setup = identify(setup, backends[0])
            reaching.require_relayed(setup, backends[0])
    except Stuck as stuck:
        if not loses_threads(setup):
            raise UsageError(f"the factory never returned: {stuck}\n{stuck.where}") from None
        return inspect_subject(replace(setup, cannot_fork=NEEDS_A_THREAD), for_replay=for_replay)
    if for_replay and setup.kind in SAMPLE_TYPES:  # the steps hold the samples that they use
        return replace(with_host(setup), slowest_call=0.5), dict.fromkeys(backends)
    setup = with_host(replace(setup, samples=samples_of(setup)))
    setup, trial = try_out(setup, backends[0])
    if trial.violation and trial.violation.gist != "death" and loses_threads(setup):
        unforked, again = try_out(replace(setup, cannot_fork=NEEDS_A_THREAD), backends[0])
        setup, trial = (setup, trial) if again.violation else (unforked, again)
    if seen := trial.violation:
        doubt = f"seen once, in a first trial, and not again: {seen.message}"
        setup = replace(setup, seen_in_trial=dict.fromkeys(seen.rules, doubt))
    skips: dict[str, str | None] = dict.fromkeys(backends)
    for backend in backends[1:]:
        if named:
            with as_usage_error():
                identify(setup, backend)
        else:
            skips[backend] = why_not_on_trio(setup, trial)
    return setup, skips
