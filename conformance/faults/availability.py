"""Which faults cannot be put into this subject, on this platform."""

from conformance.engine.player import Setup


def not_applicable(setup: Setup) -> dict[str, str]:
    """Rules to skip, and why."""
    return {} if setup.durable else {"survives-reopen": "durability is none"}
