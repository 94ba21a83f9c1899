"""Opening disks by the dozen, to find the few that deserve a player's closer look."""

import shutil
from collections.abc import Sequence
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
    passed: list[_Trial] = []
    failed: list[Cut] = []
    folder = ledger.new_path(cleaned=False)
    for start in range(0, len(trials), _ABREAST):
        batch = trials[start : start + _ABREAST]
        orders = [
            (folder / f"{folder.name}_{number}", trial.cut.image, trial.visits)
            for number, trial in enumerate(batch, start)
        ]
        ledger.stage.work += 2 * len(batch)
        try:
            seen = ledger.stage.run(_visit_each, ledger.spec, orders)
        except Halted:
            return passed, failed + [trial.cut for trial in batch]
        for trial, answers in zip(batch, seen, strict=True):
            if states := _states_that_explain(ledger.spec, trial, answers):
                passed.append(replace(trial, states=states))
                ledger.exercised(RULE)
            else:
                failed.append(trial.cut)
    return passed, failed


def _states_that_explain(spec: Spec[Any], trial: _Trial, answers: list[Any] | Raised) -> list[Any]:
    if isinstance(answers, Raised):
        return []
    oracle = Oracle(spec)
    oracle.states = list(trial.states)
    history = map(Seen, chain(*trial.visits), answers, strict=False)
    return oracle.states if all(map(oracle.admit, history)) else []


async def _visit_each(
    site: Site, spec: Spec[Any], orders: Sequence[tuple[Path, Image, Visits]]
) -> list[list[Any] | Raised]:
    async def visit(path: Path, visits: Visits) -> list[Any]:
        answers = []
        for calls in visits:
            async with spec.connect(partial(opened, site.subject.factory, path)) as subject:
                answers += [plain(await spec.perform(subject, call, Loan())) for call in calls]
        return answers

    jobs = {}
    for path, image, visits in orders:
        path.mkdir()
        restore(image, path)
        jobs[path] = site.spawn(partial(site.attempt, visit(path, visits)))
    seen = [await job.result() for job in jobs.values()]
    await end_scenario(site, list(jobs))
    for path in jobs:
        shutil.rmtree(path, ignore_errors=True)
    return seen
