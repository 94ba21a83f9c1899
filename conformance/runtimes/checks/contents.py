"""The rules about what the records, the model's history and the result say."""

from typing import Any

from conformance.core.values import show
from conformance.core.violations import Breaches, breach, unless_same
from conformance.runtimes.history import Episode, Fact, ends_in, replies_in, steps_in
from conformance.seams import (
    ActionStatus,
    Answer,
    Intent,
    IntentKind,
    ModelCallResult,
    ParseFailure,
    RunFinished,
    RunStarted,
    StepCompleted,
    StopReason,
    ToolCall,
)


def snapshot_is_stored(episode: Episode) -> Breaches:
    for start in (f.argument for f in episode.of("append") if isinstance(f.argument, RunStarted)):
        rule, message = "snapshot-mismatch", "the stored snapshot lacks a setting"
        for key, value in episode.order.settings.snapshot().items():
            if start.parameters.get(key) != value:
                yield breach(rule, message, f"{key} = {start.parameters.get(key)!r}", repr(value))
        for key in ("request.max_steps", "request.replay", "request.messages"):
            if key not in start.parameters:
                yield breach(rule, message, f"no {key}", key)


def audit_trail(episode: Episode) -> Breaches:
    rule, log = "audit-trail", list(episode.before)
    last: dict[str, Fact] = {}
    for fact in episode.of("append", "model", "execute"):
        record = fact.argument
        last[fact.seam] = fact
        if isinstance(record, RunStarted):
            got, wanted = list(record.messages), list(episode.order.settings.messages)
            yield from unless_same(rule, "the log lacks the request's messages", got, wanted)
        elif isinstance(record, ModelCallResult) and "model" in last:
            said = last["model"].result
            yield from unless_same(rule, "the log lacks the model's own text", record.reply, said)
        elif isinstance(record, Intent) and record.kind == IntentKind.ACTION:
            yield from _call_id_is_right(record, log)
        elif isinstance(record, StepCompleted):
            reply = replies_in(log).get(record.step.index)
            action = last.pop("execute", None)
            yield from _step_is_faithful(record, reply and episode.parsed(reply), action)
        elif isinstance(record, RunFinished) and record.stop_reason != StopReason.CANCELLED:
            reply = replies_in(log).get(len(steps_in(log)))
            yield from _answer_is_right(episode, record, reply and episode.parsed(reply))
        if fact.seam == "append":
            log.append(record)


def _answer_is_right(episode: Episode, end: RunFinished, last_parse: Any) -> Breaches:
    if isinstance(last_parse, Answer) == (end.stop_reason == StopReason.FINISHED):
        rule = "resume-completes" if episode.order.op == "resume" else "audit-trail"
        answer = last_parse.text if isinstance(last_parse, Answer) else None
        yield from unless_same(rule, "the run has the wrong answer", end.answer, answer)


def _call_id_is_right(intent: Intent, log: list[Any]) -> Breaches:
    for earlier in (r for r in log if isinstance(r, Intent) and r.kind == intent.kind):
        if earlier.step_index == intent.step_index and earlier.call_id != intent.call_id:
            message = "a replayed action has a new call_id"
            yield breach("resume-completes", message, intent.call_id, earlier.call_id)
        elif earlier.step_index != intent.step_index and earlier.call_id == intent.call_id:
            yield breach("audit-trail", "two actions share a call_id", intent.call_id, "a new one")


def _step_is_faithful(record: StepCompleted, parsed: Any, action: Fact | None) -> Breaches:
    rule, step = "audit-trail", record.step
    if parsed is None:
        return
    wanted = {
        "raw_output": parsed.raw_output,
        "parse_ok": not isinstance(parsed, ParseFailure),
        "parse_error": getattr(parsed, "error", None),
        "tool_name": getattr(parsed, "tool_name", None),
        "tool_arguments": getattr(parsed, "tool_arguments", None),
    }
    got = {name: getattr(step, name) for name in wanted}
    yield from unless_same(rule, "a step is not what the parser returned", got, wanted)
    if action and action.result is not None and isinstance(parsed, ToolCall):
        asked, outcome = (action.argument.tool_name, action.argument.tool_arguments), action.result
        logged = parsed.tool_name, parsed.tool_arguments
        yield from unless_same(rule, "an action is not the logged call", asked, logged)
        message = "the log lacks the executor's own outcome"
        yield from unless_same(rule, message, record.outcome, outcome)
        message = "a step has the wrong status"
        yield from unless_same(rule, message, step.action_status, outcome.status)


