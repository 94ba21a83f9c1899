"""Opening hundreds of disks in one command, to find the few that deserve a player's closer look."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from conformance.engine.exploring import spread
from conformance.engine.site import Site, end_scenario, opened
from conformance.engine.stage import Halted
from conformance.engine.tracebacks import Raised
from conformance.engine.values import plain
from conformance.faults.power.cuts import Cut
from conformance.faults.power.filesystem import Image, restore
from conformance.storage.client import Loan
from conformance.storage.ledger import Ledger
from conformance.storage.oracle import Oracle, Seen
from conformance.storage.spec import Call, Spec

RULE = "survives-power-loss"
_ABREAST = 16  # disks open at once, so that their waits for worker threads overlap

Visits = Sequence[Sequence[Call]]  # the subject is opened anew for each


@dataclass(frozen=True)
class _Trial:
    cut: Cut
    states: Sequence[Any]  # those that the disk may be in
    visits: Visits


def screen(ledger: Ledger, cuts: Sequence[Cut], states: Sequence[Any], writes: int) -> list[Cut]:
    """Read every disk, then write to some and reopen them. Returns those that look wrong.

    `states` has the model's state at each acknowledgement.
    """
    looks = ledger.looks()
    readings = [_Trial(cut, states[cut.marks : cut.marks + 2], [looks]) for cut in cuts]
    readable, unreadable = _sort(ledger, readings)
    ledger.tally.points_tried[RULE] += len(readable) + len(unreadable)
    writings = []
    for trial in spread(readable, writes):
        (write,) = ledger.plan_from(trial.states[0], ledger.spec.warm_up[:1])
        writings.append(replace(trial, visits=[[*looks, *(each.call for each in write)], looks]))
    return unreadable + _sort(ledger, writings)[1]


def _sort(ledger: Ledger, trials: Sequence[_Trial]) -> tuple[list[_Trial], list[Cut]]:
    """The trials that went well, each with the states that explain it, and the others' cuts."""
    orders = [(trial.cut.image, trial.visits) for trial in trials]
    with suppress(Halted):
        ledger.stage.run(_visit_each, ledger.spec, orders, ledger.new_path(cleaned=False))
    seen = ledger.stage.news
    in_hand = trials[len(seen) :][:_ABREAST]  # if it hung or died
    passed, failed = [], [trial.cut for trial in in_hand]
    for trial, answers in zip(trials, seen, strict=False):
        oracle = Oracle(ledger.spec)
        oracle.states = list(trial.states)
        calls = chain(*trial.visits)
        if isinstance(answers, Raised) or not all(map(oracle.admit, map(Seen, calls, answers))):
            failed.append(trial.cut)
        else:
            passed.append(replace(trial, states=oracle.states))
            ledger.exercised(RULE)
    return passed, failed


async def _visit_each(
    site: Site, spec: Spec[Any], orders: Sequence[tuple[Image, Visits]], parent: Path
) -> None:
    async def visit(path: Path, visits: Visits) -> list[Any]:
        answers = []
        for calls in visits:
            async with spec.connect(partial(opened, site.subject.factory, path)) as subject:
                answers += [plain(await spec.perform(subject, call, Loan())) for call in calls]
        return answers

    for start in range(0, len(orders), _ABREAST):
        jobs = {}
        for number, (image, visits) in enumerate(orders[start : start + _ABREAST], start):
            path = parent / f"{parent.name}_{number}"
            path.mkdir()
            restore(image, path)
            jobs[path] = site.spawn(partial(site.attempt, visit(path, visits)))
        for answers in [await job.result() for job in jobs.values()]:
            site.report(answers)
        await end_scenario(site, list(jobs))
        for path in jobs:
            shutil.rmtree(path, ignore_errors=True)
