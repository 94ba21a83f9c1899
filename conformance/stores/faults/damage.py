"""One stored record is spoiled, as by a bad sector, a careless edit or a changed key.

No protocol says what becomes of that record, so answers are not compared whole from then on. Each
record is given a label, and an answer must show every sound label that the model's answer shows.
"""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from itertools import count, product
from typing import Any

lazy from hypothesis import strategies as st

from conformance.core.history import Entry
from conformance.core.scenario import Scenario, Step, step
from conformance.core.signatures import Harm
from conformance.core.tracebacks import Raised
from conformance.core.violations import Breaches, Violation
from conformance.injection import records
from conformance.running.client import Abandoned, Concluded
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from conformance.stores import commands
from conformance.stores.checker import StoreChecker
from conformance.stores.fault import Fault
from conformance.stores.history import MAIN, Called, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import Planned, plan_step, reads, state_after, variations, writes
from conformance.stores.spec import Call, Refused, Serials, Spec
from conformance.stores.states import UNKNOWN
from conformance.stores.sweeps import REOPEN, sweep
lazy from conformance.search.machine import Steps
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

_RULE = "damage-stays-local"
_LABEL = re.compile(r"record-\d{3}")
_OUT_OF_REACH = "no record of its own could be found in a file or a SQLite table"


@dataclass(frozen=True)
class Spoiled(Struck):
    def check(self, checker: StoreChecker) -> Breaches:
        checker.suspect(_RULE, is_a_chance=False)  # until some call shows that it was noticed
        yield from ()


@dataclass(frozen=True)
class WouldNotOpen(Entry):
    """Refusing to open damaged data is right."""

    def check(self, checker: StoreChecker) -> Breaches:
        checker.exercised(_RULE)
        yield from ()


@dataclass(frozen=True)
class CalledAfterDamage(Called):
    excused: Set[str] = frozenset()  # labels: the spoiled record's, and any that a write handed out
    readable: int = 0  # how many entries the full read gave

    def check(self, checker: StoreChecker) -> Breaches:
        spec, call, failed = checker.spec, self.call, isinstance(self.outcome, Raised | Refused)
        state, op = checker.possible.states[0], spec.op(call.op)
        after, wanted = spec.apply(state, call)
        if op.overwrites or not failed:  # a removal that raised may have removed all the same
            checker.possible.states = [after]
        if op.writes or self.outcome is UNKNOWN:
            return
        missing = _labels(wanted) - _labels(self.outcome)
        if failed or missing:
            checker.exercised(_RULE)
        if failed:
            return
        if lost := ", ".join(sorted(missing - self.excused)):
            message = "sound records are missing, with no error"
            found = _wrong_answer(message, f"an answer without {lost}", f"{lost}, or an error")
            yield replace(found, harm=Harm.LOST_DATA, is_final=self.planned.is_look)
        elif (size := _size(self.outcome)) < (due := min(_limit(spec, state, call), self.readable)):
            message = "a page is short, though the full read has sound records to fill it"
            yield _wrong_answer(message, f"a page of {size}", f"a page of {due}")


class Damage(Fault):
    name = "damage"
    rule = _RULE
    mark = "failure"
    ends_scenario = True

    def run(self, step: Step, client: StoreClient) -> None:
        """Store `older` records, one to spoil and `newer` more. Spoil it while the subject is
        closed, and then make the inner steps."""
        labels = (f"record-{number:03}" for number in count(1))
        write = _write_of_one_record(client.spec)
        for _ in range(step.args.get("older", 0)):
            client.perform(write.but(value=[next(labels)]))
        victim = next(labels)
        record = _store_and_find(client, write, victim)
        for _ in range(step.args.get("newer", 0)):
            client.perform(write.but(value=[next(labels)]))
        client.shut()
        if not (record and records.spoil(record, victim.encode(), step.args.get("fill", "zeros"))):
            client.tally.excuses[_RULE] = _OUT_OF_REACH
            raise Abandoned
        client.record(Spoiled(self, step, (victim, record.table, record.column)))
        if client.try_to_open(MAIN):
            client.record(WouldNotOpen())
        else:
            _Aftermath(client, {victim}, labels).play(step.inner)
        raise Concluded

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        victim, table, column = struck.detail
        place = f"{table}.{column}" if table else "its file"
        fill = struck.step.args.get("fill", "zeros")
        return f"{narrator.spec.noun} = reopen()  # with {fill} over part of {victim}, in {place}"

    def unavailable(self, setup: Setup) -> str | None:
        no_room = not setup.spec.op(setup.spec.warm_up[0].op).takes_value
        no_label = "its writes have no room for a label, by which to follow a record"
        obstacle = setup.why_no_restart or setup.why_no_files or setup.why_no_kill
        return obstacle or (no_label if no_room else None)

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return st.nothing()  # only labelled records can be followed, and a machine's have no labels

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        stored = step.args.get("older", 0) + 1 + step.args.get("newer", 0)
        yield [*[_write_of_one_record(setup.spec)] * stored, REOPEN, *step.inner]
        yield [replace(step, inner=())]

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield sweep("damage", self.rule, _sweep, wave=2)


