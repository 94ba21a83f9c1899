"""What a seam needs in order to be tried: samples, and a host."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from conformance.core.kinds import KINDS
from conformance.core.subject import UsageError
from conformance.running.setup import Setup
from conformance.seams.codec import to_json
from conformance.single_seams.client import SAMPLE_TYPES
lazy from conformance.search.machine import draw

_DRAWN_SAMPLES = 12


def samples_of(setup: Setup) -> tuple[Any, ...]:
    given, wanted = setup.subject.samples, SAMPLE_TYPES.get(setup.kind)
    if wanted is None:
        return ()
    if given is not None and hasattr(given, "example"):
        given = draw(given, _DRAWN_SAMPLES, setup.seed)
    if not given and setup.kind != "parser":
        raise UsageError(
            f"this {setup.kind} may cost money or do harm, so it is given only your samples: "
            f"pass samples=[{wanted.__name__}(...)], or point at a Subject that has them"
        )
    if not isinstance(given or (), Sequence) or not all(isinstance(s, wanted) for s in given or ()):
        raise UsageError(
            f"samples for this {setup.kind} are a list or a strategy of {wanted.__name__}"
        )
    try:
        return tuple(map(to_json, given or ()))
    except ValueError as error:
        raise UsageError(f"a sample is not a valid {wanted.__name__}: {error}") from None


def with_host(setup: Setup) -> Setup:
    if setup.subject.host or not KINDS[setup.kind].is_seam:
        return setup
    from importlib.metadata import entry_points

    for host in entry_points(group="conformance.hosts", name="default"):
        return replace(setup, subject=replace(setup.subject, host=host.load()))
    raise UsageError("no host runtime was found: install seam-conformance, or pass host=")
