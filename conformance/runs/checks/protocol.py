"""The rules about the order of records and calls."""

from collections.abc import Iterator
from itertools import zip_longest

from conformance.runs.checks.breach import Breaches, bad_ending, breach
from conformance.runs.history import Episode, ends_in, name_of, replies_in, steps_in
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
                yield breach(
                    rule, "a record has the wrong step index", name_of(record), f"step {index}"
                )
        seq, index = seq + 1, index + isinstance(record, StepCompleted)


def intent_before_effect(episode: Episode) -> Breaches:
    unspent = None
    inherited = episode.before[-1] if episode.before else None
    for fact in episode.of("append", "model", "execute"):
        if fact.seam == "append":
            unspent = fact if isinstance(fact.argument, Intent) else None
            inherited = None
            continue
        kind = IntentKind.MODEL_CALL if fact.seam == "model" else IntentKind.ACTION
        if isinstance(inherited, Intent) and inherited.replay == ReplayPolicy.SAFE:
            yield breach(
                "audit-trail", "a replay left no trace in the log", fact, "a new Intent first"
            )
        elif isinstance(inherited, Intent):
            yield breach("resume-completes", "a NEVER action was repeated", fact, "an UNKNOWN step")
        elif not (
            unspent
            and unspent.succeeded
            and unspent.ended < fact.began
            and unspent.argument.kind == kind
        ):
            message = "a call began before its intent was acknowledged"
            yield breach("intent-before-effect", message, fact, f"append(Intent {kind.name}) first")
        elif fact.argument.call_id != unspent.argument.call_id:
            message = "a call has another call_id than its intent"
            yield breach(
                "intent-before-effect", message, fact.argument.call_id, unspent.argument.call_id
            )
        unspent = inherited = None


def one_terminal_record(episode: Episode) -> Breaches:
    rule, log, cancel = "one-terminal-record", episode.after, episode.cancel
    ends, tail = ends_in(log), [name_of(record) for record in log[-3:]]
    if len(ends) > 1 or (ends and log[-1] is not ends[0]):
        yield breach(rule, "RunFinished is not the last record", tail, "one RunFinished, last")
    elif episode.result and not ends:
        yield breach(rule, "it returned and left the run open", tail, "RunFinished last")
    elif cancel and cancel.came_out:
        hindered = episode.order.twist("store_breaks") or episode.order.twist("again_after")
        wrote = any(write.landed for write in episode.of("append"))
        if wrote and not ends and not hindered:
            wanted = (
                "RunFinished CANCELLED last: settle the write in flight, then write it shielded"
            )
            yield breach(rule, "a cancelled run was left open", tail, wanted)
        early = ends and ends[0].stop_reason != StopReason.CANCELLED and not ends_in(episode.before)
        if early and f"append({name_of(ends[0])})" not in _due_moves(episode):
            yield breach(rule, "a cancelled run has the wrong stop reason", tail[-1], "CANCELLED")


def follows_the_loop(episode: Episode) -> Breaches:
    """Whatever else strays from the `Runtime` contract."""
    rule, failure = "resume-completes", episode.failure
    sink_failed = [emit for emit in episode.of("emit") if emit.failure == "error"]
    if sink_failed:
        rule = "sink-failure-contained"
    expected = (
        episode.first_error
        or episode.of("cancel")
        or any(f.failure == "abort" for f in episode.facts)
    )
    if failure and not expected:
        yield bad_ending(rule, f"{episode.order.op} raised {failure.type}", episode, "a RunResult")
    elif episode.outcome is not None and not (episode.result or failure):
        yield breach(rule, "it did not return a RunResult", episode.outcome, "a RunResult")
    cutoff = episode.time_of("cancel")
    made = [str(fact) for fact in episode.of("append", "model", "execute") if fact.began < cutoff]
    whole = episode.result is not None and not episode.of("cancel")
    for position, (got, wanted) in enumerate(zip_longest(made, _due_moves(episode))):
        if got != wanted and (got or whole):
            place = f"after {made[position - 1]}" if position else "first"
            yield breach(
                rule,
                "the run took a wrong turn",
                f"{got or 'a return'}, {place}",
                wanted or "a return",
            )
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
    while not isinstance(parses.get(index), Answer) and index < settings.max_steps:
        index += 1
        if index not in stored:
            yield from (
                f"append(Intent {index} MODEL_CALL SAFE)",
                "model",
                f"append(ModelCallResult {index})",
            )
        unknown = unsettled is not None and unsettled.replay == ReplayPolicy.NEVER
        if isinstance(parses.get(index), ToolCall) and not unknown:
            yield from (f"append(Intent {index} ACTION {settings.replay.name})", "execute")
        said_unknown = any(
            getattr(f.result, "status", None) == "unknown" for f in episode.of("execute")
        )
        yield f"append(StepCompleted {index}{' UNKNOWN' * (unknown or said_unknown)})"
        unsettled = None
    reason = "FINISHED" if isinstance(parses.get(index), Answer) else "BUDGET_EXHAUSTED"
    yield f"append(RunFinished {reason})"
