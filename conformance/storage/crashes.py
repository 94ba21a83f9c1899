"""A kill or a full disk in the middle of a write, and the sweeps that try each point."""

import time
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

from conformance.engine.exploring import Explorer
from conformance.engine.player import Abandoned
from conformance.engine.scenario import Step, step
from conformance.engine.site import Site
from conformance.engine.stage import Died
from conformance.engine.tracebacks import Raised
from conformance.faults import disk, kill, lines
from conformance.storage import client
from conformance.storage.ledger import MAIN, Ledger
from conformance.storage.plans import Planned
from conformance.storage.spec import Call, Spec
from conformance.storage.sweeps import LOOK, telling, writes

_KILL, _FULL = "survives-kill", "survives-full-disk"


def kill_during(ledger: Ledger, step: Step) -> None:
    """Without a `point`, or if it is never reached, the kill comes straight after the answer.

    If the subject is not open yet, the point may lie in its creation or its recovery.
    """
    planned = _prepare(ledger, step)
    news: list[Any] = []
    tells = ledger.changes_something(planned.call)
    ledger.stage.expect_death()
    try:
        if point := step.args.get("point"):
            ledger.stage.run(kill.arm, point)
        ledger.open()
        ledger.in_progress = planned.call.op
        ledger.stage.run(_call_and_die, ledger.spec, planned.call)
    except Died as death:
        if "SIGKILL" not in str(death):
            raise
        news = ledger.stage.news
    killed = next((each for each in news if isinstance(each, kill.Killed)), None)
    answers = [each for each in news if not isinstance(each, kill.Killed)]
    if answers:
        ledger.judge(planned, answers[0])
        ledger.say("SIGKILL  # straight afterwards", lane="faults", mark="crash")
    elif MAIN in ledger.open_handles:
        ledger.note(planned)
        ledger.say_call(planned.call, MAIN, f"SIGKILL at {killed and killed.where}", "crash")
        ledger.doubt(planned.call)
    else:
        ledger.say(f"factory(path)  # SIGKILL at {killed and killed.where}", mark="crash")
    ledger.faults_landed += killed is not None
    ledger.open_handles.clear()
    ledger.suspect(_KILL, is_a_chance=tells)
    if not ledger.setup.keeps_files:
        time.sleep(0.03)  # a server may still be carrying out what the dead client sent


def fill_disk(ledger: Ledger, step: Step) -> None:
    """Let `room` more bytes into the `file`-th file, in order of name, or into a new one."""
    planned = _prepare(ledger, step)
    sizes = [*disk.sizes(ledger.path).values(), 0]
    room = step.args.get("room", 0)
    remark = f"the disk is full after {room} more byte{'s' * (room != 1)}"
    ledger.stage.run(disk.limit_files, sizes[min(step.args.get("file", 0), len(sizes) - 1)] + room)
    ledger.suspect(_FULL, is_a_chance=ledger.changes_something(planned.call))
    try:
        if MAIN not in ledger.open_handles:
            if error := ledger.stage.run(client.open_handle, ledger.spec, MAIN, ledger.path):
                ledger.say(f"factory(path)  # {remark}: raises {error.type}", mark="failure")
                return
            ledger.open_handles.add(MAIN)
        ledger.in_progress = planned.call.op
        ledger.stage.run(client.call_each, ledger.spec, MAIN, [planned.call])
        (outcome,) = ledger.stage.news
    finally:
        if ledger.stage.running:
            ledger.stage.run(disk.limit_files, None)
    if isinstance(outcome, Raised):
        ledger.note(planned)
        ledger.say_call(planned.call, MAIN, f"{remark}: raises {outcome.type}", "failure")
        ledger.doubt(planned.call)
    else:
        ledger.judge(planned, outcome)
        ledger.lines[-1] += f"  # {remark}, yet it returns"


def list_lines(ledger: Ledger, step: Step) -> None:
    """A rehearsal that finds where a kill could fall."""
    planned = _prepare(ledger, step)
    ledger.stage.patience *= 10  # looking at the files after each line is slow
    try:
        ledger.stage.run(kill.start_listing, ledger.path)
        ledger.send([planned])
    finally:
        ledger.stage.patience /= 10
        if ledger.stage.running:
            ledger.discovered = ledger.stage.run(kill.stop_listing)


