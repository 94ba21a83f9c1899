"""Calls that overlap: in tasks, through two handles, in two processes, and while iterating."""

import time
from collections.abc import Coroutine, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import anyio.lowlevel

from conformance.engine.exploring import Explorer
from conformance.engine.player import Abandoned, Concluded, Violation
from conformance.engine.scenario import Scenario, Step, step
from conformance.engine.signatures import Harm
from conformance.engine.site import Site, close_handle
from conformance.engine.stage import Stuck
from conformance.engine.tracebacks import Raised
from conformance.engine.values import contrast, same, show
from conformance.faults import lines
from conformance.results import Span
from conformance.storage import client, refusals
from conformance.storage.ledger import MAIN, SECOND, Ledger
from conformance.storage.oracle import UNKNOWN, Seen
from conformance.storage.plans import Planned
from conformance.storage.spec import Call, Spec
from conformance.storage.sweeps import LOOK, reads, restart, telling, writes


@dataclass(frozen=True)
class Lap:
    lane: int
    answer: Any
    start: float
    end: float


def together(ledger: Ledger, step: Step) -> None:
    """Every other call goes through the handle named by `across`, if there is one.

    Without a `schedule` they go in lockstep, so shrinking tends to the race that replays best.
    """
    across, seed = step.args.get("across"), step.args.get("schedule", 0)
    plans = [plan for plan in ledger.plan(step.inner, racing=True) if plan]
    ledger.open()
    if across:
        _admit_visitor(ledger, across)
    ledger.suspect("handles-agree" if across else "concurrent-calls-serialize")
    racers = [
        (plan[-1], across if across and lane % 2 else MAIN) for lane, plan in enumerate(plans)
    ]
    for plan, (_, handle) in zip(plans, racers, strict=True):
        ledger.send(plan[:-1], handle)
    stages = list(dict.fromkeys(ledger.stage_of(handle) for _, handle in racers))
    board = None if "schedule" in step.args else ledger.new_path(cleaned=False)
    start = time.monotonic() + 0.002 * (len(stages) - 1)
    for stage in stages:
        own = {n: (h, p.call) for n, (p, h) in enumerate(racers) if ledger.stage_of(h) is stage}
        stage.send(_race, ledger.spec, own, seed, start, board)
    ledger.in_progress = "overlapping calls"
    try:
        for stage in stages:
            stage.wait()
    finally:
        laps = [lap for stage in stages for lap in stage.news]
        narrate(ledger, racers, laps)
    judge(ledger, racers, laps, busy_is_fine=bool(across))


def meanwhile(ledger: Ledger, step: Step) -> None:
    """Make the second call in the body of a loop over the first one's results."""
    plans = ledger.plan(step.inner, racing=True)
    if len(plans) < 2 or not all(plans):
        raise Abandoned
    ledger.send([planned for plan in plans for planned in plan[:-1]])
    ledger.open()
    ledger.suspect("concurrent-calls-serialize")
    outer, inner = (plan[-1] for plan in plans)
    ledger.say(f"for _ in {ledger.source_of(outer.call, MAIN)}:")
    ledger.say(f"    {ledger.source_of(inner.call, MAIN)}", lane="loop body", mark="offending")
    ledger.in_progress = f"{inner.call.op}, called while iterating,"
    ledger.stage.run(_iterate, ledger.spec, outer.call, inner.call)
    judge(ledger, [(outer, MAIN), (inner, MAIN)], ledger.stage.news)


def visit(ledger: Ledger, step: Step) -> None:
    """Make calls through a handle that the subject is free to refuse."""
    handle = step.args.get("across", SECOND)
    plans = ledger.plan(step.inner)
    ledger.open()
    _admit_visitor(ledger, handle)
    ledger.suspect("handles-agree")
    for plan in plans:
        ledger.send(plan, handle)


