"""The entries of a run's history, and which rule each breach in them is blamed on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from conformance.core.history import Entry
from conformance.core.rules import rules_for
from conformance.core.values import contrast, same
from conformance.core.violations import Breaches, Violation
from conformance.episodes.checks import EpisodeChecker
from conformance.runtimes import checks
from conformance.runtimes.history import Episode, Fact, Order, ends_in, steps_in
from conformance.runtimes.narration import RunNarrator
from conformance.seams import Record, RunStarted

# Concurrency is no excuse for these: they are broken however it came about.
_ALSO_WHEN_TOGETHER = ("per-run-failure-count", "contiguous-seq")


class RunChecker(EpisodeChecker):
    def __init__(self, kind: str, *, own_store: bool) -> None:
        super().__init__()
        self.rules = rules_for(kind)
        self.own_store = own_store  # the store is the subject


@dataclass(frozen=True)
class Called(Entry):
    """What the seams saw of a call. It is recorded even if the call never ends."""

    order: Order
    facts: Sequence[Fact]
    together: bool

    def check(self, checker: RunChecker) -> Breaches:
        checker.was_cancelled = any(fact.seam == "cancel" for fact in self.facts)
        yield from ()

    def tell(self, narrator: RunNarrator) -> None:
        narrator.say_call(self.order, self.facts, together=self.together)


@dataclass(frozen=True)
class Ended(Entry):
    """A call has ended, and the log has been read back."""

    episode: Episode
    together: bool  # with other calls
    after_a_kill: bool  # in a process that replaced a killed one
    after_a_restart: bool

    def check(self, checker: RunChecker) -> Breaches:
        episode = self.episode
        breaches, held = checks.judge(episode)
        if self.together and not breaches:
            held.add("runs-stay-apart")
        if self.after_a_kill and episode.result and not breaches:
            held.add("survives-kill")
        if checker.own_store and (lost := _lost_by_store(episode, self.after_a_restart)):
            breaches = [each for each in breaches if each.rules == ("write-before-emit",)] + [lost]
            held = set()
        checker.exercised(*held)
        checker.has_lost_track = not _well_formed(episode.after) or bool(breaches and not held)
        blamed = (replace(each, rules=self._blame(each.rules)) for each in breaches)
        yield from (each for each in blamed if each.rules[0] in checker.rules)

    def _blame(self, rules: tuple[str, ...]) -> tuple[str, ...]:
        if self.together and rules[0] != "per-run-failure-count":
            rules = ("runs-stay-apart", *(each for each in rules if each in _ALSO_WHEN_TOGETHER))
        return tuple(dict.fromkeys([rules[0], "survives-kill"])) if self.after_a_kill else rules


def _lost_by_store(episode: Episode, after_a_restart: bool) -> Violation | None:
    """With a store that loses records, most run rules would fail, and all for that one reason."""
    written = [*episode.before]
    for fact in episode.of("append", "rival"):
        in_doubt = fact.failure == "cancel" and len(episode.after) > len(written)
        if (
            fact.landed
            or fact.seam == "rival"
            or (in_doubt and same(episode.after[len(written)], fact.argument))
        ):
            written.append(fact.argument)
    if episode.of("rival") or same(list(episode.after), written):
        return None
    rule = "survives-reopen" if after_a_restart else "reads-match-writes"
    rule = "survives-kill" if episode.of("kill") else rule
    rule = "cancel-is-atomic" if episode.of("cancel") else rule
    message = "the log differs from what the runtime wrote"
    return Violation((rule,), "wrong answer", message, *contrast(list(episode.after), written))


def _well_formed(log: Sequence[Record]) -> bool:
    """A later call can be judged only from a log that makes sense."""
    indexes = [step.index for step in steps_in(log)]
    started = [isinstance(record, RunStarted) for record in log]
    in_order = indexes == list(range(1, len(indexes) + 1))
    return not log or (started[0] and sum(started) == 1 and in_order and not ends_in(log[:-1]))
