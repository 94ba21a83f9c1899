"""The rules about what stops a run: a cancel, a failure, a rival, or a refusal to start."""

from collections.abc import Sequence

from conformance.core.values import same, show
from conformance.core.violations import Breaches, breach, unless_same
from conformance.episodes import checks
from conformance.episodes.checks import bad_ending
from conformance.runtimes.history import Episode, Fact
from conformance.seams import Intent


def cancel_passes_through(episode: Episode) -> Breaches:
    cancel, sent = episode.cancel, episode.time_of("cancel")
    if cancel is None or not cancel.sent:
        return
    struck = next((f for f in episode.facts if f.failure == "cancel" and f.ended > sent), None)
    new_work = (f"{move} began" for move in episode.moves if _is_new_work(episode, move, struck))
    yield from checks.cancel_passes_through(episode, cancel.entered or bool(struck), new_work)
    if episode.of("cancel withheld"):
        message = "the cancel never reached the call in flight, so a stuck one cannot be stopped"
        got = "a wait for the call to end"
        yield breach("cancel-passes-through", message, got, "the call cancelled")


def _is_new_work(episode: Episode, move: Fact, struck: Fact | None) -> bool:
    """A write that the cancel struck may be made again, to settle it."""
    effect = move.seam in ("model", "execute")
    if struck and move.began > struck.ended:
        intends = isinstance(move.argument, Intent) and not same(struck.argument, move.argument)
        return effect or intends
    return effect and move.succeeded and move.began > episode.time_of("cancel due")


def errors_stop_the_run(episode: Episode) -> Breaches:
    failed = episode.first_error
    if failed is None or episode.of("cancel", "crash", "kill"):
        return
    store = failed.seam in ("append", "read")
    rule = "store-failure-stops-run" if store else "resume-completes"
    whose = "the store's" if store else "a seam's"
    if later := [move for move in episode.moves if move.began > failed.ended]:
        got = f"{failed} failed, then {_first_few(later)}"
        yield breach(rule, f"the run went on after {whose} error", got, "nothing more")
    elif not episode.ending or episode.ending.source != failed.seam:
        message = f"{whose} error did not reach the caller as it was"
        yield bad_ending(rule, message, episode, f"the very exception from {failed}")


def one_writer_wins(episode: Episode) -> Breaches:
    rule, rival = "one-writer-wins", episode.time_of("rival")
    conflict = next((fact for fact in episode.of("append") if fact.failure == "conflict"), None)
    if wrote := [fact for fact in episode.of("append") if fact.landed and fact.ended > rival]:
        message = "it wrote to a log that a rival had taken"
        yield breach(rule, message, _first_few(wrote), "SeqConflict")
    elif conflict and (later := [move for move in episode.moves if move.began > conflict.ended]):
        yield breach(rule, "it went on after SeqConflict", _first_few(later), "nothing more")
    elif conflict and not episode.error:
        yield bad_ending(rule, "it returned after SeqConflict", episode, "an error")


def refuses_to_start(episode: Episode) -> Breaches:
    rule = "one-writer-wins" if episode.before else "resume-completes"
    error = "RunExists" if episode.before else "UnknownRun"
    if done := [move for move in episode.moves if move.landed or move.seam != "append"]:
        yield breach(rule, f"it went ahead instead of raising {error}", _first_few(done), error)
    elif not episode.raised(error):
        yield bad_ending(rule, f"it did not raise {error}", episode, error)


def refuses_changed_settings(episode: Episode) -> Breaches:
    rule, wanted = "snapshot-mismatch", episode.differences
    named = episode.ending and episode.ending.differences
    if not episode.raised("ParameterMismatch"):
        message = "a resume under changed settings was not refused"
        yield bad_ending(rule, message, episode, f"ParameterMismatch for {', '.join(wanted)}")
    elif episode.moves:
        message = "it acted before comparing the snapshot"
        yield breach(rule, message, _first_few(episode.moves), "ParameterMismatch first")
    elif not isinstance(named, dict) or not named.keys() >= wanted.keys():
        yield breach(rule, "ParameterMismatch leaves out a changed key", show(named), list(wanted))
    else:
        for key, pair in wanted.items():
            got = tuple(named[key]) if isinstance(named[key], list) else named[key]
            yield from unless_same(rule, "a difference is not (stored, current)", got, pair or got)


def accepts_equal_settings(episode: Episode) -> Breaches:
    if episode.raised("ParameterMismatch"):
        message = "a resume under the same settings was refused"
        yield bad_ending("snapshot-mismatch", message, episode, "a resume")


def _first_few(facts: Sequence[Fact]) -> str:
    return ", ".join(map(str, facts[:3]))