def list_cuts(ledger: Ledger, step: Step) -> None:
    """A rehearsal that finds where a full disk could cut a write short."""
    planned = _prepare(ledger, step)
    before = disk.sizes(ledger.path)
    ledger.send([planned])
    series = []
    for name, size in disk.sizes(ledger.path).items():
        if size > before.get(name, 0):
            file = [*before, name].index(name)
            added = (ledger.path / name).read_bytes()[before.get(name, 0) :]
            series.append([(file, room) for room in disk.telling_cuts(added) if room >= 0])
    # A file that is rewritten or overwritten fails at small offsets, whatever its size.
    series.append([(len(before), room) for room in (0, 20)])
    turns = range(max(map(len, series)))
    ledger.discovered = list(
        dict.fromkeys(s[turn] for turn in turns for s in series if turn < len(s))
    )


def _prepare(ledger: Ledger, step: Step) -> Planned:
    (plan,) = ledger.plan(step.inner[:1], racing=True)
    if not plan:
        raise Abandoned
    if MAIN not in ledger.open_handles:
        return plan[0]  # whatever comes first meets the fault, along with the opening
    ledger.send(plan[:-1])
    return plan[-1]


async def _call_and_die(site: Site, spec: Spec[Any], call: Call) -> None:
    await client.call_each(site, spec, MAIN, [call])
    lines.halt_other_threads()  # or one could finish a write while the answer is sent
    kill.die(site)


def _targets(spec: Spec[Any], value: str | None) -> Iterator[tuple[Sequence[Step], Step]]:
    for op in writes(spec):
        yield (
            spec.warm_up,
            telling(spec, op).but(**{"value": value} if value and op.takes_value else {}),
        )
    yield (), spec.warm_up[0]


def _aftermaths(spec: Spec[Any], target: Step) -> list[list[Step]]:
    """A read may repair what a write would trip over, so the write also comes first."""
    write, reopen = spec.warm_up[0], step("reopen")
    again = [step("retry")] if spec.op(target.op).overwrites else []
    return [[write, LOOK, write, reopen], [LOOK, *again, write, reopen]]


def _sweep(explorer: Explorer, rule: str, found: int, scenarios: Sequence[Sequence[Step]]) -> None:
    explorer.outcome.tally.points_found[rule] += found
    for scenario in scenarios:
        explorer.play(*scenario)
        explorer.outcome.tally.points_tried[rule] += 1


def kill_sweep(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    write, most = spec.warm_up[0], explorer.budget.points
    for before, target in _targets(spec, None):
        explorer.play(*before, step("kill", target), LOOK)
    targets = [*_targets(spec, None), (spec.warm_up, write.but(value="past-8k"))]
    most = most * 3 // (len(targets) + 1) + 1
    points: list[kill.Point] = []
    for before, target in targets:
        visits = explorer.play(*before, step("list_lines", target)).discovered
        chosen = kill.choose(visits, most)
        endings = cycle(_aftermaths(spec, target))
        kills = [[*before, step("kill", target, point=list(p)), *next(endings)] for p in chosen]
        _sweep(explorer, _KILL, len(visits), kills)
        points = chosen or points
    # Then during recovery: after a kill that left a write half done, and after a clean one.
    for first in [
        step("kill", write),
        *(step("kill", targets[-1][1], point=list(p)) for p in points[:1]),
    ]:
        before = [*spec.warm_up, first]
        visits = explorer.play(*before, step("list_lines", write)).discovered
        ending = _aftermaths(spec, write)[1]
        chosen = kill.choose(visits, most // 2)
        _sweep(
            explorer,
            _KILL,
            len(visits),
            [[*before, step("kill", write, point=list(p)), *ending] for p in chosen],
        )


def full_disk_sweep(explorer: Explorer) -> None:
    spec: Spec[Any] = explorer.setup.spec
    targets = list(_targets(spec, "scripts"))
    for before, target in targets:
        cuts = explorer.play(*before, step("list_cuts", target)).discovered
        explorer.outcome.tally.points_found[_FULL] += len(cuts)
        for file, room in cuts[: max(explorer.budget.points // len(targets), 3)]:
            fault = step("full_disk", target, file=file, room=room)
            same_handle, new_handle = _aftermaths(spec, target)
            explorer.play(*before, fault, *same_handle)
            explorer.outcome.tally.points_tried[_FULL] += 1
            explorer.play(
                *before, fault, step("reopen"), *(new_handle if room % 2 else same_handle)
            )