def history_matches_log(episode: Episode) -> Breaches:
    rule, settings = "history-matches-log", episode.order.settings
    steps = steps_in(episode.before)
    for fact in episode.of("append", "model", "execute"):
        if isinstance(fact.argument, StepCompleted):
            steps.append(fact.argument.step)
            yield from _observation_is_right(episode, fact.argument)
        elif fact.seam != "append":
            named = fact.argument.run_id
            yield from unless_same(rule, "a call names the wrong run", named, settings.run_id)
        if fact.seam == "model":
            got, wanted = fact.argument.model_binding, settings.group("model_binding")
            yield from unless_same(rule, "the model got the wrong binding", got, wanted)
            yield from _messages_are_right(episode, list(fact.argument.messages), steps)


def _observation_is_right(episode: Episode, record: StepCompleted) -> Breaches:
    rule, step, outcome = "history-matches-log", record.step, record.outcome
    if outcome and outcome.status == step.action_status == ActionStatus.OK:
        message = "a step lacks its action's observation"
        yield from unless_same(rule, message, step.observation, outcome.observation)
    hidden = _hidden_text(episode, record)
    if hidden and (not step.observation or hidden in step.observation):
        message = "a failed action's own text was not replaced"
        yield breach(rule, message, show(step.observation), "the loop's text")


def _messages_are_right(episode: Episode, messages: list[Any], steps: list[Any]) -> Breaches:
    rule, message = "history-matches-log", "the model's history differs from the log"
    opening = list(episode.order.settings.messages)
    yield from unless_same(rule, message, messages[: len(opening)], opening)
    texts = [each.content for each in messages[len(opening) :]]
    if len(texts) != 2 * len(steps):
        got = f"{show(texts)} after the request's"
        yield breach(rule, message, got, f"two for each of {len(steps)} steps")
    for step, said, told in zip(steps, texts[::2], texts[1::2], strict=False):
        yield from unless_same(rule, message, said, step.raw_output)
        feedback = step.observation if step.parse_ok else step.parse_error
        if (feedback or "") not in (told or ""):
            yield breach(rule, message, show(told), f"a message with {show(feedback)}")
        if step.action_status == ActionStatus.UNKNOWN and episode.own_executor and not told:
            untold = "the model is not told of an UNKNOWN step"
            yield breach("resume-completes", untold, show(told), "a notice")
    for record in (r for r in episode.after if isinstance(r, StepCompleted)):
        hidden = _hidden_text(episode, record)
        if hidden and any(hidden in (text or "") for text in texts):
            leaked = "the model was shown a replaced observation"
            yield breach(rule, leaked, hidden, "the loop's text")


def _hidden_text(episode: Episode, record: StepCompleted) -> str | None:
    """The text that must be shown to no one. Only the kit's is unique enough to search for."""
    outcome, failures = record.outcome, (ActionStatus.REJECTED, ActionStatus.ENV_FAULT)
    text = outcome.observation if outcome and outcome.status in failures else ""
    return text if episode.own_executor and text.startswith("<result") else None


def result_matches_log(episode: Episode) -> Breaches:
    result, ends = episode.result, ends_in(episode.after)
    if result and ends:
        rule = "resume-completes" if episode.order.op == "resume" else "history-matches-log"
        got = {
            "run_id": result.run_id,
            "stop_reason": result.stop_reason,
            "answer": result.answer,
            "steps": list(result.steps),
        }
        wanted = {
            "run_id": episode.order.settings.run_id,
            "stop_reason": ends[0].stop_reason,
            "answer": ends[0].answer,
            "steps": steps_in(episode.after),
        }
        yield from unless_same(rule, "the result differs from the log", got, wanted)
