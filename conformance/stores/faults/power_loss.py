"""A power cut. The inner steps are recorded with strace, and each disk that a cut could have left
is then built, opened and read.
"""

import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

lazy from hypothesis import strategies as st

from conformance.core.history import Entry
from conformance.core.scenario import Scenario, Step, spread, step
from conformance.core.violations import Breaches, Violation
from conformance.injection.power import filesystem, strace
from conformance.injection.power.cuts import Cut, cuts
from conformance.running.client import Concluded
from conformance.running.setup import Setup
from conformance.sandbox.sandbox import KitError
from conformance.search.searching import Search, Searcher
from conformance.stores.checker import StoreChecker
from conformance.stores.disk_screening import screen
from conformance.stores.fault import Fault
from conformance.stores.history import Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import telling, writes
from conformance.stores.spec import Spec
from conformance.stores.sweeps import LOOK, REOPEN, sweep
lazy from conformance.search.machine import Steps, step_of
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls


@dataclass(frozen=True)
class DiskFailed(Entry):
    """It follows the history of the subject on one of those disks, and gives it its meaning."""

    found: Violation
    message: str

    def check(self, checker: StoreChecker) -> Breaches:
        symptom = self.message.partition(",")[0]
        named = replace(self.found, symptom=symptom, sign=symptom, message=self.message)
        yield replace(named, rules=(PowerLoss.rule,), is_final=True)


class PowerLoss(Fault):
    name = "power_loss"
    rule = "survives-power-loss"
    mark = "crash"
    ends_scenario = True

    def run(self, step: Step, client: StoreClient) -> None:
        """The trace has to begin with an empty folder, and nothing can follow the cut."""
        if client.history:
            client.perform(Step("renew"))
        states, acknowledged, found = _record(client, step.inner)
        budget, client.used_budget = client.setup.budget, True
        tried = spread(found, step.args.get("disks", budget.sweep * 3))
        written_to = budget.points * 2 + 20
        client.tally.points_found[self.rule] += len(found)
        contents = {data for cut in found for data in cut.image.values() if data}
        movable = not any(client.path.name.encode() in data for data in contents)
        if movable:
            suspects = screen(client, tried, states, written_to)
        else:
            suspects = spread(tried, written_to)
            client.tally.points_tried[self.rule] += len(suspects)
        if failure := _worst_disk(client, spread(suspects, budget.points * 6), states, movable):
            cut, survivor, message = failure
            assert survivor.violation
            # The history becomes the one in which the power did go at that point.
            in_flight = cut.marks + 1 < len(acknowledged)
            del client.history[acknowledged[cut.marks + in_flight] :]
            client.history += [Struck(self, step, (cut.where, in_flight)), *survivor.history]
            client.record(DiskFailed(survivor.violation, message))
        raise Concluded

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        where, in_flight = struck.detail
        return f"power_cut()  # {'before that call returned, ' * in_flight}{where}"

    def unavailable(self, setup: Setup) -> str | None:
        if setup.subject.durability != "power":
            return setup.why_no_restart or "durability is not power"
        not_linux = None if sys.platform == "linux" else "only Linux has strace"
        return setup.why_no_files or setup.why_no_kill or not_linux

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        if not (setup.budget.thorough and self.rule in setup.rules and shutil.which("strace")):
            return st.nothing()  # such a step takes as long as a hundred others
        return step_of(self.name, calls.write, calls.write | st.just(REOPEN), disks=[16])

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        if "survives-reopen" in setup.rules:
            yield [*step.inner, REOPEN]

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("power loss", self.rule, _sweep)
        if setup.budget.thorough:
            yield sweep("power loss, restarted", self.rule, _sweep_after_a_restart)


def _record(client: StoreClient, steps: Scenario) -> tuple[list[Any], list[int], list[Cut]]:
    """The model's state and the history's length at each acknowledgement, and the cuts."""
    if not shutil.which("strace"):
        raise KitError(strace.MISSING)
    states, lengths = [client.state], [len(client.history)]
    trace = client.new_path(cleaned=False) / "trace"
    client.sandbox.patience *= 5
    try:
        with strace.recording(client.sandbox, trace):
            for inner in steps:
                if inner == REOPEN:
                    client.perform(inner)
                for planned in [] if inner == REOPEN else client.calls_for([inner]):
                    client.send([planned])
                    client.sandbox.run(strace.mark)
                    if not client.checker.possible.certain:
                        client.look(is_told=False)
                    states.append(client.state)
                    lengths.append(len(client.history))
            client.shut()
    finally:
        client.sandbox.patience /= 5
    return states, lengths, cuts(strace.syscalls(trace), client.path)


def _worst_disk(
    client: StoreClient, suspects: Sequence[Cut], states: Sequence[Any], movable: bool
) -> tuple[Cut, StoreClient, str] | None:
    """A cut that corrupts the data, or else one that loses some, with what was seen after it."""
    loss = damage = None
    for cut in suspects:
        if not (failed := _examine(client, cut, states[cut.marks : cut.marks + 2], movable)):
            client.checker.exercised(PowerLoss.rule)
        elif broken := _examine(client, cut, states[: cut.marks + 2], movable):
            damage = damage or (cut, broken)  # it is not even an older state
        else:
            loss = loss or (cut, failed)
        if (loss and damage) or (failed and failed.violation and failed.violation.is_hang):
            break
    if damage:
        also = ", and other cuts lose acknowledged writes" if loss else ""
        return *damage, f"a power cut corrupted the data{also}"
    return (*loss, "a power cut lost an acknowledged write") if loss else None


def _examine(
    client: StoreClient, cut: Cut, states: Sequence[Any], movable: bool
) -> StoreClient | None:
    """Read, write and reopen the disk that a cut left. Returns the client, if it objects."""
    survivor = client.successor(states)
    if not movable:
        survivor.path = client.path  # its data says where it lives, so it cannot be moved
        shutil.rmtree(client.path)
        client.path.mkdir()
    filesystem.restore(cut.image, survivor.path)
    survivor.play([LOOK, client.spec.warm_up[0], REOPEN])
    return survivor if survivor.violation else None


def _sweep(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    write = spec.warm_up[0]
    others = [telling(spec, op) for op in writes(spec) if op.name != write.op]
    last = write.but(key="b"), write
    searcher.play(step("power_loss", *spec.warm_up, write.but(value="past-8k"), *others, *last))


def _sweep_after_a_restart(searcher: Searcher) -> None:
    write = searcher.setup.spec.warm_up[0]
    later = write, write.but(key="b"), write.but(value="past-8k")
    searcher.play(step("power_loss", write, REOPEN, *later))
