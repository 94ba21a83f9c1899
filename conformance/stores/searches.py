"""The sweeps for a store, and the rules that cannot apply to it. Each fault adds its own."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from conformance.injection import disk
from conformance.running.setup import Setup
from conformance.search.searching import Search
from conformance.stores import sequences, sweeps, wear
from conformance.stores.faults import faults
from conformance.stores.plans import writes
from conformance.stores.spec import Spec
from conformance.stores.sweeps import sweep
lazy from conformance.stores import drawn

_FAULTS = "cancel-is-atomic survives-kill survives-full-disk"
_BASIC = "reads-match-writes contiguous-seq no-hang"


def searches(setup: Setup) -> Iterator[Search]:
    """Plain calls come in the first wave, so that later searches can steer round their faults."""
    spec: Spec[Any] = setup.spec
    if spec.is_learnt:
        tours = sweep("tours", f"{_BASIC} handles-agree", sequences.tours, wave=0)
        yield replace(tours, random=True, long=True)
        yield replace(sweep("cycles", _BASIC, sequences.cycles, wave=0), random=True)
        yield replace(sweep("sequences", _BASIC, sequences.play, wave=0), random=True)
        yield replace(sweep("selections", _BASIC, sequences.selections, wave=0), random=True)
    yield sweep("basics", _BASIC, sweeps.basics, wave=0)
    for op in writes(spec):
        yield sweep(f"vary {op.name}", _BASIC, partial(sweeps.arguments, op=op), wave=0)
    yield replace(sweep("out of turn", _BASIC, sweeps.out_of_turn, wave=0), random=True)
    yield sweep("paging", "paging-is-exact", sweeps.paging)
    yield sweep("values", "values-round-trip", sweeps.values)
    yield sweep("ids", "ids-stay-apart", sweeps.ids)
    for fault in faults().values():
        yield from () if fault.unavailable(setup) else fault.sweeps(setup)
    yield sweep("joined addresses", "ids-stay-apart", sweeps.joined_addresses)
    yield sweep("failures", "failed-write-is-atomic contiguous-seq", sweeps.failures)
    for rule in spec.hard_cases:
        yield sweep(f"hard cases of {rule}", rule, partial(sweeps.hard_cases, rule=rule))
    if setup.budget.thorough:
        # Wrapped, so that only a worker which runs one of these imports Hypothesis.
        for search in (
            sweep("drawn values", "values-round-trip", lambda each: drawn.values(each), 2),
            sweep("pairs of faults", _FAULTS, lambda each: drawn.pairs_of_faults(each), 2),
        ):
            yield replace(search, random=True, long=True)
    if setup.budget.thorough and (setup.kind in ("store", "journal") or spec.program):
        yield sweep("a long log", "reads-match-writes paging-is-exact", sweeps.long_log, wave=2)
    if spec.newcomers:
        yield sweep("crowds", _BASIC, sequences.crowds, wave=2)
    yield sweep("repeated failures", "failed-write-is-atomic no-hang", wear.failed_writes, wave=2)
    yield sweep("cost", "cost-stays-flat", sweeps.costs, wave=2)
    yield sweep("leaks", "no-leaks", sweeps.resources, wave=2)
    yield sweep("blocking", "loop-stays-free", sweeps.blocking_calls, wave=2)


def not_applicable(setup: Setup) -> dict[str, str]:
    """Rules to skip, and why."""
    obstacles = [(fault.rule, fault.unavailable(setup)) for fault in faults().values()]
    possible = {rule for rule, why in obstacles if not why}
    reasons = {rule: why for rule, why in obstacles if why and rule not in possible}
    if not disk.IO_COUNTERS.exists():
        reasons["cost-stays-flat"] = "this platform does not count a process's I/O"
    if setup.why_no_files:
        reasons["cost-stays-flat"] = setup.why_no_files
    return {**setup.spec.not_applicable, **reasons}
