"""Making storage calls and judging their answers. Every kind of step is built on this."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn, Self

from conformance.engine import scratch, signs, site
from conformance.engine.player import Abandoned, Player, Violation
from conformance.engine.scenario import Step
from conformance.engine.stage import Halted, Stage
from conformance.engine.tracebacks import Raised
from conformance.engine.values import contrast, difference, show
from conformance.rules import rules_for
from conformance.storage import client, pools, refusals
from conformance.storage.blame import blame
from conformance.storage.marks import marks_of
from conformance.storage.oracle import Oracle, Seen
from conformance.storage.plans import Planned, plan_step, state_after
from conformance.storage.spec import Call, Refused, Serials, Spec

MAIN, SECOND, PROCESS = "main", "second", "other_process"  # the handles
_READS_SHOWN = 3  # of those in a row that were answered rightly


class Ledger(Player):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.spec: Spec[Any] = self.setup.spec
        self.oracle = Oracle(self.spec)
        self.path = self.new_path()
        self.open_handles: set[str] = set()
        self.retryable: list[Planned] = []
        self.misbeliefs: list[Any] = []  # a state to plan the next plain step from, though untrue
        self.in_progress = "a call"  # named if it hangs
        self.may_be_exclusive = False  # it has a second handle that it was free to refuse
        self.turned_away = False  # a call was refused because another handle has the data
        self.other_reads = False  # whether looks avoid the usual reads, which are broken
        self._keys: dict[str, frozenset[str]] = {}  # to the writes that have stored under it
        self._writes = Counter[str]()
        self._suspects: set[str] = set()
        self._serials = Serials()
        self._last_writes: dict[str, int] = {}  # to its place in `spans`
        self._last_call: Call | None = None
        self._memory: dict[Any, Any] = {}
        self._numbered = "contiguous-seq" in rules_for(self.setup.kind)

    def suspect(self, rule: str, *, is_a_chance: bool = True) -> None:
        """From here on a wrong answer may be this rule's, and the next look exercises it.

        A fault in a write that changes nothing is no chance for the rule to break.
        """
        self._suspects.add(rule)
        if is_a_chance:
            self.unverified.add(rule)

    def changes_something(self, call: Call) -> bool:
        return any(self.spec.apply(state, call)[0] != state for state in self.oracle.states)

    def plan(self, steps: Sequence[Step], *, racing: bool = False) -> list[list[Planned]]:
        """The calls that each step stands for, supposing that those before it succeed."""
        # A needless look could mend what a fault left behind, so plain steps go without one.
        plain = all(s.op == self.spec.warm_up[0].op and s.args.keys() <= {"key"} for s in steps)
        if len(self.oracle.states) > (2 if plain else 1):
            self.look()
        state = self.misbeliefs.pop() if plain and self.misbeliefs else self.oracle.states[0]
        return self.plan_from(state, steps, racing=racing)

    def plan_from(
        self, state: Any, steps: Sequence[Step], *, racing: bool = False
    ) -> list[list[Planned]]:
        plans = []
        for step in steps:
            plans.append(plan_step(self.spec, state, step, self._serials, racing=racing))
            state = state_after(self.spec, state, plans[-1]) if len(steps) > 1 else state
            if self.spec.op(step.op).retryable and step.args.keys() <= {"key"}:
                self.retryable += plans[-1][-1:]
        return plans

    def calls_for(self, steps: Sequence[Step]) -> list[Planned]:
        return [planned for plan in self.plan(steps) for planned in plan] if steps else []

    def open(self, handle: str = MAIN) -> None:
        if handle in self.open_handles:
            return
        self.in_progress = "the factory"
        if error := self.stage_of(handle).run(client.open_handle, self.spec, handle, self.path):
            self.reject_error("opening it", error)
        self.open_handles.add(handle)

    def shut(self) -> None:
        self.in_progress = "closing"
        while self.open_handles:
            handle = max(self.open_handles)
            self.open_handles.remove(handle)
            if error := self.stage_of(handle).run(site.close_handle, handle):
                self.reject_error("closing it", error)

    def send(
        self,
        plan: Sequence[Planned],
        handle: str = MAIN,
        *,
        scribble: bool = False,
        say: bool = True,
    ) -> None:
        if not plan:
            return
        self.open(handle)
        halt, stage = None, self.stage_of(handle)
        try:
            calls = [planned.call for planned in plan]
            stage.run(client.call_each, self.spec, handle, calls, scribble, not self.terse)
        except Halted as error:
            halt = error
        outcomes = stage.news
        reads_in_a_row = 0
        for planned, outcome in zip(plan, outcomes, strict=False):
            reads_in_a_row = 0 if self.spec.op(planned.call.op).writes else reads_in_a_row + 1
            self.judge(planned, outcome, handle, say=say and reads_in_a_row <= _READS_SHOWN)
            if say and reads_in_a_row == _READS_SHOWN + 1:
                self.say("...  # more reads", lane=self.name_of(handle))
        if halt:
            stuck = plan[min(len(outcomes), len(plan) - 1)]
            self.note(stuck)
            self.say_call(stuck.call, handle, mark="offending")
            self.in_progress = stuck.call.op
            raise halt

    def looks(self) -> list[Call]:
        looks = self.spec.other_looks if self.other_reads else self.spec.looks
        return [call for key in self._keys for call in looks(self.oracle.states[0], key)]

    def look(self, handle: str = MAIN, *, say: bool = False) -> None:
        """Read back everything. It shows in the program if it fails or settles a doubt."""
        self.send([Planned(call, is_look=True) for call in self.looks()], handle, say=say)
        self.exercised(*self.unverified)
        self.unverified.clear()
        if "ids-stay-apart" in self._suspects and (strays := scratch.strays(self.path)):
            message = f"an id made it write outside its path, to {strays[0]}"
            self.fail(Violation(("ids-stay-apart",), "escape", message))

    def note(self, planned: Planned) -> None:
        """Take account of what is unusual in a call that is being made."""
        self._last_call = planned.call
        self._keys.setdefault(planned.call.key, frozenset())
        self._writes[planned.call.op] += self.spec.op(planned.call.op).writes
        if planned.call.key not in ("a", "b"):
            self.suspect("ids-stay-apart")
        if planned.value not in (None, pools.UNSTORABLE):
            self.suspect("values-round-trip")
        if planned.call.tests:
            self.suspect(planned.call.tests)

    def judge(
        self, planned: Planned, outcome: Any, handle: str = MAIN, *, say: bool = True
    ) -> None:
        call, doubts = planned.call, len(self.oracle.states)
        writes = self.spec.op(call.op).writes
        self.note(planned)
        if isinstance(outcome, Raised):
            self._judge_error(planned, outcome, handle)
            return
        if planned.value == pools.UNSTORABLE:
            raise Abandoned  # it took a value outside the protocol, so nothing is promised
        stores_odd_id = (
            writes and not pools.must_accept_id(call.key) and self.changes_something(call)
        )
        if not self.oracle.admit(Seen(call, outcome)):
            self._reject_answer(planned, outcome, handle)
            return
        if problem := self.spec.witness(self._memory, call, outcome):
            self.say_call(call, handle, mark="offending")
            rules, symptom = blame(self._suspects), f"bad answer from {call.op}"
            self.fail(Violation(rules, symptom, problem, gist="bad answer"))
        refused = isinstance(outcome, Refused)
        if say or len(self.oracle.states) < doubts:
            self.say_call(call, handle, f"raises {outcome}" if refused else "")
        if refused and writes:
            self.suspect("failed-write-is-atomic")
        if stores_odd_id:
            self._keys[call.key] |= {call.op}
        self.exercised("no-hang", "paging-is-exact" if call.paged else "reads-match-writes")
        if writes and self._numbered:
            self.exercised("contiguous-seq")

    def doubt(self, failed: Call) -> None:
        """The call may have taken effect. What follows is planned as if it had not."""
        self.oracle.admit(Seen(failed))
        self.oracle.states.reverse()

    def stage_of(self, handle: str) -> Stage:
        return self.stage.twin if handle == PROCESS else self.stage

    def successor(self, states: Sequence[Any]) -> Self:
        """A player that carries on from one of these states, on a new path."""
        other = type(self)(self.setup, self.stage)
        other.oracle.states = list(reversed(states))
        other.other_reads = self.other_reads
        other._keys, other._serials = dict(self._keys), Serials(self._serials)
        return other

    def start_afresh(self) -> None:
        self.path, self.oracle = self.new_path(), Oracle(self.spec)
        self._keys, self._memory, self.retryable = {}, {}, []

    def highlight(self, last: int) -> None:
        self.spans[-last:] = [replace(span, mark="offending") for span in self.spans[-last:]]

    def close(self) -> None:
        if PROCESS in self.open_handles:
            self.stage.twin.stop()
        super().close()

    def may_refuse(self, planned: Planned) -> bool:
        """An unusual id may be refused by any call but one that has already taken it, or a read
        of what was stored under it."""
        op, key = planned.call.op, planned.call.key
        odd_id = not pools.must_accept_id(key) and key not in self.spec.native_ids
        taken = self._keys.get(key, frozenset())
        bound = op in taken if self.spec.op(op).writes else bool(taken)
        return planned.awkward or (odd_id and not bound)

    def is_turned_away(self, error: Raised) -> bool:
        """A store that shares between the handles of one process owes them an answer."""
        exclusive = PROCESS in self.open_handles or self.may_be_exclusive
        return len(self.open_handles) > 1 and exclusive and refusals.says_busy(error)

    def needs(self) -> Counter[str]:
        return super().needs() | self._writes  # a step may stand for several writes

    def marks(self, violation: Violation) -> set[str]:
        return marks_of(violation, self.played, self.needs())

    def say_call(self, call: Call, handle: str, remark: str = "", mark: str | None = None) -> None:
        if self.spec.op(call.op).writes:
            self._last_writes[call.key] = len(self.spans)
        elif mark == "offending" and self._last_writes.get(call.key, math.inf) < len(self.spans):
            write = self.spans[index := self._last_writes[call.key]]  # the other half of the pair
            self.spans[index] = replace(write, mark=write.mark or mark)
        self.say(self.source_of(call, handle, remark), lane=self.name_of(handle), mark=mark)

    def source_of(self, call: Call, handle: str, remark: str = "") -> str:
        line = f"{self.name_of(handle)}.{self.later(lambda: self.spec.describe(call))}"
        return f"{line}  # {remark}" if remark else line

    def promise(self, violation: Violation) -> str | None:
        return self.spec.promise(violation.rules[0], self._last_call)

    def name_of(self, handle: str) -> str:
        return self.spec.noun if handle == MAIN else handle

    def blame(self, **signs: bool) -> tuple[str, ...]:
        return blame(self._suspects, several_keys=len(self._keys) > 1, **signs)

    def blame_halt(self, halt: Halted, call: str = "") -> Violation:
        return replace(super().blame_halt(halt, self.in_progress), rules=self.blame(hung=True))

    def reject_error(self, doing: str, error: Raised) -> NoReturn:
        self.fail(self._violation_by(doing, error))

    def _violation_by(self, doing: str, error: Raised, *, paged: bool = False) -> Violation:
        symptom = f"{doing} raised {error.type}"
        rules, got, sign = self.blame(paged=paged), repr(error), signs.of_error(error)
        return Violation(rules, symptom, symptom, got, "no error", error.traceback, sign, sign)

    def _object_to_call(self, planned: Planned, violation: Violation) -> None:
        """After a read of the scenario's own the state is still known, so it can go on."""
        if planned.is_look or self.spec.op(planned.call.op).writes:
            self.fail(violation)
        self.object_to(violation)

    def _judge_error(self, planned: Planned, error: Raised, handle: str) -> None:
        call, busy = planned.call, self.is_turned_away(error)
        self.turned_away |= busy
        if not (busy or self.may_refuse(planned)):
            self.say_call(call, handle, mark="offending")
            self._object_to_call(planned, self._violation_by(call.op, error, paged=call.paged))
        elif self.spec.op(call.op).writes:
            self.say_call(call, handle, f"raises {error.type}", "failure")
            if planned.awkward or busy:  # a refused id, on the other hand, can have stored nothing
                self.doubt(call)
            if planned.awkward:
                self.suspect("failed-write-is-atomic")

    def _reject_answer(self, planned: Planned, got: Any, handle: str) -> None:
        call = planned.call
        answers = self.oracle.wanted(call)
        if call.paged and not planned.is_look:
            self.look(handle)  # if the data itself is wrong, paging is not to blame
        misnumbered = all(self.spec.misnumbered(call, got, answer) for answer in answers)
        pairs = [self.spec.comparable(call, got, answer) for answer in answers]
        pairs.sort(key=_agreement, reverse=True)  # the state that comes closest is the telling one
        got_text, wanted_text = contrast(*pairs[0])
        shown = dict.fromkeys(show(wanted)[:160] for _, wanted in pairs)
        if others := list(shown)[1:]:
            wanted_text += f" (or, had it gone the other way, {' or '.join(others)})"
        message = f"{call.op} {'broke the sequence' if misnumbered else 'gave a wrong answer'}"
        rules = self.blame(paged=call.paged, misnumbered=misnumbered)
        self.say_call(call, handle, mark="offending")
        sign, harm = signs.of_answer(*pairs[0])
        violation = Violation(rules, "wrong answer", message, got_text, wanted_text)
        self._object_to_call(planned, replace(violation, sign=sign, harm=harm))


def _agreement(pair: tuple[Any, Any]) -> int:
    """How deep the first difference lies."""
    found = difference(*pair)
    return len(found[0]) if found else 0