def _admit_visitor(ledger: Ledger, handle: str) -> None:
    """Open another handle and try one write. A clean refusal is right, and ends the scenario."""
    if handle in ledger.open_handles or (handle == SECOND and ledger.setup.shares):
        ledger.open(handle)
        return
    stage = ledger.stage_of(handle)
    (trial,) = ledger.plan([ledger.spec.warm_up[0].but(key="b")])
    try:
        with stage.in_haste():
            refusal = stage.run(client.open_handle, ledger.spec, handle, ledger.path)
            answers = []
            if not refusal:
                stage.run(client.call_each, ledger.spec, handle, [each.call for each in trial])
                answers = stage.news
    except Stuck:
        ledger.stage.stop()
        ledger.tally.excuses["handles-agree"] = "a second handle waits until the first is closed"
        raise Abandoned from None
    ledger.suspect("handles-agree")
    ledger.may_be_exclusive = True
    if refusal:
        _judge_refusal(ledger, handle, refusal)
    else:
        ledger.open_handles.add(handle)
        for planned, answer in zip(trial, answers, strict=True):
            ledger.judge(planned, answer, handle)
        if not ledger.turned_away:
            return
        ledger.open_handles.remove(handle)
        stage.run(close_handle, handle)
    ledger.send(ledger.plan(ledger.spec.warm_up[:1])[0])
    ledger.look()
    raise Concluded


def _judge_refusal(ledger: Ledger, handle: str, error: Raised) -> None:
    if refusals.says_busy(error):
        ledger.say(f"{handle} = open(path)  # refused", lane=handle, mark="failure")
        return
    if refusals.is_deliberate(error):
        doubt = f"opening a second handle raised {error!r}"
        fix = "if that is a refusal, have it say that the data is busy, locked or in use"
        ledger.tally.doubts["handles-agree"] = f"{doubt}: {fix}"
        raise Abandoned
    ledger.say(f"{handle} = open(path)", lane=handle, mark="offending")
    ledger.reject_error("opening a second handle", error)


