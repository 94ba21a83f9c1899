"""How much work each profile does. Budgets are counts, so a slow machine gives the same verdict."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    thorough: bool  # whether the slower sweeps run
    examples: int  # scenarios that Hypothesis draws from a machine
    steps: int  # the most steps in each of them
    sweep: int  # scenarios in one sweep, past which it is sampled
    points: int  # crash points in one write
    races: int  # repetitions of one race
    wear: int  # times that one handle is put through one kind of fault


PROFILES = {
    "quick": Budget(False, examples=6, steps=12, sweep=40, points=4, races=2, wear=44),
    "default": Budget(True, examples=36, steps=24, sweep=300, points=30, races=10, wear=260),
    "deep": Budget(True, examples=1500, steps=40, sweep=6000, points=600, races=200, wear=1100),
}


def up_to(profile: str) -> list[str]:
    """A profile includes those below it, so it finds whatever they do."""
    names = list(PROFILES)
    return names[: names.index(profile) + 1]
