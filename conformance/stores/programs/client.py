"""Performs each action of a program twice, over the subject and over the in-memory store."""

import pkgutil
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from conformance.core import signs
from conformance.core.history import Checker, Entry, Narrator, Restarted
from conformance.core.scenario import Scenario, Step, step
from conformance.core.tracebacks import Raised
from conformance.core.values import contrast, difference, same
from conformance.core.violations import Breaches, Violation
from conformance.running.client import Abandoned, Client
from conformance.running.setup import Setup
from conformance.sandbox.guest import Guest, close_handle
from conformance.stores import commands
from conformance.stores.history import MAIN
from conformance.stores.programs.program import Program
from conformance.stores.spec import Spec

RULE = "framework-agrees"


def program_of(spec: Spec[Any]) -> type[Program]:
    """This imports the framework, so only a search that runs programs asks for it."""
    assert spec.program
    program: type[Program] = pkgutil.resolve_name(spec.program)
    return program


@dataclass(frozen=True)
class Began(Entry):
    line: str

    def tell(self, narrator: Narrator) -> None:
        narrator.say(self.line)


@dataclass(frozen=True)
class Compared(Entry):
    """How the action that last began ended, over the subject and over the store named `memory`."""

    got: Any
    wanted: Any
    memory: str

    def check(self, checker: Checker) -> Breaches:
        if isinstance(self.wanted, Raised):  # so the program says nothing about the subject
            checker.tally.notes[RULE] = f"over {self.memory} a program gave {self.wanted!r}"
            checker.has_lost_track = True
        elif isinstance(self.got, Raised):
            message = f"the framework raised {self.got.type}, which it does not over {self.memory}"
            found = Violation((RULE,), message, message, repr(self.got), "no error", is_final=True)
            yield replace(found, traceback=self.got.traceback, sign=signs.of_error(self.got))
        elif not same(self.got, self.wanted):
            message = f"the framework gave another result than it does over {self.memory}"
            got, wanted = _narrowed(self.got, self.wanted)
            sign, harm = signs.of_answer(got, wanted)
            found = Violation((RULE,), "wrong answer", message, *contrast(got, wanted))
            yield replace(found, sign=sign, harm=harm, is_final=True)
        else:
            checker.exercised(RULE)


def _narrowed(got: Any, wanted: Any) -> tuple[Any, Any]:
    """The same, with both given every key, so that a report names the one that is missing."""
    if isinstance(got, dict) and isinstance(wanted, dict):
        pairs = {key: _narrowed(got.get(key), wanted.get(key)) for key in wanted | got}
        ours, theirs = ({key: pair[side] for key, pair in pairs.items()} for side in (0, 1))
        return (ours, theirs) if difference(ours, theirs) else (got, wanted)
    if isinstance(got, list) and isinstance(wanted, list) and len(got) == len(wanted):
        items = list(map(_narrowed, got, wanted, strict=True))
        return [pair[0] for pair in items], [pair[1] for pair in items]
    return got, wanted


class _Checker(Checker):
    def blame_for_hang(self) -> tuple[str, ...]:
        return RULE, "no-hang"


class _Narrator(Narrator):
    def promise(self) -> str:
        return "implied: a program that works in memory must work when its store is swapped"


class ProgramClient(Client):
    name = "programs"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.checker = _Checker()
        self._program = program_of(self.setup.spec)
        self._path = self.new_path()
        self._keys: dict[str, None] = {}
        self._is_open = False

    @classmethod
    def knows(cls, setup: Setup, op: str) -> bool:
        program = program_of(setup.spec)
        scripted = (each.op for tour in program.tours(setup.spec) for each in tour)
        return op in ("reopen", *program.actions(setup.spec), *scripted)

    @property
    def plainest(self) -> Scenario:
        return [step("look")]

    def perform(self, step: Step) -> None:
        if step.op == "reopen":
            self._restart()
            return
        spec = self.setup.spec
        args = self._program.arguments(spec, step)
        self._keys[args["key"]] = None
        self._open()
        self.in_progress = "the framework's call"
        self.record(Began(self._program.describe(step.op, args)))
        got, wanted = self.sandbox.run(_perform_over_both, spec, step)
        self.record(Compared(got, wanted, self._program.memory))

    def finish(self) -> None:
        for key in list(self._keys):
            self.perform(step("look", key=key))

    def narrator(self, violation: Violation) -> Narrator:
        return _Narrator(self.sandbox.backend, violation)

    def _open(self) -> None:
        self.in_progress = "the factory"
        if not self._is_open and self.sandbox.run(
            commands.open_handle, self.setup.spec, MAIN, self._path
        ):
            raise Abandoned  # the storage rules report a subject that cannot open or close
        self._is_open = True

    def _restart(self) -> None:
        if self._is_open and self.setup.durable:
            self.in_progress, self._is_open = "closing", False
            if self.sandbox.run(close_handle, MAIN):
                raise Abandoned
            self.record(Restarted())


class _Twins:
    """The program twice over, in the subject's process."""

    def __init__(self, guest: Guest, spec: Spec[Any], subject: Any) -> None:
        self._guest, self._spec, self._subject = guest, spec, subject
        self._over_subject = program_of(spec)(spec, self._progress)
        self._over_memory = self._in_memory()
        self._steps: list[Step] = []

    async def perform(self, handle: Any, step: Step) -> tuple[Any, Any]:
        self._steps.append(step)
        wanted = await self._guest.attempt(self._over_memory(step))
        self._progress()
        got = await self._guest.attempt(self._over_subject.perform(handle, step))
        if not (isinstance(wanted, Raised) or same(got, wanted) or await self._repeats(wanted)):
            wanted = Raised("an answer that changes from run to run")
        return got, wanted

    async def _repeats(self, wanted: Any) -> bool:
        """A release may add something random, such as a new id, and that is no fault."""
        perform, answer = self._in_memory(), None
        for each in self._steps:
            answer = await self._guest.attempt(perform(each))
            self._progress()
        return same(answer, wanted)

    def _in_memory(self) -> Callable[[Step], Coroutine[Any, Any, Any]]:
        program = program_of(self._spec)(self._spec, self._progress)
        return partial(program.perform, program.in_memory(self._subject))

    def _progress(self) -> None:
        self._guest.report(None)
        self._guest.flush()


async def _perform_over_both(guest: Guest, spec: Spec[Any], step: Step) -> tuple[Any, Any]:
    handle = guest.handles[MAIN].subject
    if _Twins not in guest.state:
        guest.state[_Twins] = _Twins(guest, spec, await spec.subject_in(handle))
    twins: _Twins = guest.state[_Twins]
    return await twins.perform(handle, step)
