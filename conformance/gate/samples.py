"""Data that an approved version wrote must still read back, and take another write."""

import hashlib
import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from conformance.core.scenario import Scenario, Step, step
from conformance.core.tracebacks import Raised
from conformance.gate.folders import Folder, TooLarge
from conformance.gate.inspecting import Runner
from conformance.gate.lock import Sample, step_lines
from conformance.gate.notices import UPDATE, Notice, Weight
from conformance.sandbox.sandbox import KitError
from conformance.stores import plans
from conformance.stores.client import StoreClient
from conformance.stores.history import Called
from conformance.stores.spec import Spec

_VALUES = ("empties", "numbers", "newlines", "scripts", "nul", "surrogate", "int-65", "nan")
_SECOND_KEY = "Run-2_b"


class _NoSample(Exception):
    pass


class _Writer(StoreClient):
    reveals_at_the_end = False  # which would empty a queue
    folder = Folder()

    def finish(self) -> None:
        super().finish()
        self.folder = Folder.pack(self.path)


class _Reader(StoreClient):
    """Starts from a sample's files, so the steps are played on the model alone."""

    folder: Folder
    stamps = ""

    def perform_all(self, steps: Scenario) -> None:
        self.folder.unpack(self.path)
        for planned in self.calls_for(steps):
            self.checker.note(planned)
            self.checker.possible.states = [self.spec.apply(self.state, planned.call)[0]]

    def finish(self) -> None:
        self.look()
        self.stamps = _digest(self.checker.chosen)
        self.perform(self.spec.warm_up[0])
        super().finish()


def review(
    name: str, runner: Runner, approved: dict[str, Sample]
) -> tuple[dict[str, Sample], list[Notice]]:
    """The samples to keep: the old ones that still read, and one of the present layout."""
    kept, notices = {}, []
    for layout, sample in approved.items():
        if damage := _damage(runner, sample):
            notices.append(_orphaned(name, layout, damage))
        else:
            kept[layout] = sample
    if not (runner.setup.spec and runner.setup.durable and runner.setup.keeps_files):
        return kept, notices
    try:
        layout, fresh = _take(runner, _scenario(runner, kept.values()))
    except (_NoSample, TooLarge, KitError) as reason:
        what = f"no sample of its data can be kept, since {reason}"
        return kept, [*notices, Notice(Weight.WARNING, name, what)]
    if layout not in kept and kept:
        what, remedy = "it stores data in a new layout", f"Run {UPDATE} to keep a sample of it."
        notices.append(Notice(Weight.WARNING, name, what, remedy=remedy))
    kept.setdefault(layout, fresh)
    return kept, notices


def _scenario(runner: Runner, earlier: Iterable[Sample]) -> Scenario:
    """The steps of an earlier sample if they still serve, so that layouts can be compared."""
    for sample in earlier:
        if _takes_well(runner, sample.scenario):
            return sample.scenario
    spec: Spec[Any] = runner.setup.spec
    if not _takes_well(runner, spec.warm_up):
        raise _NoSample("even its plainest write does not survive a restart")
    extras = _varied_writes(spec)
    if not _takes_well(runner, [*spec.warm_up, *extras]):  # it refuses some, or has a known fault
        extras = [each for each in extras if _takes_well(runner, [*spec.warm_up, each])]
    return [*spec.warm_up, *extras]


def _take(runner: Runner, scenario: Scenario) -> tuple[str, Sample]:
    first, twin = (runner.play(_Writer, scenario) for _ in range(2))
    if first.violation or twin.violation:
        raise _NoSample("it breaks a rule while one is written")
    reader = runner.play(_Reader, scenario, folder=first.folder)
    if reader.violation:
        raise _NoSample("a copy of `path` in another place does not read back")
    sample = Sample(step_lines(scenario), reader.stamps, first.folder)
    return first.folder.layout(twin.folder), sample


def _varied_writes(spec: Spec[Any]) -> list[Step]:
    adding = [op for op in plans.writes(spec) if not op.overwrites]
    steps = [each.but(key=_SECOND_KEY) for each in spec.warm_up]
    steps += [step(op.name, value=value) for op in adding if op.takes_value for value in _VALUES]
    steps += [each for op in adding for each in plans.variations(op)]
    return list({repr(each): each for each in steps}.values())


def _takes_well(runner: Runner, scenario: Scenario) -> bool:
    client = runner.play(StoreClient, [*scenario, step("reopen")])
    calls = (entry for entry in client.history if isinstance(entry, Called))
    calls = (each for each in calls if not each.planned.is_look)  # a model may raise for no data
    return not client.violation and not any(isinstance(each.outcome, Raised) for each in calls)


def _damage(runner: Runner, sample: Sample) -> list[str]:
    """What is wrong when the sample is read, if anything."""
    try:
        reader = runner.play(_Reader, sample.scenario, folder=sample.folder)
    except Exception as error:  # the lock was edited, or `cleanup` failed
        return [f"the sample cannot be played: {error!r}"]
    if found := reader.violation:
        contrast = [f"got:    {found.got}", f"wanted: {found.wanted}"] if found.got else []
        return [*reader.counterexample().steps[-1:], found.message, *contrast]
    if reader.stamps != sample.stamps:
        return ["the ids or timestamps that it gave to the data have changed"]
    return []


def _orphaned(name: str, layout: str, damage: list[str]) -> Notice:
    return Notice(
        Weight.CHANGE,
        name,
        f"data that an approved version wrote no longer reads back whole (sample {layout})",
        damage,
        "everyone who has data stored by that version, and their runs in flight.",
        "Keep reading the old format, or migrate it on opening. "
        f"If no such data is left, approve with {UPDATE}.",
    )


def _digest(memory: dict[Any, Any]) -> str:
    def spell(value: object) -> object:
        return value.timestamp() if isinstance(value, datetime) else repr(value)

    entries = sorted(json.dumps(entry, default=spell) for entry in memory.items())
    return hashlib.sha256("\n".join(entries).encode()).hexdigest()[:12]
