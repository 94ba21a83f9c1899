"""A store's history as the statements of a script."""

import re
from collections.abc import Sequence
from itertools import groupby, permutations
from typing import Any

from conformance.core import targets
from conformance.core.history import Entry, History, NeverEnded, RoundBegan, RoundsAhead
from conformance.core.tracebacks import Raised
from conformance.core.violations import Violation
from conformance.export.conditions import assertion, is_otherwise, what_differs
from conformance.export.recording import RealCall
from conformance.export.sources import Unwritable
from conformance.injection.cancel import Cancel
from conformance.injection.kill import Killed
from conformance.stores.checker import StoreChecker
from conformance.stores.faults.cancel import CancelEnded, FollowedAtOnce
from conformance.stores.faults.meanwhile import Iterated
from conformance.stores.history import (
    MAIN,
    SECOND,
    Called,
    Closed,
    Looked,
    Opened,
    Overlapped,
    Struck,
)
from conformance.stores.spec import Refused
from conformance.stores.states import UNKNOWN

_NEED_NO_STATEMENT = (RoundsAhead, RoundBegan, Looked, NeverEnded)
_FORMS = {
    "plain": "{}",
    "awaited": "await {}",
    "iterated": "list({})",
    "async iterated": "await items({})",
}
_OTHER_WAY = "return  # the fault went the other way, which is right too"


