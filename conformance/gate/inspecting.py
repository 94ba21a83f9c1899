"""Opening a subject outside a check, to ask it about itself or to play something on it."""

import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conformance.checking.inspection import inspect_subject
from conformance.core.history import Checker
from conformance.core.kinds import KINDS
from conformance.core.scenario import Scenario, Step, step
from conformance.core.subject import BACKENDS, Subject, UsageError
from conformance.running.client import Client
from conformance.running.setup import Setup
from conformance.sandbox.guest import Guest, opened
from conformance.sandbox.sandbox import Halted, KitError
from conformance.sandbox.scratch import scratch_folder

_NOT_SUBJECTS = {*sys.stdlib_module_names, "conformance"}


@dataclass(frozen=True)
class Introduction:
    """What a subject that was opened at `path` says of itself."""

    path: Path
    parameters: dict[str, str]
    class_files: list[str]  # of its class, then of each base


@dataclass(frozen=True)
class Runner:
    """Plays single scenarios on a subject that has been inspected."""

    setup: Setup
    backend: str

    def play[P: Client](self, client_class: type[P], scenario: Scenario, **attributes: Any) -> P:
        """In a new process and a new scratch folder, so that two plays share nothing."""
        sandbox = self.setup.sandbox(self.backend, real_time=True)
        with scratch_folder() as scratch:
            client = client_class(replace(self.setup, scratch=scratch), sandbox)
            vars(client).update(attributes)
            try:
                client.play(scenario)
            finally:
                sandbox.stop()
        return client

    def introduce(self) -> Introduction:
        try:
            answer = self.play(_Asker, [step("introduce")]).answer
        except KitError as error:
            raise UsageError(str(error)) from None
        if answer is None:
            raise UsageError("the factory worked once, then raised or hung on another new `path`")
        return answer


def runner_for(subject: Subject) -> Runner:
    backend = next(each for each in BACKENDS if each in (subject.backends or BACKENDS))
    with scratch_folder() as scratch:
        setup, _ = inspect_subject(Setup(replace(subject, backends=[backend]), "", scratch))
    return Runner(setup, backend)


class _Asker(Client):
    """A subject that then fails to close has still answered: the check will judge that."""

    answer: Introduction | None = None
    checker = Checker()

    def perform(self, step: Step) -> None:
        with suppress(Halted):
            self.sandbox.run(_introduce, self.new_path(), self.setup.kind)
        self.answer = next(iter(self.sandbox.news), None)


async def _introduce(guest: Guest, path: Path, kind: str) -> None:
    async def ask() -> None:
        extra = dict.fromkeys(KINDS[kind].factory_also_takes, "a")
        async with opened(guest.subject.factory, path, **extra) as subject:
            guest.report(Introduction(path, _parameters(subject), _class_files(type(subject))))
            guest.flush()

    await guest.attempt(ask())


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
