"""The sweeps and the machine for a storage subject, and the rules that each is there for."""

from collections.abc import Callable, Iterator
from functools import partial

from conformance.engine.exploring import Explorer, Probe
from conformance.engine.player import Setup
from conformance.storage import crashes, outages, races, subscribing, sweeps, upkeep
from conformance.storage.ledger import PROCESS, SECOND
from conformance.storage.player import StoragePlayer

_BASIC = "reads-match-writes contiguous-seq no-hang"
_CANCEL = "cancel-is-atomic cancel-passes-through"


def probes(setup: Setup) -> Iterator[Probe]:
    yield _probe("basics", _BASIC, sweeps.basics, wave=0)
    if setup.durable:
        yield _probe("restarts", "survives-reopen contiguous-seq", sweeps.restarts, wave=0)
    yield _probe("races", "concurrent-calls-serialize contiguous-seq no-hang", races.sweep)
    yield _probe("power loss", "survives-power-loss", outages.sweep)
    yield _probe("kills", "survives-kill", crashes.kill_sweep)
    yield _probe("full disk", "survives-full-disk", crashes.full_disk_sweep)
    yield _probe("subscribing", "subscribe-is-gapless", subscribing.sweep)
    yield _probe("two handles", "handles-agree", partial(races.sweep, across=SECOND))
    if not setup.cannot_fork:
        yield _probe("two processes", "handles-agree", partial(races.sweep, across=PROCESS))
    if setup.shares:
        yield _probe("cancel and share", "cancel-is-atomic", sweeps.cancels_beside_a_second_handle)
    for op in setup.spec.ops:
        yield _probe(f"cancel {op.name}", _CANCEL, partial(sweeps.cancels, op=op))
    yield _probe("values", "values-round-trip", sweeps.values)
    yield _probe("paging", "paging-is-exact", sweeps.paging)
    yield _probe("failures", "failed-write-is-atomic contiguous-seq", sweeps.failures)
    yield _probe("ids", "ids-stay-apart", sweeps.ids)
    yield _probe("aliasing", "no-aliasing", sweeps.aliasing)
    for rule in setup.spec.hard_cases:
        yield _probe(f"hard cases of {rule}", rule, partial(sweeps.hard_cases, rule=rule))
    yield _probe("cost", "cost-stays-flat", upkeep.cost_sweep)
    yield _probe("leaks", "no-leaks", upkeep.leak_sweep)
    yield _probe("blocking", "loop-stays-free", upkeep.blocking_sweep)
    if setup.budget.examples:
        yield _probe("machine", f"{_BASIC} paging-is-exact values-round-trip", _machine, wave=2)


def _machine(explorer: Explorer) -> None:
    from conformance.engine import machines
    from conformance.storage.moves import moves

    machines.explore(explorer, moves(explorer.setup))


def _probe(name: str, rules: str, explore: Callable[[Explorer], None], wave: int = 1) -> Probe:
    return Probe(name, frozenset(rules.split()), StoragePlayer, explore, wave)
