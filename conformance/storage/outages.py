"""Power loss: a step that records its inner steps, then opens each disk that a cut could leave."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from conformance.engine.exploring import Explorer, spread
from conformance.engine.player import Concluded
from conformance.engine.scenario import Step, step
from conformance.engine.stage import KitError
from conformance.faults.power import filesystem, strace
from conformance.faults.power.cuts import Cut, cuts
from conformance.storage.ledger import Ledger
from conformance.storage.screening import RULE, screen
from conformance.storage.spec import Spec
from conformance.storage.sweeps import telling, writes


def power_loss(ledger: Ledger, step: Step) -> None:
    """It must be a scenario's only step, as the trace has to begin with an empty folder."""
    states, shown, found = _record(ledger, step.inner)
    budget, ledger.used_budget = ledger.setup.budget, True
    tried = spread(found, budget.sweep * 3)
    ledger.tally.points_found[RULE] += len(found)
    movable = not any(ledger.path.name.encode() in data for data in _contents(found))
    written_to = budget.points * 2 + 20
    if movable:
        suspects = screen(ledger, tried, states, written_to)
    else:
        suspects = spread(tried, written_to)
        ledger.tally.points_tried[RULE] += len(suspects)
    loss = damage = None
    for cut in spread(suspects, budget.points * 6):
        if not (failed := _examine(ledger, cut, states[cut.marks : cut.marks + 2], movable)):
            ledger.exercised(RULE)
        elif broken := _examine(ledger, cut, states[: cut.marks + 2], movable):
            damage = damage or (broken, cut)  # it is not even an older state
        else:
            loss = loss or (failed, cut)
        if (loss and damage) or (failed and failed.violation and failed.violation.is_hang):
            break
    if damage:
        also = ", and other cuts lose acknowledged writes" if loss else ""
        _convict(ledger, *damage, shown, f"a power cut corrupted the data{also}")
    if loss:
        _convict(ledger, *loss, shown, "a power cut lost an acknowledged write")
    raise Concluded


def _record(ledger: Ledger, steps: Sequence[Step]) -> tuple[list[Any], list[int], list[Cut]]:
    """The model's state and the program's length at each acknowledgement, and the cuts."""
    if not shutil.which("strace"):
        raise KitError(strace.MISSING)
    states, shown = [ledger.oracle.states[0]], [0]
    trace = ledger.new_path(cleaned=False) / "trace"
    ledger.stage.patience *= 5
    try:
        with strace.recording(ledger.stage, trace):
            for inner in steps:
                if inner.op == "reopen":
                    ledger.perform(inner)
                for planned in ledger.plan([inner])[0] if inner.op != "reopen" else ():
                    ledger.send([planned])
                    ledger.stage.run(strace.mark)
                    if not ledger.oracle.certain:
                        ledger.look()
                    states.append(ledger.oracle.states[0])
                    shown.append(len(ledger.lines))
            ledger.shut()
    finally:
        ledger.stage.patience /= 5
    return states, shown, cuts(strace.syscalls(trace), ledger.path)


def _contents(found: Sequence[Cut]) -> set[bytes]:
    return {data for cut in found for data in cut.image.values() if data}


def _examine(ledger: Ledger, cut: Cut, states: Sequence[Any], movable: bool) -> Ledger | None:
    """Read, write and reopen the disk that a cut left. Returns the player, if it objects."""
    survivor = ledger.successor(states)
    if not movable:
        survivor.path = ledger.path  # its data says where it lives, so it cannot be moved
        shutil.rmtree(ledger.path)
        ledger.path.mkdir()
    filesystem.restore(cut.image, survivor.path)
    survivor.suspect(RULE)
    survivor.play([step("look"), ledger.spec.warm_up[0], step("reopen")])
    return survivor if survivor.violation else None


def _convict(ledger: Ledger, survivor: Ledger, cut: Cut, shown: list[int], message: str) -> None:
    assert survivor.violation
    in_flight = shown[min(cut.marks + 1, len(shown) - 1)]
    del ledger.lines[in_flight:], ledger.spans[in_flight:]
    if cut.marks + 1 < len(shown):
        ledger.lines[-1] += "  # not yet acknowledged"
    ledger.say(f"power_cut()  # {cut.where}", lane="faults", mark="crash")
    for span in survivor.spans[1:] or survivor.spans:
        ledger.say(span.text, lane=span.lane, mark=span.mark)
    symptom = message.partition(",")[0]
    ledger.fail(
        replace(survivor.violation, rules=(RULE,), symptom=symptom, message=message, sign=symptom)
    )


def sweep(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    write = spec.warm_up[0]
    others = [telling(spec, op) for op in writes(spec) if op.name != write.op]
    last = write.but(key="b"), write
    explorer.play(step("power_loss", *spec.warm_up, write.but(value="past-8k"), *others, *last))


def sweep_after_a_restart(explorer: Explorer) -> None:
    write = explorer.setup.spec.warm_up[0]
    if explorer.budget.examples:
        later = write, write.but(key="b"), write.but(value="past-8k")
        explorer.play(step("power_loss", write, step("reopen"), *later))
