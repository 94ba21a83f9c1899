"""The entries of a store's history. A fault may add entries of its own, in its own file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from conformance.core.history import Entry, History
from conformance.core.scenario import Step
from conformance.core.tracebacks import Raised
from conformance.core.violations import Breaches, Violation
from conformance.stores.plans import Planned
from conformance.stores.spec import Call
lazy from conformance.stores.checker import StoreChecker
lazy from conformance.stores.fault import Fault
lazy from conformance.stores.narration import StoreNarrator

# The handles.
MAIN: Final = "main"
SECOND: Final = "second"
PROCESS: Final = "other_process"


@dataclass(frozen=True)
class Struck(Entry):
    """A fault landed: between calls, or in the call that holds this entry."""

    fault: Fault
    step: Step
    detail: Any = None  # whatever the fault needs in order to describe itself
    rule: str | None = None  # if it is not the fault's usual one

    def check(self, checker: StoreChecker) -> Breaches:
        checker.suspect(self.rule or self.fault.rule)
        yield from ()

    def tell(self, narrator: StoreNarrator) -> None:
        if line := self.fault.describe(self, narrator):
            narrator.say(line, lane="faults" if self.fault.mark else "caller", mark=self.fault.mark)


@dataclass(frozen=True)
class Called(Entry):
    planned: Planned
    outcome: Any  # the answer, a `Raised`, or `UNKNOWN` if the call never ended
    handle: str = MAIN
    struck: Struck | None = None
    may_be_busy: bool = False  # another handle is open, which the subject need not share with
    start: float = 0  # these two matter only where calls overlap
    end: float = math.inf

    @property
    def call(self) -> Call:
        return self.planned.call

    def check(self, checker: StoreChecker) -> Breaches:
        return checker.check_call(self)

    def tell(self, narrator: StoreNarrator) -> None:
        narrator.tell_call(self)


@dataclass(frozen=True)
class Overlapped(Entry):
    """Calls that ran side by side, each in a task of its own."""

    calls: Sequence[Called]
    struck: Struck

    def check(self, checker: StoreChecker) -> Breaches:
        yield from self.struck.check(checker)
        yield from checker.check_overlap(self.calls)

    def tell(self, narrator: StoreNarrator) -> None:
        narrator.tell_overlap(self.calls, self.struck.fault.describe(self.struck, narrator))


@dataclass(frozen=True)
class Opened(Entry):
    handle: str
    error: Raised | None
    struck: Struck | None = None  # which excuses an error

    def check(self, checker: StoreChecker) -> Breaches:
        if self.struck:
            yield from self.struck.check(checker)
        elif self.error:
            yield checker.error_in(
                "opening it" if self.handle == MAIN else "opening a second handle", self.error
            )

    def tell(self, narrator: StoreNarrator) -> None:
        if self.struck or self.error:
            line = f"{narrator.name_of(self.handle)} = factory(path)"
            remark = narrator.remark_on(self.struck, self.error) if self.struck else ""
            narrator.say(line, remark, mark=self.struck.fault.mark if self.struck else None)


@dataclass(frozen=True)
class Closed(Entry):
    handle: str
    error: Raised | None

    def check(self, checker: StoreChecker) -> Breaches:
        if self.error:
            yield checker.error_in("closing it", self.error)

    def tell(self, narrator: StoreNarrator) -> None:
        if self.error:
            narrator.say(f"{narrator.name_of(self.handle)}.close()")


@dataclass(frozen=True)
class Looked(Entry):
    """Everything has just been read back, so the rules that were at risk have had their chance."""

    strays: Sequence[str]  # files that have appeared outside `path`
    is_told: bool

    def check(self, checker: StoreChecker) -> Breaches:
        checker.exercised(*checker.unverified)
        checker.unverified.clear()
        if self.strays:
            message = f"an id made it write outside its path, to {self.strays[0]}"
            yield Violation(("ids-stay-apart",), "escape", message, is_final=True)

    def tell(self, narrator: StoreNarrator) -> None:
        narrator.end_look(is_told=self.is_told)


def calls_in_last_process(history: History) -> list[Call]:
    calls: list[Call] = []
    for entry in history:
        made = [entry] if isinstance(entry, Called) else getattr(entry, "calls", ())
        calls += [each.call for each in made]
        struck = entry if isinstance(entry, Struck) else getattr(entry, "struck", None)
        if struck and struck.fault.name == "kill":
            calls.clear()
    return calls
