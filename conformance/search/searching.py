"""A search is one sweep, or one run of a machine. A searcher plays its scenarios, has each new
fault investigated, and steers round the faults that are known."""

import math
import random
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count, islice
from typing import NoReturn

from conformance.core.history import Tally
from conformance.core.scenario import Scenario, Step
from conformance.running.client import Client
from conformance.running.setup import Setup
from conformance.sandbox.sandbox import KitError, Sandbox
from conformance.search.findings import Finding
from conformance.search.investigating import Investigator

_MOST_INVESTIGATIONS = 8
_MOST_SETBACKS = 48  # scenarios lost to known faults, after which a search gives up
_SETBACKS_IN_A_WAIT = 16
_LONGEST_PAST = 100  # scenarios


@dataclass(frozen=True)
class Search:
    """Searches of one wave run side by side, and know what earlier waves have found."""

    name: str
    rules: tuple[str, ...]  # those it is there to test
    client: type[Client]
    explore: Callable[[Searcher], None]
    wave: int = 1
    share: float = math.inf  # of the budget for a sweep, past which it is stopped
    random: bool = False  # no one of its scenarios is needed for a rule to hold
    profiles: tuple[str, ...] = ()  # it is run for each in turn; by default for the subject's own
    long: bool = False  # it starts first in its wave, or the next wave would wait for it alone
    exclusive: bool = False  # it runs in the user's own process, with no other search beside it

    @property
    def target(self) -> str | None:
        """The rule that cannot be said to hold unless each of its scenarios is judged."""
        return None if self.random else self.rules[0]


@dataclass
class Outcome:
    tally: Tally = field(default_factory=Tally)
    findings: list[Finding] = field(default_factory=list)


class Enough(BaseException):
    """Nothing more can be learnt from this search. Not an `Exception`: it must leave Hypothesis."""


