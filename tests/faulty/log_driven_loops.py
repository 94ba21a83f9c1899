"""Faults that take an unusual run to show: a long one, a stuck call, a write that lands late."""

import asyncio
from dataclasses import replace

import anyio

from conformance.seams import ActionStatus, StopReason
from tests.correct.log_driven_loops import ReadsBack
from tests.faulty import faulty


@faulty("cancel-passes-through")
class ShieldsItsCalls(ReadsBack):
    async def effect(self, method, argument):
        await anyio.lowlevel.checkpoint()
        with anyio.CancelScope(shield=True):
            return await method(argument)


@faulty("one-terminal-record")
class RacesItsOwnShieldedWrite(ReadsBack):
    async def write(self, call, record):
        await asyncio.shield(super().write(call, record))


@faulty("snapshot-mismatch")
class DigestsMessagesRunTogether(ReadsBack):
    def digest(self, messages):
        return super().digest("".join(each.role + each.content for each in messages))


@faulty("snapshot-mismatch")
class ComparesTheStartOfLongValues(ReadsBack):
    def compare(self, call, stored, current):
        if any(stored.get(k, "?")[:256] != current.get(k, "?")[:256] for k in stored | current):
            super().compare(call, stored, current)


@faulty("snapshot-mismatch")
class ReportsTheRequestBeforeTheSeams(ReadsBack):
    def compare(self, call, stored, current):
        request = {key: value for key, value in current.items() if key.startswith("request.")}
        super().compare(call, stored, stored | request)
        super().compare(call, stored, current)


@faulty("runs-stay-apart")
class KeepsTheOpeningMessagesOnSelf(ReadsBack):
    def snapshot(self, call):
        self.opening = call.request.messages
        return super().snapshot(call)

    def history(self, call):
        return self.opening + super().history(call)[len(self.opening) :]


@faulty("history-matches-log")
class ShowsOnlyRecentMessages(ReadsBack):
    def history(self, call):
        return super().history(call)[-40:]


@faulty("resume-completes")
class SaysNothingOfAnUnknownStep(ReadsBack):
    def step(self, call, parsed, outcome):
        step = super().step(call, parsed, outcome)
        return replace(step, observation="") if step.action_status == ActionStatus.UNKNOWN else step


@faulty("resume-completes")
class TakesNoAnswerForASpentBudget(ReadsBack):
    def result(self, call, end):
        reason = StopReason.BUDGET_EXHAUSTED if end.answer is None else StopReason.FINISHED
        return replace(super().result(call, end), stop_reason=reason)


@faulty("emit-every-step")
class EmitsAgainWhenCancelled(ReadsBack):
    async def emit(self, call, event):
        try:
            await super().emit(call, event)
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True):
                await super().emit(call, event)
            raise
