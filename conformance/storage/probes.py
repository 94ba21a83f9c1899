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
    wear,
)
from conformance.storage.ledger import PROCESS, SECOND
from conformance.storage.player import StoragePlayer

_BASIC = "reads-match-writes contiguous-seq no-hang"
_CANCEL = "cancel-is-atomic cancel-passes-through"


def probes(setup: Setup) -> Iterator[Probe]:
    """Within a wave the slowest come first, so that no worker is left alone at the end."""
    yield _probe("basics", _BASIC, sweeps.basics, wave=0)
    for op in sweeps.writes(setup.spec):
        yield _probe(f"vary {op.name}", _BASIC, partial(sweeps.arguments, op=op), wave=0)
    yield _probe("out of turn", _BASIC, sweeps.out_of_turn, wave=0)
    if setup.durable:
        yield _probe("restarts", "survives-reopen contiguous-seq", sweeps.restarts, wave=0)
    if setup.shares:
        yield _probe("cancel and share", "cancel-is-atomic", cancels.sweep_beside_a_second_handle)
    yield _probe("kills", "survives-kill", crashes.kill_sweep)
    yield _probe("power loss", "survives-power-loss", outages.sweep)
    yield _probe("power loss, restarted", "survives-power-loss", outages.sweep_after_a_restart)
    yield _probe("races", "concurrent-calls-serialize contiguous-seq no-hang", races.sweep)
    yield _probe("full disk", "survives-full-disk", crashes.full_disk_sweep)
    yield _probe("subscribing", "subscribe-is-gapless", subscribing.sweep)
    if setup.spec.subscribes:
        yield _probe("cancel subscribe", "cancel-passes-through", subscribing.cancel_sweep)
    yield _probe("two handles", "handles-agree", partial(races.sweep, across=SECOND))
    if setup.budget.examples:
        yield _overtaking("overtaking", "concurrent-calls-serialize")
    for op in sweeps.writes(setup.spec):
        yield _probe(f"cancel {op.name}", _CANCEL, partial(cancels.sweep, ops=[op]))
    yield _probe("cancel reads", _CANCEL, partial(cancels.sweep, ops=sweeps.reads(setup.spec)))
    yield _probe("values", "values-round-trip", sweeps.values)
    yield _probe("paging", "paging-is-exact", sweeps.paging)
    yield _probe("failures", "failed-write-is-atomic contiguous-seq", sweeps.failures)
    yield _probe("ids", "ids-stay-apart", sweeps.ids)
    yield _probe("aliasing", "no-aliasing", sweeps.aliasing)
    for rule in setup.spec.hard_cases:
        yield _probe(f"hard cases of {rule}", rule, partial(sweeps.hard_cases, rule=rule))
    yield from (replace(probe, wave=2) for probe in _last_wave(setup))


def _last_wave(setup: Setup) -> Iterator[Probe]:
    """The machine steers round what is known by now. So do the other sweeps across handles, which
    would each wait out a lock that is left held."""
    thorough = setup.budget.examples
    yield _probe("repeated cancels", "cancel-is-atomic no-hang", wear.cancels)
    yield _probe("two processes", "handles-agree", _two_processes)
    yield _probe("repeated failures", "failed-write-is-atomic no-hang", wear.failed_writes)
    yield _probe("repeated full disks", "survives-full-disk", wear.full_disks)
    yield _probe("cost", "cost-stays-flat", upkeep.cost_sweep)
    if thorough:
        machine = _probe("machine", f"{_BASIC} paging-is-exact values-round-trip", _machine)
        yield replace(machine, random=True)
    if thorough and setup.kind in ("store", "journal"):
        yield _probe("a long log", "reads-match-writes paging-is-exact", _long_log)
    if thorough and setup.shares:
        yield _overtaking("overtaking, two handles", "handles-agree", SECOND)
    yield _probe("leaks", "no-leaks", upkeep.leak_sweep)
    yield _probe("blocking", "loop-stays-free", upkeep.blocking_sweep)


def _overtaking(name: str, rule: str, across: str | None = None) -> Probe:
    probe = _probe(name, rule, partial(overtaking.sweep, across=across))
    return replace(probe, share=0.2)


def _two_processes(explorer: Explorer) -> None:
    setup = explorer.setup
    if setup.cannot_fork and not setup.target:
        untried = f"no second process was tried: {setup.cannot_fork}"
        explorer.outcome.tally.untried["handles-agree"] = untried
    else:
        races.sweep(explorer, across=PROCESS)


def _machine(explorer: Explorer) -> None:
    from conformance.engine import machines
    from conformance.storage.moves import moves

    machines.explore(explorer, moves(explorer.setup))


def _long_log(explorer: Explorer) -> None:
    """Past the sizes at which segments roll over and queries are capped."""
    spec = explorer.setup.spec
    reads = [each for op in sweeps.reads(spec) for each in sweeps.variations(op)]
    explorer.play(
        step("repeat", spec.warm_up[0], times=1030), *sweeps.restart(explorer)[1:], *reads
    )


def _probe(name: str, rules: str, explore: Callable[[Explorer], None], wave: int = 1) -> Probe:
    return Probe(name, tuple(rules.split()), StoragePlayer, explore, wave)
