"""Which searches and which machine apply to a subject, and which rules do not."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from conformance.core.kinds import KINDS
from conformance.core.rules import rules_for
from conformance.core.scenario import Step, step
from conformance.running.client import Client
from conformance.running.setup import Setup
from conformance.search.replays import Replay
from conformance.search.searching import Search, Searcher
from conformance.stores import searches as stores
from conformance.stores.client import StoreClient
from conformance.stores.programs import searches as programs
from conformance.stores.programs.client import ProgramClient
lazy from conformance.recipes import searches as recipes
lazy from conformance.recipes.client import RecipeClient
lazy from conformance.recipes.machine import recipe_machine
lazy from conformance.runtimes import searches as runtimes
lazy from conformance.runtimes.client import RunClient
lazy from conformance.runtimes.machine import run_machine
lazy from conformance.search.machine import Machine, Owner, run_in_a_check
lazy from conformance.single_seams import searches as single_seams
lazy from conformance.single_seams.client import SeamClient
lazy from conformance.single_seams.machine import seam_machine
lazy from conformance.stores.machine import store_machine

_ONLY_SWEPT = (  # no machine judges these
    *("no-leaks", "loop-stays-free", "cost-stays-flat"),
    *("framework-agrees", "damage-stays-local", "survives-server-crash"),
)


def client_named(name: str) -> type[Client]:
    """By the "player" of a replay file."""
    clients = StoreClient, ProgramClient, RunClient, SeamClient, RecipeClient
    return next(client for client in clients if client.name == name)


def main_client(setup: Setup) -> type[Client]:
    if setup.spec:
        return StoreClient
    if setup.kind == "recipe":
        return RecipeClient
    return RunClient if setup.kind == "runtime" else SeamClient


def why_unplayable(setup: Setup, saved: Replay) -> str | None:
    """What in a replay file has no meaning for this subject."""
    if saved.player not in {search.client.name for search in searches(setup, saved.backend)}:
        return f"a {setup.kind} has no player called {saved.player!r}"
    ops = (inner.op for step in saved.steps for inner in step.walk())
    if unknown := [op for op in ops if not client_named(saved.player).knows(setup, op)]:
        return f"this {setup.kind} has no step called {unknown[0]!r}"
    return None if saved.steps else "it has no steps"


def first_scenario(setup: Setup) -> list[Step]:
    if setup.spec:
        return list(setup.spec.warm_up)
    if setup.kind == "recipe":
        return [step("start", calls=[1])]
    if setup.kind == "runtime":
        return [step("run", script=["tool"])]
    return single_seams.calls(setup)[:20]


def searches(setup: Setup, backend: str) -> Iterator[Search]:
    rules = tuple(rule for rule in rules_for(setup.kind) if rule not in _ONLY_SWEPT)
    is_seam = KINDS[setup.kind].is_seam
    last_wave = 3 if is_seam else 2  # so that it steers round what the sweeps have found
    for half in ("machine", "machine, second half")[: 1 + setup.budget.thorough]:
        machine = Search(half, rules, main_client(setup), _run_machine, last_wave)
        yield replace(machine, random=True, long=True)
    if setup.spec:
        yield from stores.searches(setup)
        yield from programs.searches(setup)
    if is_seam:
        yield from single_seams.searches(setup)
    if is_seam or setup.kind == "runtime":
        yield from runtimes.searches(setup, backend)
    if setup.kind == "recipe":
        yield from recipes.searches(setup, backend)


def machine_for(setup: Setup, owner: Owner) -> type[Machine]:
    """The rules of each family that the subject belongs to, in one class."""
    is_seam = KINDS[setup.kind].is_seam
    bases = []
    if setup.spec:
        bases.append(store_machine(setup))
    if is_seam:
        bases.append(seam_machine(setup))
    if is_seam or setup.kind == "runtime":
        bases.append(run_machine(setup))
    if setup.kind == "recipe":
        bases.append(recipe_machine(setup))
    name = f"{setup.kind.title().replace('-', '')}Machine"
    return type(name, tuple(bases), {"owner": owner, "main_client": main_client(setup)})


def _run_machine(searcher: Searcher) -> None:
    setup, budget = searcher.setup, searcher.budget
    examples, steps = budget.examples // (1 + budget.thorough), budget.steps
    if setup.kind == "recipe":  # each of its steps takes a process
        examples, steps = 1 + examples // 6, steps // 6
    run_in_a_check(searcher, partial(machine_for, setup), examples, steps)


def not_applicable(setup: Setup) -> dict[str, str]:
    """Rules to skip, and why."""
    reasons = stores.not_applicable(setup) if setup.spec else {}
    if setup.kind == "runtime":
        reasons |= runtimes.not_applicable(setup)
    if setup.kind == "recipe":
        reasons |= recipes.not_applicable(setup)
    if not setup.subject.read_back:
        reasons["sink-delivers"] = "pass read_back to check what was delivered"
    return reasons