async def _race(
    site: Site,
    spec: Spec[Any],
    calls: dict[int, tuple[str, Call]],
    seed: int,
    start: float,
    board: Path | None,
) -> None:
    async def run(lane: int) -> None:
        for _ in range(seed // 3 * lane % 7):
            await anyio.lowlevel.checkpoint()
        await run_lap(site, lane, client.call(site, spec, *calls[lane]))

    time.sleep(max(start - time.monotonic(), 0))
    if board:
        lines.lockstep(board)
    else:
        # Holding up the loop shifts it only against another process, or a server.
        lines.jitter(seed + min(calls) * 3, loop_too=site.subject.durability != "none")
    try:
        for job in [site.spawn(lambda lane=lane: run(lane)) for lane in calls]:  # type: ignore[misc]
            await job.result()
    finally:
        lines.watch(None)


async def run_lap(site: Site, lane: int, call: Coroutine[Any, Any, Any]) -> None:
    began = time.monotonic()
    answer = await site.attempt(call)
    site.report(Lap(lane, answer, began, time.monotonic()))


async def _iterate(site: Site, spec: Spec[Any], outer: Call, inner: Call) -> None:
    async def body() -> None:
        site.report(Lap(1, await site.attempt(client.call(site, spec, MAIN, inner)), 1, 2))

    answer = await site.attempt(client.call(site, spec, MAIN, outer, client.Loan(body)))
    site.report(Lap(0, answer, 0, 3))


def narrate(ledger: Ledger, racers: Sequence[tuple[Planned, str]], laps: Sequence[Lap]) -> None:
    offset = max((span.end for span in ledger.spans), default=0)
    moments = sorted(moment for lap in laps for moment in (lap.start, lap.end))
    by_lane = {lap.lane: lap for lap in laps}
    for lane, (planned, handle) in enumerate(racers):
        lap = by_lane.get(lane)
        text = ledger.source_of(planned.call, handle)
        start, end = (
            (moments.index(lap.start), moments.index(lap.end)) if lap else (0, len(moments))
        )
        ledger.lines.append(f"task {lane + 1}: {text}")
        ledger.spans.append(Span(text, f"task {lane + 1}", offset + start, offset + end + 1))


def judge(
    ledger: Ledger,
    racers: Sequence[tuple[Planned, str]],
    laps: Sequence[Lap],
    busy_is_fine: bool = False,
) -> None:
    spec, history = ledger.spec, []
    for lap in sorted(laps, key=lambda each: each.lane):
        planned = racers[lap.lane][0]
        ledger.note(planned)
        if not isinstance(lap.answer, Raised):
            history.append(Seen(planned.call, lap.answer, lap.start, lap.end))
        elif busy_is_fine and refusals.says_busy(lap.answer):
            history.append(Seen(planned.call, start=lap.start, end=lap.end))
        else:
            ledger.highlight(len(racers))
            ledger.reject_error(planned.call.op, lap.answer)
    if ledger.oracle.admit(*history):
        ledger.exercised("no-hang")
        return
    state, got, wanted, misnumbered = ledger.oracle.states[0], [], [], False
    for seen in (each for each in history if each.answer is not UNKNOWN):
        state, answer = spec.apply(state, seen.call)
        if spec.op(seen.call.op).writes and not spec.agrees(seen.call, seen.answer, answer):
            misnumbered |= spec.misnumbered(seen.call, seen.answer, answer)
        pair = spec.comparable(seen.call, seen.answer, answer)
        briefs = _brief(pair[0]), _brief(pair[1])
        if briefs[0] == briefs[1] and not same(*pair):  # they differ past what is shown
            briefs = contrast(*pair)
        got.append(briefs[0])
        wanted.append(briefs[1])
    ledger.highlight(len(racers))
    message = "overlapping calls gave answers that no order of them explains"
    rules, example = ledger.blame(misnumbered=misnumbered), f"for example {'; '.join(wanted)}"
    found = Violation(rules, "wrong answer", message, "; ".join(got), example)
    ledger.fail(replace(found, sign="no order fits", harm=Harm.WRONG_DATA))


def _brief(answer: Any) -> str:
    return (
        f"seq {answer['seq']}"
        if isinstance(answer, dict) and "seq" in answer
        else show(answer)[:90]
    )


def _contests(spec: Spec[Any]) -> Iterator[tuple[Sequence[Step], Sequence[Step]]]:
    """What comes first, and the calls that then overlap. The likeliest to find a fault lead."""
    write = spec.warm_up[0]
    for rival in spec.contenders:
        yield spec.warm_up, (write, rival)
        yield (), (write, rival)
    yield spec.warm_up, (write, *[spec.contenders[0]] * 3)
    yield (), (write, write.but(key="b"))
    yield [*spec.warm_up, write.but(key="b")], (write, write.but(key="b"))
    for one, other in combinations_with_replacement(writes(spec), 2):
        if other.name != write.op:
            yield spec.warm_up, (telling(spec, one), telling(spec, other))
    for read in reads(spec):
        for op in writes(spec):
            yield (
                spec.warm_up,
                (
                    telling(spec, op).but(**{"value": "past-8k"} if op.takes_value else {}),
                    step(read.name),
                ),
            )


def sweep(explorer: Explorer, across: str | None = None) -> None:
    spec: Spec[Any] = explorer.setup.spec
    write, handles = spec.warm_up[0], {"across": across} if across else {}
    if across:
        taking_turns = [
            write,
            step("visit", write, **handles),
            write,
            step("visit", write, **handles),
        ]
        explorer.play(
            *taking_turns, step("visit", *(step(op.name) for op in reads(spec)), **handles)
        )
        if not explorer.setup.shares:
            return
        # What a read remembers, even that there was nothing, must not outlive the other's write.
        peeks, visiting = [step(op.name) for op in reads(spec)], step("visit", write, **handles)
        explorer.play(*peeks, visiting, LOOK, visiting, LOOK, write)
    contests = list(_contests(spec))
    for start in (spec.warm_up, ()):
        race = step("together", write, spec.contenders[0], **handles)
        explorer.play(*start, race, write)
    warm: list[Scenario] = []
    fresh: list[Scenario] = []
    for turn in range(explorer.budget.races):
        chosen = contests[:3]
        if turn < explorer.budget.races // 3:
            chosen += explorer.sample(contests[3:], None if turn == 0 and not across else 10)
        for before, calls in chosen:
            schedule = explorer.random.randrange(turn * 3 + 1)
            race = step("together", *calls, schedule=schedule, **handles)
            (warm if before else fresh).append([*before, race, write, LOOK])
    reopen = restart(explorer)[1:]
    explorer.play_in_rows(warm, last=reopen)
    for turn, scenario in enumerate(fresh):
        explorer.play(*scenario, *reopen[: turn % 2])
    for outer in (op for op in spec.ops if op.iterates and not across):
        for inner in (*(step(op.name) for op in reads(spec)), write):
            explorer.play(write, write, step("meanwhile", step(outer.name), inner), LOOK)
