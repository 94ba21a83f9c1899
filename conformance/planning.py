"""Which probes apply to a subject, and which rules do not."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from conformance.engine.exploring import Probe
from conformance.engine.player import Player, Setup
from conformance.engine.replays import Replay
from conformance.engine.scenario import Step, step
from conformance.faults import availability
from conformance.kinds import KINDS
from conformance.lone import probes as lone
from conformance.lone.player import LonePlayer
from conformance.recipes import probes as recipes
from conformance.recipes.player import RecipePlayer
from conformance.runs import probes as runs
from conformance.runs.player import RunPlayer
from conformance.storage import probes as storage
from conformance.storage.player import StoragePlayer

if TYPE_CHECKING:
    from conformance.engine.machines import Moves

PLAYERS: dict[str, type[Player]] = {
    player.name: player for player in (StoragePlayer, RunPlayer, LonePlayer, RecipePlayer)
}


def main_player(setup: Setup) -> type[Player]:
    if setup.spec:
        return StoragePlayer
    return {"runtime": RunPlayer, "recipe": RecipePlayer}.get(setup.kind, LonePlayer)


def why_unplayable(setup: Setup, saved: Replay) -> str | None:
    """What in a replay file has no meaning for this subject."""
    players = {probe.player.name for probe in probes(setup, saved.backend)}
    if saved.player not in players:
        return f"a {setup.kind} has no player called {saved.player!r}"
    ops = (inner.op for step in saved.steps for inner in step.walk())
    if unknown := [op for op in ops if not PLAYERS[saved.player].knows(setup, op)]:
        return f"this {setup.kind} has no step called {unknown[0]!r}"
    return None if saved.steps else "it has no steps"


def first_scenario(setup: Setup) -> list[Step]:
    if setup.spec:
        return list(setup.spec.warm_up)
    if setup.kind == "recipe":
        return [step("start", calls=[1])]
    return [step("run", script=["tool"])] if setup.kind == "runtime" else lone.calls(setup)[:20]


def probes(setup: Setup, backend: str) -> Iterator[Probe]:
    is_seam = KINDS[setup.kind].is_seam
    if setup.spec:
        yield from storage.probes(setup)
    if is_seam:
        yield from lone.probes(setup)
    if is_seam or setup.kind == "runtime":
        yield from runs.probes(setup, backend)
    if setup.kind == "recipe":
        yield from recipes.probes(setup, backend)


def moves(setup: Setup) -> Moves:
    from conformance.recipes import moves as recipe_moves
    from conformance.runs import moves as run_moves
    from conformance.storage import moves as storage_moves

    if setup.spec:
        return storage_moves.moves(setup)
    if setup.kind == "recipe":
        return recipe_moves.moves()
    return run_moves.moves(setup) if setup.kind == "runtime" else lone.moves(setup)


def not_applicable(setup: Setup) -> dict[str, str]:
    """Rules to skip, and why."""
    reasons = dict(setup.spec.not_applicable) if setup.spec else {}
    reasons |= availability.not_applicable(setup)
    if setup.kind == "recipe":
        reasons |= recipes.not_applicable(setup)
    if not setup.subject.read_back:
        reasons["sink-delivers"] = "pass read_back to check what was delivered"
    return reasons
