"""From a violation to a finding: shrink it, replay it, and tell it from those already known.

Every limit here is a count, so a busy machine comes to the same finding as an idle one.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial

from conformance.core.scenario import Scenario, Step
from conformance.core.signatures import Signature
from conformance.core.violations import Violation
from conformance.running.client import Client
from conformance.search.findings import SELDOM, Finding, finding_in, play_again, under
from conformance.search.shrinking import shrink

_SHRINK_WORK = 12_000  # in `Sandbox.work`
_SHORT = 4  # steps: a race that is left longer may have missed by luck, so it is shrunk again
_PASSES = 5
_HASTE = 3  # times less patience while a wait is shrunk, since each success costs one
_TRIES = 2  # in each search, at finding clearer steps for a fault
_SLIPS = 2  # times that a sign may turn out to be a known fault before it is taken for one


class Investigator:
    def __init__(self, known: Sequence[Finding]) -> None:
        self.known = list(known)
        self.findings: list[Finding] = []  # those of the known that it found itself
        self.doubts: dict[str, str] = {}
        self._traced: dict[Signature | tuple[str, str], Finding] = {}
        self._slips = Counter[tuple[str, str]]()
        self._hosts_own: set[tuple[str, str]] = set()

    def violated(self, rule: str) -> bool:
        return any(rule in each.rules and not each.advice for each in self.known)

    @property
    def expects_waits(self) -> bool:
        return any(finding.slow for finding in self.known)

    @property
    def _clear(self) -> list[Finding]:
        return [finding for finding in self.known if finding.is_clear]

    def is_new(self, violation: Violation) -> bool:
        return _kind(violation) not in self._hosts_own and not self.cause_of(violation)

    def cause_of(self, violation: Violation) -> Finding | None:
        seen = violation.signature
        for found in self._clear:
            if found.slow and violation.hasty and found.signature.is_within(seen):
                return found  # the same wait
            elsewhere = found.player != seen.player and found.symptom == violation.symptom
            if (violation.advice or not found.advice) and (
                elsewhere or found.signature.explains(seen)
            ):
                return found
        return self._traced.get(seen) or self._traced.get(_kind(violation))

    def investigate(self, first: Client) -> None:
        """Afterwards the violation is a finding, part of one, a doubt, or the kit's own doing."""
        seen = first.violation
        assert seen
        trail = self._shrink(first)
        cause = self._identify(trail)
        if cause is None and (worn := self._play_after_its_past(first)):
            cause = self._identify(self._shrink(worn))
        if cause is None and _kind(seen) not in self._hosts_own:
            cause = self._judge_unrepeated(trail)
        if cause:
            self._traced[seen.signature] = cause
            self._slips[_kind(seen)] += 1
            enough = _TRIES if not cause.is_clear else 1 if seen.slow else _SLIPS
            if self._slips[_kind(seen)] >= enough:
                self._traced[_kind(seen)] = cause

    def _shrink(self, first: Client) -> list[Client]:
        """Ever shorter plays that failed alike, beginning with the first."""
        seen, trail = first.violation, [first]
        assert seen
        sandbox = first.setup.sandbox(first.sandbox.backend)
        sandbox.virtual_time = first.sandbox.virtual_time
        sandbox.hasty = seen.slow or self.expects_waits  # the result is replayed with patience
        sandbox.patience /= _HASTE if seen.slow else 1

        def resembles(other: Violation) -> bool:
            return seen.resembles(other) or (
                seen.slow and other.hasty and bool(seen.advice or not other.advice)
            )

        def play(steps: Scenario, *, keeping_the_process: bool) -> Client:
            if not keeping_the_process:
                sandbox.stop()
            client = type(first)(first.setup, sandbox, resembles).play(steps)
            if not (keeping_the_process and client.finished):
                sandbox.stop()
            return client

        def still_fails(candidate: list[Step], *, warm_races: bool) -> Scenario | None:
            assert trail[-1].violation
            if sandbox.work > _SHRINK_WORK or self.cause_of(trail[-1].violation):
                raise _ShortEnough
            # A new process costs more than most plays, so one that has only passed is used again.
            # But steps that fail must not lean on what an earlier play left behind.
            may_reuse = not seen.slow and (warm_races or not first.is_racy(candidate))
            was_used = may_reuse and sandbox.running
            client = play(candidate, keeping_the_process=may_reuse)
            if client.violation and was_used:
                client = play(candidate, keeping_the_process=False)
            trail.extend([client] if client.violation else [])
            return client.played if client.violation else None

        with suppress(_ShortEnough), ExitStack() as ending:
            ending.callback(sandbox.stop)
            for turn in range(_PASSES):
                # Some races are lost only by a process that is new, and so slow.
                test = partial(still_fails, warm_races=turn % 2 == 0)
                shrink(trail[-1].played, test, first.simpler_than)
                if len(trail[-1].played) <= _SHORT or not first.is_racy(trail[-1].played):
                    break
        return trail

    def _identify(self, trail: list[Client]) -> Finding | None:
        """The known fault that it comes down to, or a new one, if it happens again."""
        assert trail[-1].violation
        if cause := self.cause_of(trail[-1].violation):
            return cause
        surest = None
        for suspect in dict.fromkeys([trail[-1], trail[len(trail) // 2], trail[0]]):
            found = self._replay(suspect, type(suspect))
            if found and (surest is None or found.odds > 2 * surest.odds):
                surest = found
            if surest and surest.odds >= SELDOM:
                break
        if surest is None or self._is_the_hosts(trail, surest):
            return None
        peers = (each for each in self._clear if surest.advice or not each.advice)
        known = (each for each in peers if each.signature.explains(surest.signature))
        return next(known, None) or self._add(surest)

    def _replay(
        self, suspect: Client, client: type[Client], *, real_time: bool = True
    ) -> Finding | None:
        assert suspect.violation
        sandbox = suspect.setup.sandbox(suspect.sandbox.backend, real_time=real_time)
        seen = suspect.violation  # a timeout may turn out to be a wait that is only advice
        matters = under(seen.rules[0], or_advice=bool(seen.advice) or seen.timed_out)
        plays = play_again(suspect.setup, sandbox, client, suspect.played, matters)
        timed_out = any(each.violation and each.violation.timed_out for each in plays)
        return None if timed_out and _server_has_stalled(suspect) else finding_in(plays)

    def _is_the_hosts(self, trail: list[Client], found: Finding) -> bool:
        first, suspect = trail[0], trail[-1]
        control = suspect.control if suspect.setup.kind != "runtime" else None
        if control is None or not self._replay(suspect, control):
            return False
        assert first.violation
        self._hosts_own.add(_kind(first.violation))
        problem = found.counterexample.message
        doubt = f"the host runtime breaks this even with the kit's own seam: {problem}"
        self.doubts[found.rules[0]] = doubt
        return True

    def _play_after_its_past(self, first: Client) -> Client | None:
        """The damage may lie in the process, such as in a pool that all handles share."""
        assert first.violation
        if not (first.past and first.fresh_start) or first.violation.hasty:
            return None
        earlier = [step for scenario in first.past for step in (*scenario, *first.fresh_start)]
        sandbox = first.setup.sandbox(first.sandbox.backend)
        try:
            worn = type(first)(first.setup, sandbox, first.violation.resembles)
            return worn if worn.play([*earlier, *first.played]).violation else None
        finally:
            sandbox.stop()

    def _judge_unrepeated(self, trail: list[Client]) -> Finding | None:
        """Its history is proof, unless the kit's own haste may have made it."""
        patient = [each for each in trail if each.violation and not each.violation.hasty]
        if not patient:
            return None
        witness, seen = patient[-1], patient[-1].violation
        assert seen
        if witness.jumped and self._replay(witness, type(witness), real_time=False):
            trail[0].sandbox.virtual_time = False  # only time that jumps brings it about
            return None
        if witness.jumped or seen.timed_out:
            program = "; ".join(witness.counterexample().steps)
            doubt = f"seen once, and not when replayed: {seen.message} ({program})"
            self.doubts |= dict.fromkeys(seen.rules, doubt)
            return None
        return self._add(Finding.of(witness, (0, witness.most_replays)))

    def _add(self, finding: Finding) -> Finding:
        self.known.append(finding)
        self.findings.append(finding)
        return finding


class _ShortEnough(Exception):
    pass


def _server_has_stalled(suspect: Client) -> bool:
    """Whether a new process on a new `path` has to wait too. All searches share the server, and
    the transaction of a client that another has killed can hold up everybody."""
    setup = suspect.setup
    if setup.keeps_files or not setup.durable or not suspect.plainest:
        return False
    sandbox = setup.sandbox(suspect.sandbox.backend, real_time=True)
    sandbox.hasty = True
    try:
        type(suspect)(setup, sandbox).play(suspect.plainest)
        return sandbox.overran
    finally:
        sandbox.stop()


def _kind(violation: Violation) -> tuple[str, str]:
    return violation.signature.rule, violation.signature.sign + " (advice)" * bool(violation.advice)
