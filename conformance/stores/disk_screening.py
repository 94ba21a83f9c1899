"""Opening disks by the dozen, to find the few that deserve a closer look."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from conformance.core.scenario import spread
from conformance.core.tracebacks import Raised
from conformance.core.values import plain
from conformance.injection.power.cuts import Cut
from conformance.injection.power.filesystem import Image, restore
from conformance.sandbox.guest import Guest, end_scenario, opened
from conformance.sandbox.sandbox import Halted
from conformance.stores.commands import LentCaller
from conformance.stores.spec import Call, Spec
from conformance.stores.states import PossibleStates, Seen
lazy from conformance.stores.client import StoreClient

RULE = "survives-power-loss"
_ABREAST = 16  # disks open at once, so that their waits for worker threads overlap

Visits = Sequence[Sequence[Call]]  # the subject is opened anew for each


@dataclass(frozen=True)
class _Trial:
    cut: Cut
    states: Sequence[Any]  # those that the disk may be in
    visits: Visits


def screen(
    client: StoreClient, cuts: Sequence[Cut], states: Sequence[Any], writes: int
) -> list[Cut]:
    """Read every disk, then write to some and reopen them. Returns those that look wrong.

    `states` has the model's state at each acknowledgement.
    """
    looks = client.looks() + client.revealing()
    readings = [_Trial(cut, states[cut.marks : cut.marks + 2], [looks]) for cut in cuts]
    readable, unreadable = _sort(client, readings)
    client.tally.points_tried[RULE] += len(readable) + len(unreadable)
    writings = []
    for trial in spread(readable, writes):
        (write,) = client.plan_from(trial.states[0], client.spec.warm_up[:1])
        writings.append(replace(trial, visits=[[*looks, *(each.call for each in write)], looks]))
    return unreadable + _sort(client, writings)[1]


def _sort(client: StoreClient, trials: Sequence[_Trial]) -> tuple[list[_Trial], list[Cut]]:
    """The trials that went well, each with the states that explain it, and the others' cuts."""
    passed: list[_Trial] = []
    failed: list[Cut] = []
    folder = client.new_path(cleaned=False)
    for start in range(0, len(trials), _ABREAST):
        batch = trials[start : start + _ABREAST]
        orders = [
            (folder / f"{folder.name}_{number}", trial.cut.image, trial.visits)
            for number, trial in enumerate(batch, start)
        ]
        client.sandbox.work += 2 * len(batch)
        try:
            seen = client.sandbox.run(_visit_each, client.spec, orders)
        except Halted:
            return passed, failed + [trial.cut for trial in batch]
        for trial, answers in zip(batch, seen, strict=True):
            if states := _states_that_explain(client.spec, trial, answers):
                passed.append(replace(trial, states=states))
                client.checker.exercised(RULE)
            else:
                failed.append(trial.cut)
    return passed, failed


def _states_that_explain(spec: Spec[Any], trial: _Trial, answers: list[Any] | Raised) -> list[Any]:
    if isinstance(answers, Raised):
        return []
    possible = PossibleStates(spec)
    possible.states = list(trial.states)
    history = map(Seen, chain(*trial.visits), answers, strict=False)
    return possible.states if all(map(possible.admit, history)) else []


async def _visit_each(
    guest: Guest, spec: Spec[Any], orders: Sequence[tuple[Path, Image, Visits]]
) -> list[list[Any] | Raised]:
    async def visit(path: Path, visits: Visits) -> list[Any]:
        answers = []
        for calls in visits:
            async with spec.connect(partial(opened, guest.subject.factory, path)) as subject:
                answers += [await guest.attempt(answer(subject, call)) for call in calls]
        return answers

    async def answer(subject: Any, call: Call) -> Any:
        return plain(await spec.perform(subject, call, LentCaller()))

    jobs = {}
    for path, image, visits in orders:
        path.mkdir()
        restore(image, path)
        jobs[path] = guest.spawn(partial(guest.attempt, visit(path, visits)))
    seen = [await job.result() for job in jobs.values()]
    await end_scenario(guest, list(jobs))
    for path in jobs:
        shutil.rmtree(path, ignore_errors=True)
    return seen
