"""Taking a run from wherever its log stands to its end."""

import logging
import time
import uuid

import anyio.lowlevel

from conformance.seams import (
    Action,
    ActionOutcome,
    ActionStatus,
    Answer,
    Definition,
    Event,
    EventKind,
    Intent,
    IntentKind,
    ModelCallResult,
    ModelReply,
    ModelRequest,
    ParseFailure,
    ReplayPolicy,
    RunFinished,
    RunRequest,
    RunResult,
    StepCompleted,
    StepRecord,
    StopReason,
    ToolCall,
)
from reference_impls.loop.log import RunLog

logger = logging.getLogger("reference_impls.loop")

# What the model is told in place of the executor's own words, which may hold paths or secrets.
_NOTICES = {
    ActionStatus.REJECTED: "The action was rejected. Check the tool's name and arguments.",
    ActionStatus.ENV_FAULT: "The action failed because of a fault in its environment.",
}
_INTERRUPTED = "The action was interrupted, and it is unknown whether it took effect."


class Stepper:
    """The state of one call of `run` or `resume`, which no other call shares."""

    def __init__(self, definition: Definition, request: RunRequest, log: RunLog) -> None:
        self._seams = definition
        self._request = request
        self._log = log
        self._delivery_failures = 0

    async def finish(self) -> RunResult:
        log = self._log
        while log.end is None:
            if end := self._decide_stop():
                await log.write(end)
            else:
                completed = await self._take_step(len(log.steps) + 1)
                await log.write(completed)
                await self._emit(completed.step)
        return RunResult(
            run_id=self._request.run_id,
            stop_reason=log.end.stop_reason,
            answer=log.end.answer,
            steps=tuple(log.steps),
            event_delivery_failures=self._delivery_failures,
        )

    def _decide_stop(self) -> RunFinished | None:
        steps = self._log.steps
        reply = self._log.reply_for(len(steps))
        if reply and steps[-1].parse_ok and steps[-1].tool_name is None:
            parsed = self._seams.parser.parse(reply)  # a step does not keep the answer's text
            if isinstance(parsed, Answer):
                return RunFinished(stop_reason=StopReason.FINISHED, answer=parsed.text)
        if len(steps) >= self._request.max_steps:
            return RunFinished(stop_reason=StopReason.BUDGET_EXHAUSTED)
        return None

    async def _take_step(self, index: int) -> StepCompleted:
        started = time.monotonic()
        parsed = self._seams.parser.parse(self._log.reply_for(index) or await self._ask(index))
        call = parsed if isinstance(parsed, ToolCall) else None
        outcome = await self._act(index, call) if call else None
        status, observation = _as_told(outcome) if call else (None, None)
        step = StepRecord(
            index=index,
            raw_output=parsed.raw_output,
            parse_ok=not isinstance(parsed, ParseFailure),
            parse_error=parsed.error if isinstance(parsed, ParseFailure) else None,
            tool_name=call.tool_name if call else None,
            tool_arguments=call.tool_arguments if call else None,
            observation=observation,
            action_status=status,
            step_wall_ms=round((time.monotonic() - started) * 1000),
        )
        return StepCompleted(step=step, outcome=outcome)

    async def _ask(self, index: int) -> ModelReply:
        call_id = await self._declare(index, IntentKind.MODEL_CALL, ReplayPolicy.SAFE)
        reply = await self._seams.model.call(
            ModelRequest(
                run_id=self._request.run_id,
                call_id=call_id,
                messages=tuple(self._log.history),
                model_binding=self._request.model_binding,
            )
        )
        await self._log.write(ModelCallResult(step_index=index, reply=reply))
        return reply

    async def _act(self, index: int, call: ToolCall) -> ActionOutcome | None:
        """The executor's outcome, or `None` if the action may have run and must not run again."""
        unsettled = self._log.open_intent
        if unsettled and unsettled.replay == ReplayPolicy.NEVER:
            return None
        call_id = await self._declare(index, IntentKind.ACTION, self._request.replay)
        return await self._seams.executor.execute(
            Action(
                run_id=self._request.run_id,
                call_id=call_id,
                tool_name=call.tool_name,
                tool_arguments=call.tool_arguments,
            )
        )

    async def _declare(self, index: int, kind: IntentKind, replay: ReplayPolicy) -> str:
        unsettled = self._log.open_intent
        call_id = unsettled.call_id if unsettled else uuid.uuid4().hex
        await self._log.write(Intent(step_index=index, kind=kind, call_id=call_id, replay=replay))
        await anyio.lowlevel.checkpoint_if_cancelled()  # the store may have shielded its write
        return call_id

    async def _emit(self, step: StepRecord) -> None:
        if self._seams.sink is None:
            return
        event = Event(
            kind=EventKind.STEP_FINISHED,
            run_id=self._request.run_id,
            model_binding=self._request.model_binding,
            step=step,
        )
        try:
            await self._seams.sink.emit(event)
        except Exception:
            self._delivery_failures += 1
            logger.exception("the sink failed on step %d of run %r", step.index, event.run_id)


def _as_told(outcome: ActionOutcome | None) -> tuple[ActionStatus, str]:
    if outcome is None:
        return ActionStatus.UNKNOWN, _INTERRUPTED
    return outcome.status, _NOTICES.get(outcome.status, outcome.observation)
