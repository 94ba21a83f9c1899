"""Opening a subject outside a check, to ask it about itself or to play something on it."""

import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conformance.engine.player import Player, Setup
from conformance.engine.scenario import Scenario, Step, step
from conformance.engine.scratch import scratch_folder
from conformance.engine.site import Site, opened
from conformance.engine.stage import Halted, KitError
from conformance.kinds import KINDS
from conformance.subject import BACKENDS, Subject, UsageError
from conformance.surveying import survey

_NOT_SUBJECTS = {*sys.stdlib_module_names, "conformance"}


@dataclass(frozen=True)
class Introduction:
    """What a subject that was opened at `path` says of itself."""

    path: Path
    parameters: dict[str, str]
    class_files: list[str]  # of its class, then of each base


@dataclass(frozen=True)
class Bench:
    setup: Setup
    backend: str

    def play[P: Player](self, player_class: type[P], scenario: Scenario, **attributes: Any) -> P:
        """In a new process and a new scratch folder, so that two plays share nothing."""
        stage = self.setup.stage(self.backend, real_time=True)
        with scratch_folder() as scratch:
            player = player_class(replace(self.setup, scratch=scratch), stage)
            vars(player).update(attributes)
            try:
                player.play(scenario)
            finally:
                stage.stop()
        return player

    def introduce(self) -> Introduction:
        try:
            answer = self.play(_Asker, [step("introduce")]).answer
        except KitError as error:
            raise UsageError(str(error)) from None
        if answer is None:
            raise UsageError("the factory worked once, then raised or hung on another new `path`")
        return answer


def bench_for(subject: Subject) -> Bench:
    backend = next(each for each in BACKENDS if each in (subject.backends or BACKENDS))
    with scratch_folder() as scratch:
        setup, _ = survey(Setup(replace(subject, backends=[backend]), "", scratch))
    return Bench(setup, backend)


class _Asker(Player):
    """A subject that then fails to close has still answered: the check will judge that."""

    answer: Introduction | None = None

    def perform(self, step: Step) -> None:
        with suppress(Halted):
            self.stage.run(_introduce, self.new_path(), self.setup.kind)
        self.answer = next(iter(self.stage.news), None)


async def _introduce(site: Site, path: Path, kind: str) -> None:
    async def ask() -> None:
        extra = dict.fromkeys(KINDS[kind].factory_also_takes, "a")
        async with opened(site.subject.factory, path, **extra) as subject:
            site.report(Introduction(path, _parameters(subject), _class_files(type(subject))))
            site.flush()

    await site.attempt(ask())


def _parameters(subject: Any) -> dict[str, str]:
    with suppress(Exception):  # it has none, or `parameters-are-plain` says what is wrong
        return {str(key): str(value) for key, value in subject.parameters().items()}
    return {}


def _class_files(cls: type) -> list[str]:
    """Leaves out bases from the standard library, the kit and other installed packages."""
    files, own_package = [], cls.__module__.partition(".")[0]
    for base in cls.__mro__:
        package = base.__module__.partition(".")[0]
        file = getattr(sys.modules.get(base.__module__), "__file__", None) or ""
        foreign = package != own_package and "site-packages" in Path(file).parts
        if file.endswith(".py") and not foreign and package not in _NOT_SUBJECTS:
            files.append(file)
    return files
