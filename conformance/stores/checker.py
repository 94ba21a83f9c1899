"""The storage rules: every answer must be one that the protocol's model could have given.

After a call whose outcome is unknown the store may be in several states, and the checker keeps them
all until an answer rules some out. Which rule a wrong answer breaks depends on what the history did
to provoke it, which `blame` decides.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, permutations
from typing import Any

from conformance.core import signs
from conformance.core.history import Checker
from conformance.core.rules import rules_for
from conformance.core.signatures import Harm
from conformance.core.tracebacks import Raised
from conformance.core.values import contrast, difference, show
from conformance.core.violations import Breaches, Violation
from conformance.stores import pools, refusals
from conformance.stores.blame import blame
from conformance.stores.history import Called, Struck
from conformance.stores.plans import Planned
from conformance.stores.spec import Call, Refused, Spec
from conformance.stores.states import UNKNOWN, PossibleStates, Seen

_ORDERS_TOLD = 4
_OTHER_STATES_TOLD = 3


class StoreChecker(Checker):
    def __init__(self, spec: Spec[Any], kind: str) -> None:
        super().__init__()
        self.spec = spec
        self.suspects: set[str] = set()  # the rules that a wrong answer may be blamed on
        self.writes = Counter[str]()  # by operation
        self.was_turned_away = False  # a call was refused because another handle has the data
        self._is_numbered = "contiguous-seq" in rules_for(kind)
        self.start_afresh()

    def start_afresh(self) -> None:
        """What follows is on a new, empty subject."""
        self.possible = PossibleStates(self.spec)
        self.keys: dict[str, frozenset[str]] = {}  # each in use, to the writes that took an odd one
        self.chosen: dict[Any, Any] = {}  # ids and times that the subject picked itself

    def suspect(self, rule: str, *, is_a_chance: bool = True) -> None:
        """From here on a wrong answer may be this rule's, and the next look exercises it."""
        self.suspects.add(rule)
        if is_a_chance:
            self.unverified.add(rule)

    def note(self, planned: Planned, struck: Struck | None = None) -> None:
        """Take account of what is unusual in a call, before its effect."""
        call = planned.call
        self.keys.setdefault(call.key, frozenset())
        self.writes[call.op] += self._is_write(call)
        if call.key not in ("a", "b"):
            self.suspect("ids-stay-apart")
        if planned.value not in (None, pools.UNSTORABLE):
            self.suspect("values-round-trip")
        if call.tests:
            self.suspect(call.tests)
        if struck:  # in a write that changes nothing, a fault has no chance to lose anything
            tells = not self._is_write(call) or self._changes_something(call)
            self.suspect(struck.rule or struck.fault.rule, is_a_chance=tells)

    def doubt(self, call: Call) -> None:
        """The call may have taken effect. What follows is planned as if it had not."""
        self.possible.admit(Seen(call))
        self.possible.states.reverse()

    def fits(self, call: Call, answer: Any) -> bool:
        results = (self.spec.outcomes(state, call) for state in self.possible.states)
        return any(self.spec.agrees(call, answer, wanted) for each in results for _, wanted in each)

    def may_refuse(self, planned: Planned) -> bool:
        """An unusual id may be refused by any call but one that has already taken it, or a read
        of what was stored under it."""
        call, key = planned.call, planned.call.key
        odd_id = not pools.must_accept_id(key) and key not in self.spec.native_ids
        taken = self.keys.get(key, frozenset())
        is_bound = call.op in taken if self._is_write(call) else bool(taken)
        return planned.awkward or (odd_id and not is_bound)

    def check_call(self, called: Called) -> Breaches:
        self.note(called.planned, called.struck)
        excused = called.struck and called.struck.fault.fails_calls
        if called.outcome is UNKNOWN or (excused and isinstance(called.outcome, Raised)):
            self.doubt(called.call)
        elif isinstance(called.outcome, Raised) and not self._is_the_models_error(called):
            yield from self._check_error(called, called.outcome)
        elif called.planned.value == pools.UNSTORABLE:
            self.has_lost_track = True  # it took a value outside the protocol: nothing is promised
        else:
            yield from self._check_answer(called)

    def _is_the_models_error(self, called: Called) -> bool:
        could_be = self.spec.is_learnt and not self.may_refuse(called.planned)
        return could_be and self.fits(called.call, called.outcome)

    def _check_answer(self, called: Called) -> Breaches:
        call, answer, is_write = called.call, called.outcome, self._is_write(called.call)
        takes_odd_id = (
            is_write and not pools.must_accept_id(call.key) and self._changes_something(call)
        )
        if not self.possible.admit(Seen(call, answer)):
            yield replace(self._wrong_answer(call, answer), is_final=self._is_relied_on(called))
            return
        if problem := self.spec.witness(self.chosen, call, answer):
            symptom = f"bad answer from {call.op}"
            yield Violation(
                blame(self.suspects), symptom, problem, gist="bad answer", is_final=True
            )
        if is_write and isinstance(answer, Refused | Raised):
            self.suspect("failed-write-is-atomic")
        if takes_odd_id:
            self.keys[call.key] |= {call.op}
        self.exercised("no-hang", "paging-is-exact" if call.paged else "reads-match-writes")
        if is_write and self._is_numbered:
            self.exercised("contiguous-seq")

    def _check_error(self, called: Called, error: Raised) -> Breaches:
        call, busy = called.call, called.may_be_busy and refusals.says_busy(error)
        self.was_turned_away |= busy
        if not (busy or self.may_refuse(called.planned)):
            if not all(self.spec.outcomes(state, call) for state in self.possible.states):
                self.has_lost_track = True  # in a state that it may be in, nothing is promised
                return
            found = self.error_in(call.op, error, paged=call.paged)
            if self.spec.is_learnt:  # the right answer may be another error
                found = replace(found, wanted=show(self.possible.wanted(call)[0]))
            yield replace(found, is_final=self._is_relied_on(called))
            return
        is_expected = busy or called.planned.value == pools.UNSTORABLE
        if self.spec.is_learnt and not is_expected and not self.fits(call, error):
            rule = "values-round-trip" if called.planned.value is not None else "ids-stay-apart"
            refusal = f"{self.spec.describe(call)} with {error.type}"
            self.tally.refused.setdefault((rule, f"{call.op} {error.type}"), refusal)
        if self._is_write(call) and (busy or _has_awkward_value(called.planned)):
            self.doubt(call)  # a refused id, on the other hand, can have stored nothing
            if not busy:
                self.suspect("failed-write-is-atomic")

    def check_overlap(self, calls: Sequence[Called]) -> Breaches:
        """The answers must fit some order of the calls that respects real time."""
        seen = []
        for each in calls:
            self.note(each.planned)
            answer = each.outcome
            if isinstance(answer, Raised):
                if each.planned.call.unusual or (each.may_be_busy and refusals.says_busy(answer)):
                    answer = UNKNOWN
                elif not self._could_raise(each, calls):
                    wanted = "an answer, as when these calls are made one at a time"
                    yield replace(self.error_in(each.call.op, answer), wanted=wanted)
                    answer = UNKNOWN
            seen.append(Seen(each.call, answer, each.start, each.end))
        if any(each.outcome is UNKNOWN for each in calls):
            return  # one of them hung, and that is the next entry
        if self.possible.admit(*seen):
            self.exercised("no-hang")
        else:
            yield self._no_order_fits(seen)

    def _could_raise(self, called: Called, calls: Sequence[Called]) -> bool:
        """Whether the model raises the same error after some of the other calls."""
        if not self.spec.is_learnt:
            return False
        trial = PossibleStates(self.spec)
        trial.states = self.possible.states
        others = (Seen(each.call) for each in calls if each is not called)
        return trial.admit(Seen(called.call, called.outcome), *others)

    def error_in(self, doing: str, error: Raised, *, paged: bool = False) -> Violation:
        symptom, sign = f"{doing} raised {error.type}", signs.of_error(error)
        found = Violation(self._blame(paged=paged), symptom, symptom, repr(error), "no error")
        return replace(found, traceback=error.traceback, gist=sign, sign=sign, is_final=True)

    def blame_for_hang(self) -> tuple[str, ...]:
        return self._blame(hung=True)

    def _wrong_answer(self, call: Call, got: Any) -> Violation:
        answers = self.possible.wanted(call)
        misnumbered = all(self.spec.misnumbered(call, got, answer) for answer in answers)
        pairs = [self.spec.comparable(call, got, answer) for answer in answers]
        pairs.sort(key=_agreement, reverse=True)  # the state that comes closest is the telling one
        (got_text, wanted_text), *others = dict.fromkeys(contrast(*pair) for pair in pairs)
        alternatives = [
            wanted if found == got_text else f"{wanted} in place of {' '.join(found.split())}"
            for found, wanted in others[:_OTHER_STATES_TOLD]
        ]
        if alternatives:
            otherwise = "if an earlier write went another way"
            wanted_text += f" (or, {otherwise}, {' or '.join(alternatives)})"
        message = f"{call.op} {'broke the sequence' if misnumbered else 'gave a wrong answer'}"
        rules = self._blame(paged=call.paged, misnumbered=misnumbered)
        sign, harm = signs.of_answer(*pairs[0])
        return Violation(
            rules, "wrong answer", message, got_text, wanted_text, sign=sign, harm=harm
        )

    def _no_order_fits(self, seen: Sequence[Seen]) -> Violation:
        """Says, for each order that real time allows, which answer it fails to explain."""
        tasks = {number: each for number, each in enumerate(seen, 1) if each.answer is not UNKNOWN}
        got, wanted, misnumbered = [], [], False
        for order in permutations(tasks):
            if any(tasks[late].end < tasks[early].start for early, late in combinations(order, 2)):
                continue
            state = self.possible.states[0]
            for number in order:
                call, answer = tasks[number].call, tasks[number].answer
                state, due = self.spec.apply(state, call)
                if not self.spec.agrees(call, answer, due):
                    misnumbered |= self._is_write(call) and self.spec.misnumbered(call, answer, due)
                    shown, expected = contrast(*self.spec.comparable(call, answer, due))
                    got.append(f"task {number} got {shown}")
                    place = "".join(shown.partition("   at ")[1:])
                    tasks_in_turn = ", then ".join(map(str, order))
                    wanted.append(
                        f"in the order {tasks_in_turn}, task {number} gets {expected}{place}"
                    )
                    break
        return Violation(
            self._blame(misnumbered=misnumbered),
            "wrong answer",
            "overlapping calls gave answers that no order of them explains",
            "\n".join(list(dict.fromkeys(got))[:_ORDERS_TOLD]),
            "\n".join(wanted[:_ORDERS_TOLD]),
            sign="no order fits",
            harm=Harm.WRONG_DATA,
            is_final=True,
        )

    def _blame(self, **signs: bool) -> tuple[str, ...]:
        return blame(self.suspects, several_keys=len(self.keys) > 1, **signs)

    def _is_write(self, call: Call) -> bool:
        return self.spec.op(call.op).writes

    def _is_relied_on(self, called: Called) -> bool:
        """After any other call has gone wrong the state is still known, so judging can go on."""
        return called.planned.is_look or self._is_write(called.call)

    def _changes_something(self, call: Call) -> bool:
        return any(self.spec.apply(state, call)[0] != state for state in self.possible.states)


def _has_awkward_value(planned: Planned) -> bool:
    return planned.awkward and planned.value is not None


def _agreement(pair: tuple[Any, Any]) -> int:
    """How deep the first difference lies."""
    found = difference(*pair)
    return len(found[0]) if found else 0
