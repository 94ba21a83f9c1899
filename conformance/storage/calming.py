"""The calls that a fault leads to, without the fault.

A race or a cancel may only have led to a call out of turn. If the subject fails on that alone, the
fault is not to blame.
"""

from collections.abc import Iterator

from conformance.engine.scenario import Scenario, Step, overlaps
from conformance.storage.ledger import Ledger

_REOPEN = Step("reopen")


def milder(ledger: Ledger, step: Step) -> Iterator[Scenario]:
    elsewhere = "across" in step.args or step.op in ("second", "visit")
    if overlaps([step]):
        if elsewhere:
            args = {name: value for name, value in step.args.items() if name != "across"}
            yield [Step(step.op, args, step.inner)]
        yield [Step("backwards", inner=step.inner)]
    if step.op == "cancel":
        yield [Step("unsent", inner=step.inner)]
    if step.op in ("kill", "full_disk"):
        yield [Step("unheard", inner=step.inner)]
    if step.op == "measure_cost":
        yield [Step("repeat", {"times": 12}, step.inner)]
    if "across" in step.args:  # a visitor begins with a trial write
        yield [ledger.spec.warm_up[0].but(key="b"), *step.inner]
    if "survives-reopen" in ledger.setup.rules:
        if step.op in ("kill", "power_loss"):
            yield [*step.inner, _REOPEN]
        if elsewhere:
            first = step.inner[:-1] if overlaps([step]) else ()
            yield [*first, _REOPEN, *step.inner[len(first) :]]
            yield [*step.inner, _REOPEN]


def backwards(ledger: Ledger, step: Step) -> None:
    """Make calls that were planned to overlap one at a time, the last first."""
    plans = ledger.plan(step.inner, racing=True)
    ledger.send([planned for plan in plans for planned in plan[:-1]])
    ledger.send([planned for plan in reversed(plans) for planned in plan[-1:]])


def unsent(ledger: Ledger, step: Step) -> None:
    """Leave out the first call, and go on as if it had been made."""
    first, *later = ledger.plan(step.inner, racing=True)
    ledger.send([*first[:-1], *(planned for plan in later for planned in plan)])
    if first and not later:
        ledger.misbeliefs = [ledger.spec.apply(ledger.oracle.states[0], first[-1].call)[0]]


def unheard(ledger: Ledger, step: Step) -> None:
    """Make a call, and go on as if it had not been made."""
    (plan,) = ledger.plan(step.inner[:1], racing=True)
    ledger.send(plan[:-1])
    before = ledger.oracle.states[0]
    ledger.send(plan[-1:])
    ledger.misbeliefs = [before]
