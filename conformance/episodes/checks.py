"""How an episode is judged, and the rules that read the same for a runtime and a recipe."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from conformance.core.history import Checker
from conformance.core.violations import Breaches, Violation, breach, unless_same
from conformance.episodes.history import BaseEpisode

type AnyEpisode = BaseEpisode[Any, Any, Any]
type Check = Callable[[Any], Breaches]  # a pure function of an episode
type Judgement = tuple[list[Violation], set[str]]  # the breaches, and the rules that held


class EpisodeChecker(Checker):
    was_cancelled = False  # the latest call

    def blame_for_hang(self) -> tuple[str, ...]:
        return ("cancel-passes-through", "no-hang") if self.was_cancelled else ("no-hang",)


def apply_checks(
    episode: AnyEpisode,
    checks: Iterable[Check],
    chances: Mapping[str, object],
    causes: Mapping[Check, Collection[Check]] = frozendict(),
) -> Judgement:
    """Take the first breach of each check, unless one of its `causes` has already found one.

    `chances` says whether each rule could have been broken, for only then has it held.
    """
    found: dict[Check, Violation] = {}
    for check in checks:
        if found.keys().isdisjoint(causes.get(check, ())) and (first := next(check(episode), None)):
            found[check] = first
    broken = {each.rules[0] for each in found.values()}
    return list(found.values()), {rule for rule, chance in chances.items() if chance} - broken


def bad_ending(rule: str, message: str, episode: AnyEpisode, wanted: str) -> Violation:
    error = episode.error
    return breach(rule, message, repr(error) if error else "a normal return", wanted, error)


def per_run_failure_count(episode: AnyEpisode) -> Breaches:
    """No count can be right for an event that was delivered, or failed, after the return."""
    failed = episode.failed_deliveries
    times = [*(each.began for each in episode.of(episode.sink)), *(each.ended for each in failed)]
    if episode.counts_failures and max(times, default=0) < episode.time_of("return"):
        message = "event_delivery_failures is not the number of this call's failed emits"
        got = episode.ending and episode.ending.delivery_failures
        yield from unless_same("per-run-failure-count", message, got, len(failed))


def cancel_passes_through(episode: AnyEpisode, arrived: bool, new_work: Iterable[str]) -> Breaches:
    """Each family has its own signs that a cancel has `arrived`, and of what came too late."""
    rule = "cancel-passes-through"
    if arrived and episode.ending and not episode.ending.cancelled:
        fate = "became another error" if episode.error else "was swallowed"
        yield bad_ending(rule, f"the cancel {fate}", episode, "a cancel")
    for work in new_work:
        yield breach(rule, "the run went on after the cancel", work, "no new work")
