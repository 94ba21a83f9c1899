"""The sweeps and the machine for a storage subject, and the rules that each is there for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from conformance.engine.exploring import Explorer, Probe
from conformance.engine.player import Setup
from conformance.engine.scenario import step
from conformance.storage import (
    cancels,
    crashes,
    outages,
    overtaking,
    races,
    subscribing,
    sweeps,
    upkeep,
)
from conformance.storage.ledger import PROCESS, SECOND
from conformance.storage.player import StoragePlayer

_BASIC = "reads-match-writes contiguous-seq no-hang"
_CANCEL = "cancel-is-atomic cancel-passes-through"


def probes(setup: Setup) -> Iterator[Probe]:
    """Within a wave the slowest come first, so that no worker is left alone at the end."""
    yield _about_data("basics", _BASIC, sweeps.basics, wave=0)
    for op in sweeps.writes(setup.spec):
        yield _about_data(f"vary {op.name}", _BASIC, partial(sweeps.arguments, op=op), wave=0)
    if setup.durable:
        yield _about_data("restarts", "survives-reopen contiguous-seq", sweeps.restarts, wave=0)
    if setup.shares:
        yield _probe("cancel and share", "cancel-is-atomic", cancels.sweep_beside_a_second_handle)
    yield _about_data("kills", "survives-kill", crashes.kill_sweep)
    yield _about_data("power loss", "survives-power-loss", outages.sweep)
    yield _about_data("power loss, restarted", "survives-power-loss", outages.sweep_after_a_restart)
    yield _about_data("races", "concurrent-calls-serialize contiguous-seq no-hang", races.sweep)
    yield _about_data("full disk", "survives-full-disk", crashes.full_disk_sweep)
    yield _probe("subscribing", "subscribe-is-gapless", subscribing.sweep)
    if setup.spec.subscribes:
        yield _probe("cancel subscribe", "cancel-passes-through", subscribing.cancel_sweep)
    yield _about_data("two handles", "handles-agree", partial(races.sweep, across=SECOND))
    if setup.budget.examples:
        yield _overtaking(setup, "overtaking", "concurrent-calls-serialize")
    for op in sweeps.writes(setup.spec):
        yield _probe(f"cancel {op.name}", _CANCEL, partial(cancels.sweep, ops=[op]))
    yield _probe("cancel reads", _CANCEL, partial(cancels.sweep, ops=sweeps.reads(setup.spec)))
    yield _about_data("values", "values-round-trip", sweeps.values)
    yield _about_data("paging", "paging-is-exact", sweeps.paging)
    yield _about_data("failures", "failed-write-is-atomic contiguous-seq", sweeps.failures)
    yield _about_data("ids", "ids-stay-apart", sweeps.ids)
    yield _about_data("aliasing", "no-aliasing", sweeps.aliasing)
    for rule in setup.spec.hard_cases:
        yield _probe(f"hard cases of {rule}", rule, partial(sweeps.hard_cases, rule=rule))
    yield from (replace(probe, wave=2) for probe in _last_wave(setup))


def _last_wave(setup: Setup) -> Iterator[Probe]:
    """The machine steers round what is known by now. So do the other sweeps across handles, which
    would each wait out a lock that is left held."""
    thorough = setup.budget.examples
    if not setup.cannot_fork:
        yield _about_data("two processes", "handles-agree", partial(races.sweep, across=PROCESS))
    yield _probe("cost", "cost-stays-flat", upkeep.cost_sweep)
    if thorough:
        yield _about_data("machine", f"{_BASIC} paging-is-exact values-round-trip", _machine)
    if thorough and setup.kind in ("store", "journal"):
        yield _probe("a long log", "reads-match-writes paging-is-exact", _long_log)
    if thorough and setup.shares:
        yield _overtaking(setup, "overtaking, two handles", "handles-agree", SECOND)
    yield _probe("leaks", "no-leaks", upkeep.leak_sweep)
    yield _probe("blocking", "loop-stays-free", upkeep.blocking_sweep)


def _overtaking(setup: Setup, name: str, rule: str, across: str | None = None) -> Probe:
    probe = _about_data(name, rule, partial(overtaking.sweep, across=across))
    return replace(probe, most=setup.budget.sweep // 5)


def _machine(explorer: Explorer) -> None:
    from conformance.engine import machines
    from conformance.storage.moves import moves

    machines.explore(explorer, moves(explorer.setup))


def _long_log(explorer: Explorer) -> None:
    """Past the sizes at which segments roll over and queries are capped."""
    spec = explorer.setup.spec
    reads = [each for op in sweeps.reads(spec) for each in sweeps.variations(op)]
    times = 1030 if explorer.backend == "asyncio" else 130
    explorer.play(
        step("repeat", spec.warm_up[0], times=times), *sweeps.restart(explorer)[1:], *reads
    )


def _probe(name: str, rules: str, explore: Callable[[Explorer], None]) -> Probe:
    return Probe(name, frozenset(rules.split()), StoragePlayer, explore)


def _about_data(name: str, rules: str, explore: Callable[[Explorer], None], wave: int = 1) -> Probe:
    return Probe(name, frozenset(rules.split()), StoragePlayer, explore, wave, about_data=True)