class Searcher:
    def __init__(
        self, setup: Setup, backend: str, search: Search, known: Sequence[Finding]
    ) -> None:
        self.setup = setup
        self.backend = backend
        self.budget = setup.budget
        self.random = random.Random()
        self.outcome = Outcome()
        self._search = search
        self._row = 5 if setup.durable else 1  # what lives in memory costs nothing to open
        self._investigator = Investigator(known)
        self._sandbox = setup.sandbox(backend)
        self._setbacks = self._investigations = self._played = 0
        self._troubled = bool(known)
        self._finished: dict[str, Client] = {}  # by scenario
        self._finished_before: dict[str, Client] = {}  # in the pass for a lower profile
        self._detours: dict[str, Client] = {}
        self._last_cause: Finding | None = None

    @property
    def is_exclusive(self) -> bool:
        return self._search.exclusive

    def run(self, spares: dict[str, Sandbox] | None = None) -> Outcome:
        """Starting a process takes longer than a small search, so one that has seen nothing amiss
        is left in `spares`, under its back end, for the next. The caller stops those."""
        if spares is not None:
            self._sandbox = spares.pop(self.backend, self._sandbox)
        try:
            for profile in self._search.profiles or [self.setup.subject.profile]:
                self._explore_at(profile)
            if spares is not None and not self._troubled and self._sandbox.as_good_as_new:
                spares[self.backend] = self._sandbox
        except Exception as error:
            reason = str(error) if isinstance(error, KitError) else traceback.format_exc()
            for rule in self._search.rules:
                self.outcome.tally.doubts[rule] = f"could not be checked: {reason}"
        finally:
            if self._sandbox not in (spares or {}).values():
                self._sandbox.stop()
        self.outcome.findings += self._investigator.findings
        self.outcome.tally.doubts |= self._investigator.doubts
        return self.outcome

    def _explore_at(self, profile: str) -> None:
        """A pass is just what a check at that profile would play, less what has been played."""
        self.setup = self.setup.at(profile)
        self.budget, self._played = self.setup.budget, 0
        self.random.seed(f"{self.setup.seed} {self._search.name}")
        self._finished_before = dict(self._finished)
        self.outcome.tally.points_found.clear()
        self.outcome.tally.points_tried.clear()
        with suppress(Enough):
            self._search.explore(self)

    def sample[T](self, items: Iterable[T], most: int | None = None) -> list[T]:
        """All of them if the budget allows, or else a seeded selection, in their order."""
        every, most = list(items), most or self.budget.sweep
        chosen = self.random.sample(range(len(every)), min(most, len(every)))
        return [every[index] for index in sorted(chosen)]

    def violated(self, rule: str) -> bool:
        return self._investigator.violated(rule)

    def play(self, *scenario: Step) -> Client:
        """Play a scenario and look into any new fault. If one cuts it short, try a way round."""
        client = self._play_past_new_faults(scenario)
        if (cause := self._what_cut_short(client)) and not self._search.random:
            self._get_round(cause, scenario, client)
        return client

    def play_in_rows(
        self, scenarios: Sequence[Scenario], *, first: Scenario = (), last: Scenario = ()
    ) -> None:
        """Opening a subject costs more than calling it, so a few scenarios share one, along with
        the `first` and `last` steps.

        If a row goes wrong, each plays alone as well, so that no fault hides those behind it.
        """
        rest = iter(scenarios)
        while row := list(islice(rest, self._row)):
            self._play_row(first, row, last)

    def play_while_landing(
        self,
        scenarios: Iterable[Scenario],
        *,
        first: Scenario = (),
        last: Scenario = (),
        alone: bool = False,
    ) -> int:
        """For scenarios with one fault each, ever later: stop at the first that comes too late.

        Returns how many landed.
        """
        rest, total = iter(scenarios), 0
        for length in count(2):  # rows are short at first, as most calls have few awaits
            row = list(islice(rest, 1 if alone else min(length, self._row)))
            total += (landed := self._play_row(first, row, last) if row else 0)
            if not row or landed < len(row):
                break
        return total

    def _play_row(self, first: Scenario, row: Sequence[Scenario], last: Scenario) -> int:
        """Returns how many faults landed."""
        if len(row) == 1:
            return self.play(*first, *row[0], *last).faults_landed
        client = self._play([*first, *chain(*row), *last])
        if client.finished:
            self._played += len(row) - 1
            return client.faults_landed
        if client.violation and client.violation.slow:  # or it would be waited for once more
            self._investigate(client)
        landed = sum(self.play(*first, *each, *last).faults_landed for each in row)
        if client.violation and self._investigator.is_new(client.violation):
            self._investigate(client)
        return landed

    def _play_past_new_faults(self, scenario: Scenario) -> Client:
        while (client := self._play(scenario)).violation:
            self._investigate(client)
        return client

    def _investigate(self, client: Client) -> None:
        if self._investigations == _MOST_INVESTIGATIONS:
            assert client.violation
            doubt = f"too many failures to look into them all, such as {client.violation.message}"
            self.outcome.tally.doubts |= dict.fromkeys(client.violation.rules, doubt)
            self._give_up()
        self._investigations += 1
        self._investigator.investigate(client)

    def _what_cut_short(self, client: Client) -> Finding | None:
        cut = client.ignored and not client.finished
        return self._investigator.cause_of(client.ignored[-1]) if cut else None

    def _get_round(self, cause: Finding, scenario: Scenario, cut: Client) -> None:
        """What lies behind a fault is worth reaching: the search's own rule, or a worse fault."""
        target = self._search.rules[0]
        at_stake = target in cut.checker.unverified
        judged = target in cause.rules or (cut.tally.exercised[target] and not at_stake)
        for detour in [] if judged and cause.slow else cut.detours(scenario, cause.signature):
            if repr(detour) not in self._detours:
                self._detours[repr(detour)] = self._play_past_new_faults(detour)
            client = self._detours[repr(detour)]
            if client.finished and (client.tally.exercised[target] or not at_stake):
                return
        self._setbacks += 1
        if not judged:
            self.outcome.tally.blocked.setdefault(target, cause.signature)

    def _give_up(self) -> NoReturn:
        known, target = self._investigator.known, self._search.target
        if target and known:
            cause = self._last_cause or known[-1]
            self.outcome.tally.blocked.setdefault(target, cause.signature)
        elif target:
            self.outcome.tally.doubts.setdefault(target, "too many failures that did not recur")
        raise Enough

    def _play(self, scenario: Scenario) -> Client:
        self._played += 1
        if self._played > self._search.share * self.budget.sweep:
            raise Enough
        if done := self._finished_before.pop(name := repr(scenario), None):
            return done
        client = self.begin(self._search.client, self._sandbox).play(scenario)
        self._take_account_of(client)
        is_lower = self.setup.subject.profile in self._search.profiles[:-1]
        if is_lower and client.finished and not client.used_budget:
            client.history.clear()  # which is most of its size
            self._finished[name] = client
        return client

    def begin(self, client_class: type[Client], sandbox: Sandbox) -> Client:
        """A client that stops only at a fault which is new. Raises `Enough` if none is wanted."""
        if any(each.ends_check(self.setup, self.backend) for each in self._investigator.known):
            raise Enough
        if self._setbacks >= _MOST_SETBACKS:
            self._give_up()
        sandbox.hasty = self._investigator.expects_waits
        client = client_class(self.setup, sandbox, self._investigator.is_new)
        client.is_replay = False
        client.past = [
            steps for name, steps in sandbox.past[-_LONGEST_PAST:] if name == client.name
        ]
        return client

    def end(self, client: Client) -> None:
        """Take over a client that a machine has driven step by step."""
        self._take_account_of(client)
        if client.violation:
            self._investigate(client)

    def _take_account_of(self, client: Client) -> None:
        self.outcome.tally.add(client.tally)
        self._setbacks += _SETBACKS_IN_A_WAIT * any(each.slow for each in client.ignored)
        self._troubled |= bool(client.violation or client.ignored)
        if client.is_in_doubt:  # in a row, each scenario would double the states to be checked
            self._row = 1
        self._last_cause = self._what_cut_short(client) or self._last_cause
        if client.violation or (client.ignored and not client.finished):
            client.sandbox.stop()  # whatever went wrong may have left the process in a state
        elif client.sandbox.running:
            client.sandbox.past.append((client.name, client.played))
