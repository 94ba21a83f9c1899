"""The rules about the order of records and calls."""

from collections.abc import Iterator
from itertools import zip_longest

from conformance.core.violations import Breaches, breach
from conformance.episodes.checks import bad_ending
from conformance.runtimes.history import Episode, Fact, ends_in, name_of, replies_in, steps_in
from conformance.seams import (
    Answer,
    Intent,
    IntentKind,
    ModelCallResult,
    ReplayPolicy,
    StepCompleted,
    StopReason,
    ToolCall,
)


def contiguous_seq(episode: Episode) -> Breaches:
    rule = "contiguous-seq"
    seq, index = len(episode.before) + 1, len(steps_in(episode.before)) + 1
    disturbed = min(episode.time_of("cancel"), episode.time_of("fail"))
    for write in episode.of("append"):
        record = write.argument
        if write.began > disturbed:
            return
        if write.seq != seq:
            yield breach(rule, "an append has the wrong seq", f"{write.seq} for {write}", seq)
        elif write.failure == "conflict":
            yield breach(rule, "the store refused the next seq", "SeqConflict", f"{write} at {seq}")
        if isinstance(record, Intent | ModelCallResult | StepCompleted):
            given = record.step.index if isinstance(record, StepCompleted) else record.step_index
            if given != index:
                message = "a record has the wrong step index"
                yield breach(rule, message, name_of(record), f"step {index}")
        seq, index = seq + 1, index + isinstance(record, StepCompleted)


def intent_before_effect(episode: Episode) -> Breaches:
    rule, unspent = "intent-before-effect", None
    inherited = episode.before[-1] if episode.before else None
    for fact in episode.of("append", "model", "execute"):
        if fact.seam == "append":
            unspent = fact if isinstance(fact.argument, Intent) else None
            inherited = None
            continue
        kind = IntentKind.MODEL_CALL if fact.seam == "model" else IntentKind.ACTION
        if isinstance(inherited, Intent) and inherited.replay == ReplayPolicy.SAFE:
            message = "a replay left no trace in the log"
            yield breach("audit-trail", message, fact, "a new Intent first")
        elif isinstance(inherited, Intent):
            yield breach("resume-completes", "a NEVER action was repeated", fact, "an UNKNOWN step")
        elif not (unspent and _declares(unspent, kind) and unspent.ended < fact.began):
            message = "a call began before its intent was acknowledged"
            yield breach(rule, message, fact, f"append(Intent {kind.name}) first")
        elif fact.argument.call_id != unspent.argument.call_id:
            message = "a call has another call_id than its intent"
            yield breach(rule, message, fact.argument.call_id, unspent.argument.call_id)
        unspent = inherited = None


def _declares(write: Fact, kind: IntentKind) -> bool:
    return write.succeeded and write.argument.kind == kind


def one_terminal_record(episode: Episode) -> Breaches:
    rule, log, cancel = "one-terminal-record", episode.after, episode.cancel
    ends, tail = ends_in(log), [name_of(record) for record in log[-3:]]
    if len(ends) > 1 or (ends and log[-1] is not ends[0]):
        yield breach(rule, "RunFinished is not the last record", tail, "one RunFinished, last")
    elif ends and len(log) == 1:
        yield breach(rule, "it ended a run that never started", tail, "RunStarted first, or no log")
    elif episode.result and not ends:
        yield breach(rule, "it returned and left the run open", tail, "RunFinished last")
    elif cancel and cancel.came_out:
        hindered = any(map(episode.order.fault_args.get, ("store_breaks", "again_after")))
        wrote = any(write.landed for write in episode.of("append"))
        if wrote and not ends and not hindered:
            how = "settle the write in flight, then write it shielded"
            wanted = f"RunFinished CANCELLED last: {how}"
            yield breach(rule, "a cancelled run was left open", tail, wanted)
        early = ends and ends[0].stop_reason != StopReason.CANCELLED and not ends_in(episode.before)
        if early and f"append({name_of(ends[0])})" not in _due_moves(episode):
            yield breach(rule, "a cancelled run has the wrong stop reason", tail[-1], "CANCELLED")


def follows_the_loop(episode: Episode) -> Breaches:
    """Whatever else strays from the `Runtime` contract."""
    rule = "sink-failure-contained" if episode.failed_deliveries else "resume-completes"
    error, value = episode.error, episode.ending and episode.ending.value
    aborted = any(fact.failure == "abort" for fact in episode.facts)
    expected = episode.first_error or episode.of("cancel") or aborted
    if error and not expected:
        yield bad_ending(rule, f"{episode.order.op} raised {error.type}", episode, "a RunResult")
    elif value is not None and not episode.result:
        yield breach(rule, "it did not return a RunResult", value, "a RunResult")
    cutoff = episode.time_of("cancel")
    made = [str(fact) for fact in episode.of("append", "model", "execute") if fact.began < cutoff]
    whole = episode.result is not None and not episode.of("cancel")
    for position, (got, wanted) in enumerate(zip_longest(made, _due_moves(episode))):
        if got != wanted and (got or whole):
            place = f"after {made[position - 1]}" if position else "first"
            taken = f"{got or 'a return'}, {place}"
            yield breach(rule, "the run took a wrong turn", taken, wanted or "a return")
            return


def _due_moves(episode: Episode) -> Iterator[str]:
    """What a right runtime does from this log on, given the replies that were recorded."""
    log, settings = episode.before, episode.order.settings
    if ends_in(log):
        return
    if not log:
        yield "append(RunStarted)"
    stored = replies_in(log)
    replies = replies_in([write.argument for write in episode.of("append")]) | stored
    parses = {index: episode.parsed(reply) for index, reply in replies.items()}
    index = len(steps_in(log))
    unsettled = log[-1] if log and isinstance(log[-1], Intent) else None
    statuses = [getattr(call.result, "status", None) for call in episode.of("execute")]
    said_unknown = "unknown" in statuses
    while not isinstance(parses.get(index), Answer) and index < settings.max_steps:
        index += 1
        if index not in stored:
            yield from (f"append(Intent {index} MODEL_CALL SAFE)", "model")
            yield f"append(ModelCallResult {index})"
        unknown = unsettled is not None and unsettled.replay == ReplayPolicy.NEVER
        if isinstance(parses.get(index), ToolCall) and not unknown:
            yield from (f"append(Intent {index} ACTION {settings.replay.name})", "execute")
        yield f"append(StepCompleted {index}{' UNKNOWN' * (unknown or said_unknown)})"
        unsettled = None
    reason = "FINISHED" if isinstance(parses.get(index), Answer) else "BUDGET_EXHAUSTED"
    yield f"append(RunFinished {reason})"