@dataclass
class _Aftermath:
    """Makes calls on a damaged store, one at a time, as any of them may raise."""

    client: StoreClient
    excused: set[str]
    labels: Iterator[str]
    readable: int = 0

    def play(self, steps: tuple[Step, ...]) -> None:
        client, has_written = self.client, False
        for each in steps:
            op = client.spec.op(each.op)
            if not (op.writes or has_written or self.readable):
                self._look()
            labelled = each.but(value=[next(self.labels)]) if op.takes_value else each
            for planned in client.plan_from(client.state, [labelled])[0]:
                if isinstance(self._call(planned), Raised | Refused):
                    break
            has_written |= op.writes
        self._look()

    def _look(self) -> None:
        answers = [self._call(Planned(call, is_look=True)) for call in self.client.looks()]
        self.readable = _size(answers[0]) if answers else 0

    def _call(self, planned: Planned) -> Any:
        client, call, outcome = self.client, planned.call, UNKNOWN
        client.in_progress = call.op
        try:
            client.sandbox.run(commands.call_each, client.spec, MAIN, [call])
            (outcome,) = client.sandbox.news
        finally:
            # A pop that steps over the spoiled record takes another than the model's.
            if client.spec.op(call.op).overwrites:
                self.excused |= _labels(outcome)
            excused = frozenset(self.excused)
            client.record(
                CalledAfterDamage(planned, outcome, excused=excused, readable=self.readable)
            )
        return outcome


def _store_and_find(client: StoreClient, write: Step, label: str) -> records.Piece | None:
    client.open()
    planned = client.lead_up_to(write.but(value=[label]))
    before = records.pieces_under(client.path)
    client.send([planned])
    return records.record_added(before, records.pieces_under(client.path), label.encode())


def _write_of_one_record(spec: Spec[Any]) -> Step:
    """The plainest write may be a batch, whose other records would go unlabelled."""

    def stores_one(write: Step) -> bool:
        state = state_after(spec, spec.empty(), plan_step(spec, spec.empty(), write, Serials()))
        return all(_size(spec.apply(state, look)[1]) <= 1 for look in spec.looks(state, "a"))

    plainest = spec.warm_up[0]
    return next(filter(stores_one, [plainest, *variations(spec.op(plainest.op))]), plainest)


def _wrong_answer(message: str, got: str, wanted: str) -> Violation:
    """It has the symptom of any wrong answer, so that it can shrink to one that needs no damage."""
    return Violation((_RULE,), "wrong answer", message, got, wanted, sign=message)


def _labels(answer: Any) -> set[str]:
    return set() if isinstance(answer, Raised) else set(_LABEL.findall(repr(answer)))


def _size(answer: Any) -> int:
    """How many entries it lists. A session, say, has them in a list among its other fields."""
    if isinstance(answer, dict):
        lists = [each for each in answer.values() if isinstance(each, list)]
        return max(
            (len(each) for each in lists if not all(type(x) is str for x in each)), default=0
        )
    return len(answer) if isinstance(answer, list) else 0


def _limit(spec: Spec[Any], state: Any, call: Call) -> int:
    """The call's limit, if it has one that cuts the answer short: an argument which is the size of
    the model's answer, and still is when it is one more."""

    def size_with(name: str, number: int) -> int:
        return _size(spec.apply(state, replace(call, args={**call.args, name: number}))[1])

    numbers = {name: n for name, n in call.args.items() if call.paged and type(n) is int}
    limits = (n for name, n in numbers.items() if all(size_with(name, m) == m for m in (n, n + 1)))
    return next(limits, 0)


def _sweep(searcher: Searcher) -> None:
    spec: Spec[Any] = searcher.setup.spec
    every_read = [each for op in reads(spec) for each in variations(op)]
    plainest = _write_of_one_record(spec)
    removals = [step(op.name) for op in writes(spec) if op.overwrites]
    for newer, fill in product((1, 0), records.FILLS):
        damage = step("damage", older=2, newer=newer, fill=fill)
        searcher.play(replace(damage, inner=(*every_read, plainest)))
        if searcher.budget.thorough or fill != "ones":
            # With no read first, which could mend what the write would trip over.
            for write in (plainest, *removals):
                searcher.play(replace(damage, inner=(write, write)))
    if not searcher.outcome.tally.exercised[_RULE]:
        searcher.outcome.tally.excuses.setdefault(_RULE, _OUT_OF_REACH)
