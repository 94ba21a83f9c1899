"""Loops."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import anyio

from conformance import seams as s
from tests.correct.plain_loop import PlainLoop
from tests.faulty import faulty


@faulty("write-before-emit")
class EmitsFirst(PlainLoop):
    async def complete(self, run, done):
        await self.emit(run, done.step)
        await self.write(run, done)


@faulty("write-before-emit")
class EmitsWhenTheStoreIsSlow(PlainLoop):
    async def complete(self, run, done):
        writing = asyncio.ensure_future(self.write(run, done))
        try:
            await asyncio.wait([writing], timeout=5)
            if writing.done():
                writing.result()
            await self.emit(run, done.step)
        finally:
            with anyio.CancelScope(shield=True):
                await writing


@faulty("write-before-emit")
class EmitsEvenIfTheWriteFails(PlainLoop):
    async def complete(self, run, done):
        try:
            await self.write(run, done)
        except Exception:
            await self.emit(run, done.step)
            raise
        await self.emit(run, done.step)


@faulty("no-reemit-on-resume")
class ReplaysEventsForLateObservers(PlainLoop):
    async def catch_up(self, run):
        for step in run.steps:
            await self.emit(run, step)


@faulty("no-reemit-on-resume")
class RepeatsTheEventThatMayBeLost(PlainLoop):
    async def catch_up(self, run):
        if isinstance(run.log[-1], s.StepCompleted):
            await self.emit(run, run.log[-1].step)


@faulty("no-reemit-on-resume")
class KeepsUnknownStepsQuiet(PlainLoop):
    async def emit(self, run, step):
        if step.action_status != s.ActionStatus.UNKNOWN:
            await super().emit(run, step)


@faulty("cancel-passes-through")
class CountsACancelAsASinkFailure(PlainLoop):
    async def emit(self, run, step):
        try:
            await self.deliver(run, step)
        except (Exception, anyio.get_cancelled_exc_class()) as error:
            self.count(run, error)


@faulty("cancel-passes-through")
class ReturnsACancelledResult(PlainLoop):
    async def guarded(self, run):
        try:
            return await super().guarded(run)
        except anyio.get_cancelled_exc_class():
            if not run.records(s.RunFinished):
                raise
            return self.result(run)


@faulty("cancel-passes-through")
class LetsAStoreErrorReplaceTheCancel(PlainLoop):
    async def on_cancel(self, run):
        if run.wrote and not run.records(s.RunFinished):
            await self.write(run, s.RunFinished(stop_reason=s.StopReason.CANCELLED))


@faulty("cancel-passes-through")
class ShieldsWholeMoves(PlainLoop):
    async def advance(self, run):
        await anyio.lowlevel.checkpoint_if_cancelled()
        with anyio.CancelScope(shield=True):
            await anyio.sleep(0.01)
            await super().advance(run)


@faulty("per-run-failure-count")
class CountsOnTheRuntime(PlainLoop):
    failed = 0

    async def guarded(self, run):
        self.failed = 0
        return await super().guarded(run)

    def count(self, run, error):
        self.failed += 1

    def failures(self, run):
        return self.failed


@faulty("per-run-failure-count")
class CountsDistinctErrors(PlainLoop):
    def count(self, run, error):
        run.failures += getattr(run, "last_error", None) != repr(error)
        run.last_error = repr(error)


@faulty("per-run-failure-count")
class CarriesTheCountOverAResume(PlainLoop):
    def __init__(self, path):
        self.failed = {}

    def count(self, run, error):
        self.failed[run.request.run_id] = self.failures(run) + 1

    def failures(self, run):
        return self.failed.get(run.request.run_id, 0)


@faulty("contiguous-seq")
class NumbersStepsFromOneAfterAResume(PlainLoop):
    async def catch_up(self, run):
        run.inherited = len(run.steps)

    def next_index(self, run):
        return super().next_index(run) - getattr(run, "inherited", 0)


@faulty("contiguous-seq")
class DoesNotCountParseFailures(PlainLoop):
    def next_index(self, run):
        return sum(step.parse_ok for step in run.steps) + 1


@faulty("snapshot-mismatch")
class IgnoresNewKeys(PlainLoop):
    def differences(self, old, new):
        return {k: pair for k, pair in super().differences(old, new).items() if k in old}


@faulty("snapshot-mismatch")
class TakesBlankForAbsent(PlainLoop):
    def differences(self, old, new):
        return {k: pair for k, pair in super().differences(old, new).items() if any(pair)}


@faulty("snapshot-mismatch")
class TrustsFinishedRuns(PlainLoop):
    def compare(self, run):
        if not run.records(s.RunFinished):
            super().compare(run)


@faulty("snapshot-mismatch")
class DigestsContentOnly(PlainLoop):
    def digest(self, messages):
        return super().digest([message.content for message in messages])


@faulty("emit-every-step")
class SkipsTheStepThatSpendsTheBudget(PlainLoop):
    async def emit(self, run, step):
        if not self.out_of_budget(run):
            await super().emit(run, step)


@faulty("emit-every-step")
class TrimsLongObservations(PlainLoop):
    async def emit(self, run, step):
        short = step.observation and step.observation[:4096]
        await super().emit(run, replace(step, observation=short))


@faulty("sink-failure-contained")
class RetriesTheSink(PlainLoop):
    async def emit(self, run, step):
        before = run.failures
        await super().emit(run, step)
        if run.failures > before:
            await super().emit(run, step)


@faulty("sink-failure-contained")
class GivesUpOnTheSink(PlainLoop):
    async def emit(self, run, step):
        if run.failures < 5:
            await super().emit(run, step)


@faulty("sink-failure-contained")
class CatchesOnlyIOErrors(PlainLoop):
    def count(self, run, error):
        if not isinstance(error, OSError):
            raise error
        super().count(run, error)


@faulty("intent-before-effect")
class LogsTheIntentAfterwards(PlainLoop):
    async def act(self, run, call):
        outcome = await self.execute(run, call, self.call_id(run, s.IntentKind.ACTION))
        await self.intend(run, s.IntentKind.ACTION, run.request.replay)
        return outcome


@faulty("resume-completes")
class RepeatsEveryAction(PlainLoop):
    def may_act(self, run):
        return True


@faulty("resume-completes")
class GrantsAFreshBudget(PlainLoop):
    async def catch_up(self, run):
        run.inherited = len(run.steps)

    def out_of_budget(self, run):
        return len(run.steps) - getattr(run, "inherited", 0) >= run.request.max_steps


@faulty("resume-completes")
class ReplaysUnderANewCallId(PlainLoop):
    def call_id(self, run, kind):
        return f"{run.request.run_id}/{len(run.log)}"


@faulty("resume-completes")
class TakesAnyGroupForACancel(PlainLoop):
    async def guarded(self, run):
        try:
            return await super().guarded(run)
        except BaseExceptionGroup:
            await self.on_cancel(run)
            raise


@faulty("history-matches-log")
class ShowsTheExecutorsOwnWords(PlainLoop):
    def feedback(self, done):
        own = done.outcome.observation if done.outcome else ""
        return f"{super().feedback(done)} {own}"


@faulty("audit-trail")
class StoresTheRepairedReply(PlainLoop):
    async def ask(self, run, call_id):
        reply = await super().ask(run, call_id)
        return s.ModelReply(content=run.definition.parser.parse(reply).raw_output)


@faulty("store-failure-stops-run")
class RetriesTheStore(PlainLoop):
    async def append(self, run, record):
        try:
            await super().append(run, record)
        except ConnectionError:
            await super().append(run, record)


@faulty("store-failure-stops-run")
class TakesAFailedReadForAnEmptyLog(PlainLoop):
    async def load(self, run):
        with suppress(OSError):
            return await super().load(run)
        return []


@faulty("one-writer-wins")
class CatchesUpWithARival(PlainLoop):
    async def append(self, run, record):
        try:
            await super().append(run, record)
        except s.SeqConflict:
            run.log = await self.load(run)


@faulty("one-terminal-record")
class LosesTrackOfAnInterruptedWrite(PlainLoop):
    async def write(self, run, record):
        with anyio.CancelScope(shield=True):  # Task.cancel() goes through this
            await self.append(run, record)


@faulty("one-terminal-record")
class EndsARunThatNeverStarted(PlainLoop):
    async def advance(self, run):
        run.wrote = True
        await anyio.lowlevel.checkpoint()
        await super().advance(run)


@faulty("runs-stay-apart")
class KeepsTheCurrentRunOnSelf(PlainLoop):
    async def guarded(self, run):
        self.current = run
        return await super().guarded(run)

    def history(self, run):
        return super().history(self.current)


@faulty("no-hang")
class KeepsItsLockAfterAnError(PlainLoop):
    def __init__(self, path):
        self.locks = {}

    async def guarded(self, run):
        lock = self.locks.setdefault(run.request.run_id, anyio.Semaphore(1))
        await lock.acquire()
        failed = False
        try:
            return await super().guarded(run)
        except Exception:
            failed = True
            raise
        finally:
            if not failed:
                lock.release()
