"""Which faults cannot be put into this subject, on this platform."""

import sys

from conformance.engine.player import Setup
from conformance.faults import disk

_KILL, _FULL, _POWER = "survives-kill", "survives-full-disk", "survives-power-loss"
_COST = "cost-stays-flat"


def not_applicable(setup: Setup) -> dict[str, str]:
    """Rules to skip, each with the first reason that holds."""
    restarting = ("survives-reopen", "handles-agree", _KILL, _FULL, _POWER)
    subscribes = setup.spec and setup.spec.subscribes
    obstacles = [
        (not setup.durable, restarting, "durability is none"),
        (setup.subject.durability != "power", [_POWER], "durability is not power"),
        (not setup.keeps_files, [_FULL, _POWER, _COST], "it keeps no data under `path`"),
        (setup.cannot_fork, [_KILL, _FULL, _POWER], f"no child process: {setup.cannot_fork}"),
        (sys.platform != "linux", [_POWER], "only Linux has strace"),
        (not disk.IO_COUNTERS.exists(), [_COST], "this platform does not count a process's I/O"),
        (not subscribes, ["subscribe-is-gapless"], "it has no subscribe()"),
    ]
    return {rule: why for holds, rules, why in reversed(obstacles) if holds for rule in rules}