class Statements:
    """It checks the history again as it goes, to know what each answer could have been."""

    def __init__(self, checker: StoreChecker, real_calls: Sequence[RealCall]) -> None:
        self.parts: list[list[str]] = [[]]  # each but the last runs in a process that is killed
        self.imports = {line for call in real_calls for line in call.imports}
        self.depends_on_timing = False
        self._has_armed = False  # a kill, which the script then tries at each `line`
        self._checker, self._spec = checker, checker.spec
        self._real = [list(calls) for _, calls in groupby(real_calls, lambda call: call.made_for)]
        self._subjects: dict[
            tuple[str, str], str
        ] = {}  # variables, by handle and factory arguments
        self._opening_arguments = real_calls[0].factory_arguments if real_calls else ""

    def write(self, history: History, violation: Violation) -> None:
        for entry in history:
            self._write(entry, is_failing=entry is history[-1], violation=violation)
            if not isinstance(entry, FollowedAtOnce) or entry is not history[-1]:
                list(entry.check(self._checker))
        self._name_answers()

    def _write(self, entry: Entry, *, is_failing: bool, violation: Violation) -> None:
        match entry:
            case Opened(struck=None):
                self._subject(entry.handle, self._opening_arguments)
            case Opened(struck=Struck() as struck):
                factory = self._factory(self._opening_arguments)
                self._struck(struck, [f"await enter(main_stack, {factory})"])
            case Closed():
                self._say(f"await {entry.handle}_stack.aclose()")
                self._subjects = {
                    key: v for key, v in self._subjects.items() if key[0] != entry.handle
                }
            case Called(struck=Struck() as struck):
                self._struck(struck, self._statements(entry), entry)
            case Called():
                self._call(entry, is_failing=is_failing)
            case FollowedAtOnce():
                self._follow(entry, is_failing=is_failing)
            case CancelEnded():
                self._say(*['assert cancelled, "the cancel was swallowed"'] * is_failing)
            case Iterated():
                outer, inner = (self._statements(each)[-1] for each in entry.calls)
                loop = re.sub(r"^await items\((.*)\)$", r"async for _ in \1:", outer)
                self._say(re.sub(r"^list\((.*)\)$", r"for _ in \1:", loop), f"    {inner}")
            case Overlapped() if entry.struck.step.args.get("in_thread"):
                raise Unwritable("a script cannot hold a call inside its thread")
            case Overlapped() if entry.struck.fault.name == "overtake":
                self._overtake(entry, is_failing=is_failing, violation=violation)
            case Struck() if entry.fault.name == "kill":
                self._struck(entry, [])
            case Struck(step=step) | Overlapped(struck=Struck(step=step)):
                if step.op not in ("reopen", "second", "visit"):
                    raise Unwritable(f"a script cannot make the step `{step.op}`")
            case _ if not isinstance(entry, _NEED_NO_STATEMENT):
                raise Unwritable("a script can show only what calls answer, raise or wait for")

    def _call(self, called: Called, *, is_failing: bool, is_pinned: bool = True) -> None:
        real = self._real_calls(called)
        *leading, last = [self._expression(each, called.handle) for each in real] or [""]
        self._say(*leading)
        if not real:
            return
        got, answers = called.outcome, self._checker.possible.wanted(called.call)
        refusals = sorted({each.error for each in answers if isinstance(each, Refused)})
        failed = got is UNKNOWN or isinstance(got, Raised)
        if refusals and all(isinstance(each, Refused) for each in answers):
            self._say(f"with raises({refusals[0]!r}):", f"    {last}")
        elif isinstance(got, Raised | Refused) and not is_failing and not (refusals and is_pinned):
            self._say("with suppress(Exception):", f"    {last}")
        elif (
            refusals and not is_failing
        ):  # whether it is refused shows which way an earlier fault went
            other_way = [f"    {_OTHER_WAY}"]
            self._say("try:", f"    {last}", "except Exception:")
            self._say(*["    pass", "else:", *other_way] if isinstance(got, Refused) else other_way)
        else:
            name = f"answer_{real[-1].number}_"
            self._say(f"{name} = {last}")
            ruled_out = (
                [] if failed else [a for a in answers if not self._spec.agrees(called.call, got, a)]
            )
            if ruled_out and not isinstance(got, Refused) and (is_failing or is_pinned):
                pairs = [self._spec.comparable(called.call, got, each) for each in ruled_out]
                conditions = what_differs(real[-1].parts, pairs)
                guard = [f"if {is_otherwise(conditions, name)}:", f"    {_OTHER_WAY}"]
                self._say(*assertion(conditions, name) if is_failing else guard)

    def _follow(self, entry: FollowedAtOnce, *, is_failing: bool) -> None:
        possible = self._checker.possible
        before = possible.states
        self._checker.doubt(entry.victim)
        for each in entry.calls:
            self._call(each, is_failing=is_failing and each is entry.calls[-1])
            list(each.check(self._checker))
        possible.states = before
        self._say("await asyncio.sleep(0.2)  # for any work that the cancel left running")

    def _struck(self, struck: Struck, statements: list[str], called: Called | None = None) -> None:
        args = struck.step.args
        returned = (
            called and called.outcome is not UNKNOWN and not isinstance(called.outcome, Raised)
        )
        match struck.fault.name:
            case "cancel":
                how, call = Cancel.from_args(args), statements.pop()
                self.depends_on_timing = True
                if not call.startswith("await "):
                    raise Unwritable("a script cannot cancel a sync method in a thread")
                if how.how == "task" and how.at:
                    when = f", when={how.when!r}" * (how.when != "start")
                    call = f"cancel_task({call.removeprefix('await ')}, at={how.at}{when})"
                else:
                    call = f"cancel_scope({call.removeprefix('await ')}, at={how.at})"
                self._say(*statements, f"cancelled = await {call}")
                self._say(*["if cancelled:", f"    {_OTHER_WAY}"] if returned else [])
            case "full_disk":
                limit = f"file={args.get('file', 0)}, room={args.get('room', 0)}"
                self._say("try:", f"    with full_disk(path, {limit}):")
                self._say(*(f"        {each}" for each in statements))
                self._say("except Exception:", f"    {_OTHER_WAY if returned else 'pass'}")
            case "kill":
                arming = [_arming(struck.detail)] if struck.detail else []
                if arming and self._has_armed:
                    raise Unwritable("a script can kill in the middle of only one call")
                self._has_armed |= bool(arming)
                # It was armed before the subject was opened, if this call is the first to use it.
                opens = called and self.parts[-1] and "await enter(" in self.parts[-1][-1]
                place = len(self.parts[-1]) - bool(opens)
                self.parts[-1][place:place] = arming
                self._say(*statements)
                self.parts.append([])
                self._subjects = {}
            case name:
                raise Unwritable(f"a script cannot make the step `{name}`")

    def _overtake(self, entry: Overlapped, *, is_failing: bool, violation: Violation) -> None:
        real = [self._real_calls(each)[-1] for each in entry.calls]
        calls = [self._expression(r, c.handle) for r, c in zip(real, entry.calls, strict=True)]
        if not all(each.startswith("await ") for each in calls):
            raise Unwritable("a script cannot hold a sync method in a thread")
        held, other = (each.removeprefix("await ") for each in calls)
        at = entry.struck.step.args.get("at", 1)
        self.depends_on_timing = True
        self._say(
            f"held = {held}", f"other = {other}", f"answers = await overtake(held, {at}, other)"
        )
        if not is_failing:
            return
        for lane, each in enumerate(entry.calls):
            answers = self._answers_in_any_order(entry.calls, each)
            if isinstance(each.outcome, Raised):
                self._say(f"assert not isinstance(answers[{lane}], Exception), answers[{lane}]")
                return
            if not any(self._spec.agrees(each.call, each.outcome, answer) for answer in answers):
                pairs = [self._spec.comparable(each.call, each.outcome, a) for a in answers]
                self._say(*assertion(what_differs(real[lane].parts, pairs), f"answers[{lane}]"))
                return
        if "accepted" not in f"{violation.got}":
            raise Unwritable("each answer is right alone, and a script cannot compare them")
        self._say(
            'assert any(isinstance(each, Exception) for each in answers), "both were accepted"'
        )

    def _answers_in_any_order(self, calls: Sequence[Called], asked: Called) -> list[Any]:
        answers = []
        for order in permutations(calls):
            for state in self._checker.possible.states:
                for each in order[: order.index(asked) + 1]:
                    state, answer = self._spec.apply(state, each.call)
                answers.append(answer)
        return answers

    def _statements(self, called: Called) -> list[str]:
        return [self._expression(each, called.handle) for each in self._real_calls(called)]

    def _real_calls(self, called: Called) -> list[RealCall]:
        """Those that the driver made for this call. There are none if it never began."""
        found = next((each for each in self._real if each[0].made_for[1] == repr(called.call)), [])
        if found:
            self._real.remove(found)
        return found

    def _expression(self, real: RealCall, handle: str) -> str:
        if real.problem:
            raise Unwritable(real.problem)
        return _FORMS[real.form].format(
            f"{self._subject(handle, real.factory_arguments)}.{real.source}"
        )

    def _subject(self, handle: str, factory_arguments: str) -> str:
        """The variable for it, which is opened here if it is not open yet."""
        if handle not in (MAIN, SECOND):
            raise Unwritable("a script cannot make calls from a second process")
        if (key := (handle, factory_arguments)) not in self._subjects:
            others = sum(each == handle for each, _ in self._subjects)
            name = self._spec.noun if handle == MAIN else handle
            self._subjects[key] = name = f"{name}_{others + 1}" if others else name
            self._say(f"{name} = await enter({handle}_stack, {self._factory(factory_arguments)})")
        return self._subjects[key]

    def _factory(self, factory_arguments: str) -> str:
        return f"factory(path, {factory_arguments})" if factory_arguments else "factory(path)"

    def _say(self, *statements: str) -> None:
        self.parts[-1] += statements

    def _name_answers(self) -> None:
        """An answer keeps a name only if it is used again, and then gets a short one."""
        names = re.findall(
            r"\banswer_\d+_", "\n".join(line for part in self.parts for line in part)
        )
        used = [name for name in dict.fromkeys(names) if names.count(name) > 1]
        short = {name: f"got{number}" if used[1:] else "got" for number, name in enumerate(used, 1)}

        def renamed(line: str) -> str:
            line = re.sub(r"^(answer_\d+_) = ", lambda m: m[0] * (m[1] in short), line)
            return re.sub(r"\banswer_\d+_", lambda m: short.get(m[0], m[0]), line)

        self.parts = [list(map(renamed, part)) for part in self.parts]


def _arming(killed: Killed) -> str:
    """A library's lines do not move, and a whole module of them would take too long."""
    module, function, *_ = killed.point
    place = f"{module}:" if targets.is_in_the_project(f"{module}:") else f"{module}:{function}"
    return f"kill_at({place!r}, line)  # it first failed at {killed.where}"
