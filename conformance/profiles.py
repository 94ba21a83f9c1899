"""How much work each profile does. Budgets are counts, so a slow machine gives the same verdict."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    examples: int  # scenarios that a machine draws
    steps: int  # steps in each of them
    sweep: int  # scenarios in one sweep, past which it is sampled
    points: int  # crash points in one write
    races: int  # repetitions of one race
    echo: int  # scenarios of a sweep that the second back end repeats, if the loop plays no part


PROFILES = {
    "quick": Budget(examples=0, steps=0, sweep=40, points=4, races=2, echo=3),
    "default": Budget(examples=30, steps=20, sweep=300, points=30, races=10, echo=10),
    "deep": Budget(examples=1500, steps=40, sweep=6000, points=600, races=200, echo=1000),
}
