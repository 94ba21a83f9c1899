"""Faults that take an unusual run to show: a long one, a stuck call, a write that lands late."""

import asyncio
from dataclasses import replace

import anyio

from conformance.seams import ActionStatus, ModelReply, RunFinished, StopReason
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


@faulty("resume-completes")
class TakesAnEmptyReplyForNone(ReadsBack):
    asks_again = False

    async def resume(self, definition, request):
        log = await definition.store.read(request.run_id)
        self.asks_again = bool(log) and getattr(log[-1], "reply", None) == ModelReply(content="")
        return await super().resume(definition, request)

    async def advance(self, call, last):
        again, self.asks_again = self.asks_again, False
        await (self.ask(call) if again else super().advance(call, last))


@faulty("resume-completes")
class ResumeLooksAtTheBudgetFirst(ReadsBack):
    def compare(self, call, stored, current):
        super().compare(call, stored, current)
        call.was_spent = len(call.steps) >= call.request.max_steps

    async def decide(self, call):
        if getattr(call, "was_spent", False):
            return RunFinished(stop_reason=StopReason.BUDGET_EXHAUSTED)
        return await super().decide(call)


@faulty("snapshot-mismatch")
class TakesMaxTokensForASecret(ReadsBack):
    def snapshot(self, call):
        return {k: "***" if "token" in k else v for k, v in super().snapshot(call).items()}


@faulty("audit-trail")
class ClipsAHugeObservation(ReadsBack):
    async def act(self, call, parsed):
        outcome = await super().act(call, parsed)
        return replace(outcome, observation=outcome.observation[:100_000])
