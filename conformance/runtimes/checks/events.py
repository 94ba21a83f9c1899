"""The rules about what the sink is told."""

from collections.abc import Sequence

from conformance.core.values import same
from conformance.core.violations import Breaches, breach, unless_same
from conformance.episodes.checks import bad_ending
from conformance.episodes.history import NEVER
from conformance.runtimes.history import Episode, Fact, name_of, steps_in
from conformance.seams import Event, EventKind, Intent, Record, RunFinished, StopReason


def write_before_emit(episode: Episode) -> Breaches:
    rule = "write-before-emit"
    for emit in _step_events(episode):
        index = emit.argument.step.index
        write = episode.step_writes.get(index)
        if write is None and 0 < index <= len(steps_in(episode.before)):
            continue
        if write is None or not write.succeeded or write.ended > emit.began:
            when = "before" if not write or write.began > emit.began else "during"
            when = "despite the failure of" if write and write.ended < emit.began else when
            got = f"{emit} began {when} the append of its step"
            yield breach(rule, "a step was emitted before it was stored", got, "append, then emit")
        elif emit.readable is not None and not _is_among(emit.readable, write, episode):
            found = [name_of(record) for record in emit.readable]
            message = "a reader could not find a step as it was emitted"
            yield breach(rule, message, found, f"{name_of(write.argument)} among them, as written")


def _is_among(records: Sequence[Record], write: Fact, episode: Episode) -> bool:
    """As written, or as the store keeps it for good: changing a value is another fault."""
    forms = [write.argument, *episode.after[write.seq - 1 : write.seq]]
    return any(same(record, form) for record in records for form in forms)


def no_reemit_on_resume(episode: Episode) -> Breaches:
    for emit in _step_events(episode):
        index = emit.argument.step.index
        if 0 < index <= len(steps_in(episode.before)) and index not in episode.step_writes:
            message = "a step that was read back from the log was emitted"
            yield breach("no-reemit-on-resume", message, emit, "events for new steps only")


def sink_failure_contained(episode: Episode) -> Breaches:
    rule = "sink-failure-contained"
    emits = episode.of("emit")
    for position, failed in enumerate(emits):
        if failed.failure == "abort":
            if episode.result or any(move.began > failed.ended for move in episode.of("model")):
                yield bad_ending(rule, "a BaseException from the sink was caught", episode, "it")
            elif episode.order.args.get("error") != "BaseException":
                yield bad_ending(rule, "the sink raised a BaseException", episode, "an Exception")
        if failed.failure != "error":
            continue
        for later in emits[position + 1 :]:
            if not _is_step_event(later) or later.argument.step.index == failed.argument.step.index:
                message = "a failed emit was retried, or reported through the sink"
                got = f"{failed} failed, then {later}"
                yield breach(rule, message, got, "the next step's only")


def emit_every_step(episode: Episode) -> Breaches:
    rule, settings = "emit-every-step", episode.order.settings
    for index, write in episode.step_writes.items() if settings.has_sink else ():
        emits = [emit for emit in _step_events(episode) if emit.argument.step.index == index]
        going_on = _when_it_went_on(episode, write)
        if not emits and going_on != NEVER:
            blamed = _blame_silence(episode, write)
            yield breach(blamed, "a step was not emitted", "no event", f"step {index}")
        if len(emits) > 1:
            yield breach(rule, "a step was emitted more than once", len(emits), 1)
        for emit in emits[:1]:
            if emit.ended > going_on and not episode.of("cancel"):
                got = f"{emit} had not returned"
                yield breach(rule, "the loop went on without waiting for the sink", got, "a wait")
            whole = Event(
                kind=EventKind.STEP_FINISHED,
                run_id=settings.run_id,
                model_binding=settings.group("model_binding"),
                step=write.argument.step,
            )
            yield from unless_same(rule, "an event is not its stored step", emit.argument, whole)
    for emit in episode.of("emit"):
        if not _is_step_event(emit):
            yield breach(rule, "something other than a step was emitted", emit, "STEP_FINISHED")


def _when_it_went_on(episode: Episode, write: Fact) -> int:
    """When the loop was past the point where this step's event belongs."""
    for later in episode.of("append") if write.succeeded else ():
        record = later.argument
        ending = isinstance(record, RunFinished) and record.stop_reason != StopReason.CANCELLED
        moves_on = ending or isinstance(record, Intent)
        if moves_on and write.began < later.began < episode.time_of("cancel"):
            return later.began
    return episode.time_of("return") if episode.result and write.succeeded else NEVER


def _blame_silence(episode: Episode, write: Fact) -> str:
    if any(emit.ended < write.began for emit in episode.failed_deliveries):
        return "sink-failure-contained"
    return "no-reemit-on-resume" if episode.order.op == "resume" else "emit-every-step"


def _is_step_event(emit: Fact) -> bool:
    event = emit.argument
    is_finish = isinstance(event, Event) and event.kind == "step_finished"
    return is_finish and hasattr(event.step, "index")


def _step_events(episode: Episode) -> list[Fact]:
    return list(filter(_is_step_event, episode.of("emit")))
