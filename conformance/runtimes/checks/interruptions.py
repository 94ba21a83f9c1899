"""The rules about what stops a run: a cancel, a failure, a rival, or a refusal to start."""

from conformance.core.values import same, show
from conformance.core.violations import Breaches, breach, unless_same
from conformance.runtimes.checks.wording import bad_ending, listed
from conformance.runtimes.history import Episode
from conformance.seams import Intent


def cancel_passes_through(episode: Episode) -> Breaches:
    rule, cancel, sent = "cancel-passes-through", episode.cancel, episode.time_of("cancel")
    if cancel is None or not cancel.sent:
        return
    struck = next((f for f in episode.facts if f.failure == "cancel" and f.ended > sent), None)
    if not cancel.came_out and (cancel.entered or struck):
        fate = "was swallowed" if episode.result else "became another error"
        yield bad_ending(rule, f"the cancel {fate}", episode, "a cancel")
    for move in episode.moves:
        effect = move.seam in ("model", "execute")
        intends = isinstance(move.argument, Intent)
        if intends and struck and same(struck.argument, move.argument):
            intends = False  # it is settling the write that the cancel struck
        after_delivery = struck is not None and move.began > struck.ended and (effect or intends)
        ignored = effect and move.succeeded and move.began > episode.time_of("cancel due")
        if after_delivery or ignored:
            yield breach(rule, "the run went on after the cancel", f"{move} began", "no new work")
    if episode.of("cancel withheld"):
        message = "the cancel never reached the call in flight, so a stuck one cannot be stopped"
        yield breach(rule, message, "a wait for the call to end", "the call cancelled")


def errors_stop_the_run(episode: Episode) -> Breaches:
    failed = episode.first_error
    if failed is None or episode.of("cancel", "crash", "kill"):
        return
    store = failed.seam in ("append", "read")
    rule = "store-failure-stops-run" if store else "resume-completes"
    whose = "the store's" if store else "a seam's"
    if later := [move for move in episode.moves if move.began > failed.ended]:
        got = f"{failed} failed, then {listed(later[:3])}"
        yield breach(rule, f"the run went on after {whose} error", got, "nothing more")
    elif not episode.failure or episode.failure.source != failed.seam:
        message = f"{whose} error did not reach the caller as it was"
        yield bad_ending(rule, message, episode, f"the very exception from {failed}")


def one_writer_wins(episode: Episode) -> Breaches:
    rule, rival = "one-writer-wins", episode.time_of("rival")
    conflict = next((fact for fact in episode.of("append") if fact.failure == "conflict"), None)
    if wrote := [fact for fact in episode.of("append") if fact.landed and fact.ended > rival]:
        message = "it wrote to a log that a rival had taken"
        yield breach(rule, message, listed(wrote[:3]), "SeqConflict")
    elif conflict and (later := [move for move in episode.moves if move.began > conflict.ended]):
        yield breach(rule, "it went on after SeqConflict", listed(later[:3]), "nothing more")
    elif conflict and not episode.failure:
        yield bad_ending(rule, "it returned after SeqConflict", episode, "an error")


def refuses_to_start(episode: Episode) -> Breaches:
    rule = "one-writer-wins" if episode.before else "resume-completes"
    error = "RunExists" if episode.before else "UnknownRun"
    if done := [move for move in episode.moves if move.landed or move.seam != "append"]:
        yield breach(rule, f"it went ahead instead of raising {error}", listed(done[:3]), error)
    elif not episode.failure or episode.failure.type != error:
        yield bad_ending(rule, f"it did not raise {error}", episode, error)


def refuses_changed_settings(episode: Episode) -> Breaches:
    rule, failure, wanted = "snapshot-mismatch", episode.failure, episode.differences
    if not failure or failure.type != "ParameterMismatch":
        message = "a resume under changed settings was not refused"
        yield bad_ending(rule, message, episode, f"ParameterMismatch for {', '.join(wanted)}")
    elif episode.moves:
        message = "it acted before comparing the snapshot"
        yield breach(rule, message, listed(episode.moves[:3]), "ParameterMismatch first")
    elif not isinstance(named := failure.differences, dict) or not named.keys() >= wanted.keys():
        yield breach(rule, "ParameterMismatch leaves out a changed key", show(named), list(wanted))
    else:
        for key, pair in wanted.items():
            got = tuple(named[key]) if isinstance(named[key], list) else named[key]
            yield from unless_same(rule, "a difference is not (stored, current)", got, pair or got)


def accepts_equal_settings(episode: Episode) -> Breaches:
    if episode.failure and episode.failure.type == "ParameterMismatch":
        message = "a resume under the same settings was refused"
        yield bad_ending("snapshot-mismatch", message, episode, "a resume")
