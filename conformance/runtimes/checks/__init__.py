"""The run rules: small pure functions of an `Episode`, and the order in which they are asked."""

from collections.abc import Collection

from conformance.episodes.checks import Check, Judgement, apply_checks, per_run_failure_count
from conformance.runtimes.checks import contents, events, interruptions, protocol
from conformance.runtimes.history import Episode, fault_among, steps_in

_SAFETY = (events.write_before_emit, protocol.intent_before_effect)
_SEQ = protocol.contiguous_seq
_CANCEL = interruptions.cancel_passes_through
_ERRORS = interruptions.errors_stop_the_run

# Each check, and the earlier ones whose breach would make its own a mere consequence.
_ORDER: dict[Check, Collection[Check]] = {
    interruptions.accepts_equal_settings: (),
    interruptions.cancel_passes_through: (),
    protocol.contiguous_seq: (),
    events.write_before_emit: (_SEQ, _CANCEL),
    protocol.intent_before_effect: (_SEQ, _CANCEL),
    interruptions.errors_stop_the_run: (_SEQ,),
    events.no_reemit_on_resume: (_SEQ, _CANCEL),
    events.sink_failure_contained: (_SEQ,),
    per_run_failure_count: (_CANCEL, events.sink_failure_contained),
    events.emit_every_step: (_SEQ, _CANCEL, events.sink_failure_contained),
    contents.snapshot_is_stored: (),
    contents.audit_trail: (_SEQ, _ERRORS),
    contents.history_matches_log: (_SEQ, _ERRORS),
    protocol.one_terminal_record: (_SEQ, _CANCEL, _ERRORS),
    contents.result_matches_log: (_SEQ, _ERRORS),
}
# After a breach of any other, `follows_the_loop` would only say the same again.
_LEAVE_THE_ORDER_ALONE = {
    events.write_before_emit,
    events.no_reemit_on_resume,
    per_run_failure_count,
    events.emit_every_step,
    contents.snapshot_is_stored,
    contents.history_matches_log,
    contents.result_matches_log,
}
_ORDER[protocol.follows_the_loop] = _ORDER.keys() - _LEAVE_THE_ORDER_ALONE


def judge(episode: Episode) -> Judgement:
    breaches, held = apply_checks(episode, *_what_applies(episode), causes=_ORDER)
    is_confused = any(each.rules == ("contiguous-seq",) for each in breaches)
    return breaches, set() if is_confused else held


def _what_applies(episode: Episode) -> tuple[Collection[Check], dict[str, object]]:
    misdirected = bool(episode.before) == (episode.order.op == "run")
    if misdirected or episode.differences:
        if fault_among(episode.order, episode.facts):
            return [interruptions.cancel_passes_through], {}
        if misdirected:
            return [interruptions.refuses_to_start], {"one-writer-wins": episode.before}
        return [interruptions.refuses_changed_settings], {"snapshot-mismatch": True}
    if episode.of("rival"):
        return [interruptions.one_writer_wins], {"one-writer-wins": True}
    return (_SAFETY, {}) if episode.timed_out else (_ORDER, _chances(episode))


def _chances(episode: Episode) -> dict[str, object]:
    resumed, sink_failed = episode.order.op == "resume", episode.failed_deliveries
    failed_seam = episode.first_error and episode.first_error.seam
    return {
        "no-hang": True,
        "write-before-emit": episode.of("emit"),
        "emit-every-step": episode.step_writes and episode.order.settings.has_sink,
        "no-reemit-on-resume": resumed and steps_in(episode.before) and episode.result,
        "cancel-passes-through": episode.cancel and episode.cancel.sent,
        "per-run-failure-count": sink_failed and episode.result,
        "sink-failure-contained": sink_failed,
        "contiguous-seq": episode.of("append"),
        "snapshot-mismatch": resumed and episode.result,
        "intent-before-effect": episode.of("model", "execute"),
        "resume-completes": resumed and episode.result,
        "history-matches-log": episode.of("model") and steps_in(episode.after),
        "audit-trail": episode.step_writes,
        "store-failure-stops-run": failed_seam in ("append", "read"),
        "one-terminal-record": episode.result or episode.cancel,
    }
