"""The steps that disturb a store without leaving its process."""

import math

from conformance.engine.player import Abandoned, Violation
from conformance.engine.scenario import Step
from conformance.engine.stage import Halted
from conformance.engine.tracebacks import Raised
from conformance.faults.cancel import Cancel, Cancelled
from conformance.storage import client
from conformance.storage.ledger import MAIN, SECOND, Ledger
from conformance.storage.oracle import Seen
from conformance.storage.plans import Planned
from conformance.storage.pools import UNSTORABLE
from conformance.storage.spec import Refused


def look(ledger: Ledger, step: Step) -> None:
    """Make any inner steps, then read back everything."""
    for inner in step.inner:
        ledger.perform(inner)
    ledger.look(say=ledger.oracle.certain)


def reopen(ledger: Ledger, step: Step) -> None:
    ledger.open()
    ledger.suspect("survives-reopen")
    ledger.say(f"{ledger.spec.noun} = reopen()")
    ledger.shut()
    ledger.open()


def renew(ledger: Ledger, step: Step) -> None:
    """Close the subject, and go on with an empty one."""
    ledger.shut()
    ledger.say(f"{ledger.spec.noun}.close()")
    ledger.start_afresh()


def other_reads(ledger: Ledger, step: Step) -> None:
    """From here on, learn what is stored by other reads than the usual ones."""
    ledger.other_reads = True


def repeat(ledger: Ledger, step: Step) -> None:
    ops = {op.name for op in ledger.spec.ops}
    if not all(inner.op in ops and inner.args.get("value") != UNSTORABLE for inner in step.inner):
        ledger.repeat(step)  # each call has to be planned from how the last one ended
        return
    times = step.args.get("times", 1)
    plan = ledger.calls_for(step.inner * times)
    shown = 2 if len(plan) > 3 else len(plan)
    ledger.send(plan[:shown])
    if plan[shown:]:
        ledger.say(f"...  # and so on: {len(plan)} calls in all", lane=ledger.spec.noun)
        ledger.send(plan[shown:], say=False)


def retry(ledger: Ledger, step: Step) -> None:
    """Send an earlier write again, unchanged."""
    if earlier := ledger.retryable:
        ledger.send([earlier[step.args.get("which", 0) % len(earlier)]])


def scribble(ledger: Ledger, step: Step) -> None:
    for plan in ledger.plan(step.inner):
        ledger.send(plan[:-1])
        ledger.send(plan[-1:], scribble=True)
        ledger.suspect("no-aliasing")
        ledger.say("scribble()  # change each list and dict in that call's arguments and answer")


def second(ledger: Ledger, step: Step) -> None:
    """Make calls through another handle on the same path."""
    plans = ledger.plan(step.inner)
    ledger.open()
    ledger.suspect("handles-agree")
    for plan in plans:
        ledger.send(plan, SECOND)


def cancel(ledger: Ledger, step: Step) -> None:
    """Cancel the first inner step, and make any other straight afterwards."""
    first, *later = ledger.plan(step.inner, racing=True)
    if not first:
        return
    victim, after = first[-1], [planned for plan in later for planned in plan]
    ledger.send(first[:-1])
    ledger.open()
    how = Cancel.from_args(step.args)
    ledger.note(victim)
    halt = None
    try:
        calls = [planned.call for planned in after]
        ledger.stage.run(client.cancel_then_call, ledger.spec, MAIN, victim.call, how, calls)
    except Halted as error:
        halt = error
    judge_cancel(ledger, victim, how, after)
    if halt:
        waiting = after[len(ledger.stage.news) - 1 :][:1] if ledger.stage.news else []
        ledger.in_progress = (waiting or [victim])[0].call.op
        for planned in waiting:
            ledger.say_call(planned.call, MAIN, mark="offending")
        raise halt


def judge_cancel(ledger: Ledger, victim: Planned, how: Cancel, after: list[Planned]) -> None:
    """Judge what `client.cancel_then_call` has just reported."""
    ending, *outcomes = ledger.stage.news or [Cancelled(True, False, True, None)]
    ledger.faults_landed += ending.sent
    if ending.sent:
        reads = not ledger.spec.op(victim.call.op).writes  # which can still leave a lock held
        tells = reads or ledger.changes_something(victim.call)
        ledger.suspect("cancel-is-atomic", is_a_chance=tells)
    remark = how.describe(ledger.stage.backend)
    if ending.came_out or ending.problem:
        ledger.say_call(victim.call, MAIN, remark, "cancel")
        _judge_passage(ledger, victim, ending)
        _judge_aftermath(ledger, victim, list(zip(after, outcomes, strict=False)))
    else:
        ledger.judge(victim, ending.outcome)
        if ending.sent:
            ledger.lines[-1] += f"  # returns in spite of {remark}"
            ledger.exercised("cancel-passes-through")
        for planned, outcome in zip(after, outcomes, strict=False):
            ledger.judge(planned, outcome)


def _judge_passage(ledger: Ledger, victim: Planned, ending: Cancelled) -> None:
    if not ending.problem:
        ledger.exercised("cancel-passes-through")
        return
    error = ending.outcome if isinstance(ending.outcome, Raised) else None
    if error and ledger.may_refuse(victim):
        raise Abandoned
    got, trace = (repr(error), error.traceback) if error else ("a normal return", None)
    rules = ("cancel-passes-through",)
    ledger.object_to(Violation(rules, ending.problem, ending.problem, got, "a cancel", trace))


def _judge_aftermath(ledger: Ledger, victim: Planned, after: list[tuple[Planned, object]]) -> None:
    # A write may land behind later ones, so long as that takes nothing away from them.
    deadline = 0 if ledger.spec.op(victim.call.op).overwrites else math.inf
    history = [Seen(victim.call, end=deadline)]
    history += [Seen(p.call, answer, turn, turn) for turn, (p, answer) in enumerate(after, 1)]
    if not any(isinstance(answer, Raised) for _, answer in after) and ledger.oracle.admit(*history):
        for planned, answer in after:
            ledger.note(planned)
            refusal = f", and raises {answer}" if isinstance(answer, Refused) else ""
            ledger.say_call(planned.call, MAIN, f"at once{refusal}")
        return
    ledger.oracle.admit(history[0])
    for planned, answer in after:
        ledger.judge(planned, answer)
