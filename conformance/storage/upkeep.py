"""What a store costs its process: bytes moved, things left open, and time on the event loop."""

from collections.abc import Sequence
from typing import Any

from conformance.engine.exploring import Explorer
from conformance.engine.player import Concluded, Violation
from conformance.engine.scenario import Step, step
from conformance.engine.site import Site
from conformance.faults import disk, leaks
from conformance.storage import client
from conformance.storage.ledger import MAIN, Ledger
from conformance.storage.spec import Call, Spec

_LOG_BYTES = 80_000  # in the short log: more than any block that a flat reader takes at once
_TRIES = 3  # the cheapest counts, so a rare checkpoint or index build does not


def measure_cost(ledger: Ledger, step: Step) -> None:
    """Compare the bytes that each inner step moves on a log, and on one ten times as long."""
    ledger.used_budget = True
    # Only the newest page has to be cheap, so that is what any read here stands for.
    page = ledger.spec.newest_page
    measured = [each if ledger.spec.op(each.op).writes else page for each in step.inner]
    short = 30 if ledger.setup.budget.examples else 10
    filler = ledger.spec.warm_up[0].but(value=["x" * (_LOG_BYTES // short)])
    costs = []
    for more in (short, short * 9):
        ledger.perform(Step("repeat", {"times": more}, (filler,)))
        costs.append([_cost_of(ledger, inner) for inner in measured if inner])
    for (early, small), (late, large) in zip(*costs, strict=True):
        if large > 4 * small + _LOG_BYTES:
            del ledger.lines[:], ledger.spans[:]
            ledger.say_call(early, MAIN, f"after {short} writes")
            ledger.say_call(late, MAIN, f"after {short * 10} writes", "offending")
            message = f"the cost of {late.op} grows with the log"
            got, wanted = f"{large:,} bytes read and written", f"about {small:,}, as at first"
            ledger.fail(Violation(("cost-stays-flat",), message, message, got, wanted))
        ledger.exercised("cost-stays-flat")
    raise Concluded  # reading so much back would prove nothing more


def _cost_of(ledger: Ledger, step: Step) -> tuple[Call, int]:
    plan = ledger.calls_for([step] * _TRIES)
    cost = ledger.stage.run(_cheapest, ledger.spec, [planned.call for planned in plan], step.op)
    for planned, answer in zip(plan, ledger.stage.news, strict=True):
        ledger.judge(planned, answer, say=False)
    return plan[-1].call, cost


def cancel_opening(ledger: Ledger, step: Step) -> None:
    leaks.cancel_opening(ledger, step, ledger.new_path())


async def _cheapest(site: Site, spec: Spec[Any], calls: Sequence[Call], op: str) -> int:
    costs = []
    for call in calls:
        before = sum(disk.bytes_moved())
        await client.call_each(site, spec, MAIN, [call])
        costs += [sum(disk.bytes_moved()) - before] if call.op == op else []
    return min(costs, default=0)


def cost_sweep(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    explorer.play(step("measure_cost", spec.warm_up[0], *filter(None, [spec.newest_page])))


def leak_sweep(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    write = spec.warm_up[0]
    calls = [*spec.warm_up, *(step(op.name) for op in spec.ops), *spec.contenders]
    moments = leaks.moments(explorer.backend)
    explorer.play(step("leaks", *calls))
    explorer.play(step("leaks", *calls, step("renew")))
    if spec.subscribes:
        explorer.play(step("leaks", step("subscribe", write), step("renew")))
    explorer.play(step("leaks", *(Step("cancel_opening", moment) for moment in moments)))
    for target in (write, *(step(op.name) for op in spec.ops if not op.writes)):
        cancels = [Step("cancel", moment, (target,)) for moment in moments]
        if "cancel-is-atomic" not in spec.not_applicable and explorer.budget.examples:
            explorer.play(step("leaks", write, *cancels, step("renew")))


def blocking_sweep(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    keeping = sorted(spec.ops, key=lambda op: op.overwrites)
    explorer.play(step("unblocked", *spec.warm_up, *(step(op.name) for op in keeping)))
    if spec.subscribes:
        explorer.play(step("unblocked", *spec.warm_up, step("subscribe", *spec.warm_up)))
