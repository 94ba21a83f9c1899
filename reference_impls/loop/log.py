"""One call's view of a run's log: where the run stands, and the only place that writes."""

from collections.abc import Sequence

from conformance.seams import (
    Intent,
    Message,
    ModelCallResult,
    ModelReply,
    Record,
    RunFinished,
    RunStarted,
    SeqConflict,
    StepCompleted,
    StepRecord,
    StopReason,
    Store,
    encode,
)
from reference_impls.reopening import is_reopening, reopening


class RunLog:
    """Records read back and records just written move the state alike, so a resume cannot drift."""

    def __init__(self, store: Store, run_id: str, stored: Sequence[Record] = ()) -> None:
        self._store = store
        self._run_id = run_id
        self._length = 0
        self._inherited = len(stored)
        self._in_flight: Record | None = None
        self.history: list[Message] = []
        self.steps: list[StepRecord] = []
        self.last_reply: ModelCallResult | None = None
        self.open_intent: Intent | None = None
        self.end: RunFinished | None = None
        for record in stored:
            self._apply(record)

    def reply_for(self, step_index: int) -> ModelReply | None:
        result = self.last_reply
        return result.reply if result and result.step_index == step_index else None

    async def write(self, record: Record) -> None:
        self._in_flight = record
        await self._store.append(self._run_id, self._length + 1, record)
        self._in_flight = None
        self._apply(record)

    async def reopen_if_cancelled(self) -> None:
        if self.end and self.end.stop_reason == StopReason.CANCELLED:
            await self.write(reopening(self._length))

    async def close_as_cancelled(self) -> None:
        interrupted = self._in_flight
        landed = await self._adopt(interrupted)
        try:
            await self._write_cancelled()
        except SeqConflict:
            # The interrupted write may have landed only just now. Otherwise a rival owns the run.
            if not landed and await self._adopt(interrupted):
                await self._write_cancelled()

    async def _write_cancelled(self) -> None:
        if self.end is None and self._length > self._inherited:
            await self.write(RunFinished(stop_reason=StopReason.CANCELLED))

    async def _adopt(self, interrupted: Record | None) -> bool:
        """Count an interrupted write as done, if it is what the store has next."""
        if interrupted is None:
            return False
        news = (await self._store.read(self._run_id))[self._length :]
        if [encode(record) for record in news] != [encode(interrupted)]:
            return False
        self._apply(interrupted)
        return True

    def _apply(self, record: Record) -> None:
        self._length += 1
        # An intent stays open past an end, so that a reopened run does not act twice.
        match record:
            case RunStarted() if is_reopening(record):
                self.end = None
            case RunStarted():
                self.history += record.messages
            case Intent():
                self.open_intent = record
            case ModelCallResult():
                self.open_intent = None
                self.last_reply = record
            case StepCompleted(step=step):
                self.open_intent = None
                self.steps.append(step)
                self.history += _messages_for(step)
            case RunFinished():
                self.end = record


def _messages_for(step: StepRecord) -> tuple[Message, Message]:
    feedback = step.observation if step.parse_ok else f"Unreadable reply: {step.parse_error}"
    return Message(role="assistant", content=step.raw_output), Message(
        role="user", content=feedback or ""
    )
