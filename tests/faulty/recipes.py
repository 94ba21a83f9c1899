"""Recipes for a home-made loop that keeps its history in a JSON file."""

import asyncio
import json
from contextlib import suppress
from itertools import batched
from types import SimpleNamespace

import anyio

from tests.correct.plain_recipe import PlainAgent, PlainRecipe, RetryingAgent, result_message
from tests.faulty import faulty

QUICK = {"profile": "quick"}


@faulty("write-before-emit", **QUICK)
class ShowsBeforeSaving(PlainRecipe):
    async def finish_step(self, entry):
        await self.show(entry)
        self.add(entry)


@faulty("write-before-emit", **QUICK)
class SavesOnTheWayOut(PlainRecipe):
    """It would pass any crash that is only an exception."""

    def add(self, *entries):
        self.history += entries

    async def go_on(self):
        try:
            return await super().go_on()
        finally:
            self.save()


@faulty("write-before-emit", **QUICK)
class SavesOnceABatchIsDone(PlainRecipe):
    async def run_calls(self, calls):
        results = []
        for call in calls:
            if results:
                await self.show(results[-1])
            results.append({"call": call, "result": await self.world.tool(call, key=call)})
        self.add(*results)
        await self.show(results[-1])


@faulty("no-reemit-on-resume", **QUICK)
class CatchesTheObserverUp(PlainRecipe):
    async def go_on(self):
        for entry in self.history:
            await self.show(entry)
        return await super().go_on()


@faulty("cancel-passes-through", **QUICK)
class TellsTheModelOfACancel(PlainRecipe):
    async def run_calls(self, calls):
        try:
            await super().run_calls(calls)
        except BaseException as error:
            self.add(*({"call": call, "result": repr(error)} for call in calls))


@faulty("cancel-passes-through", **QUICK)
class RunsOnBehindAShield(PlainRecipe):
    async def go_on(self):
        return await asyncio.shield(super().go_on())


@faulty("per-run-failure-count", **QUICK)
class CountsFailuresOnDisk(PlainRecipe):
    async def show(self, entry):
        try:
            await self.world.observe(entry)
        except Exception:
            self.add({"delivery": "failed"})

    async def go_on(self):
        await super().go_on()
        return SimpleNamespace(event_delivery_failures=self.history.count({"delivery": "failed"}))


@faulty("contiguous-seq", **QUICK)
class LoadsTheLastResultTwice(PlainRecipe):
    def load(self):
        stored = super().load()
        return stored + [entry for entry in stored if "result" in entry][-1:]


@faulty("snapshot-mismatch", **QUICK)
class AdoptsNewSettings(PlainRecipe):
    def require_same_settings(self):
        self.history[0] = self.settings()


@faulty("snapshot-mismatch", **QUICK)
class PinsThePrompt(PlainRecipe):
    def settings(self):
        return {**super().settings(), "prompt": self.history[0]["prompt"]}


@faulty("snapshot-mismatch", **QUICK)
class StartsOverOnAChange(PlainRecipe):
    def require_same_settings(self):
        if self.history[0] != self.settings():
            self.history = [self.settings()]


@faulty("snapshot-mismatch", **QUICK)
class FailsTheRunForGood(PlainRecipe):
    def require_same_settings(self):
        if self.history[0] != self.settings():
            self.file.write_text(json.dumps([{"status": "failed"}]))
        super().require_same_settings()


@faulty("sink-failure-contained", **QUICK)
class LetsTheObserverRaise(PlainRecipe):
    async def show(self, entry):
        await self.world.observe(entry)


@faulty("sink-failure-contained", **QUICK)
class DropsAFailedObserver(PlainRecipe):
    async def show(self, entry):
        if not self.failures:
            await super().show(entry)


@faulty("sink-failure-contained")
class GivesUpAtTheFifthFailure(PlainRecipe):
    """Its run ends early and is long, as one that meets a limit on steps does."""

    async def show(self, entry):
        await super().show(entry)
        if self.failures == 5:
            raise RuntimeError("too many errors")


@faulty("resume-completes", **QUICK)
class TakesOneResultForTheBatch(PlainRecipe):
    def pending(self):
        return self.history[-1].get("calls", [])


@faulty("no-hang", **QUICK)
class WaitsForADeadOwner(PlainRecipe):
    async def go_on(self):
        lock = self.file.with_suffix(".lock")
        if lock.exists():
            await anyio.sleep_forever()
        lock.touch()
        try:
            return await super().go_on()
        finally:
            lock.unlink()


@faulty("resume-completes", **QUICK)
class RewritesItsFileInPlace(PlainRecipe):
    def save(self):
        self.file.write_text(json.dumps(self.history))


@faulty("write-before-emit", **QUICK)
class StreamsTheAnswerInPieces(PlainRecipe):
    async def finish_step(self, entry):
        for letters in batched(entry.get("answer", ""), 3, strict=False):
            await self.show({"delta": "".join(letters), "index": 0})
        self.add(entry)


@faulty("effect-happens-once", **QUICK)
class RetriesWithNoKey(PlainAgent):
    async def run_tool(self, world, id, call):
        return await world.tool(call)


@faulty("effect-happens-once", **QUICK)
class StoresTheCallWithItsResult(RetryingAgent):
    """The model is asked anew after a kill, so the key is new too."""

    async def finish_step(self, world, message):
        if "tool_calls" in message:
            self.messages.append(message)
        else:
            await super().finish_step(world, message)


@faulty("effect-happens-once", **QUICK)
class ClearsItsMarkBeforeTheResultIsStored(PlainAgent):
    """Only a kill between two of its own writes shows it."""

    async def run_tool(self, world, id, call):
        result = await super().run_tool(world, id, call)
        self.state["begun"].remove(id)
        self.save()
        return result


@faulty("calls-have-results", **QUICK)
class LeavesCallsOpenForTheNextTurn(PlainAgent):
    def close_open_calls(self):
        pass

    def open_calls(self):
        task = max(at for at, message in enumerate(self.messages) if message["role"] == "user")
        return {i: c for i, c in super().open_calls().items() if i in repr(self.messages[task:])}


@faulty("calls-have-results", **QUICK)
class ClosesACallThatItThenRetries(RetryingAgent):
    async def resume(self, world):
        calls = self.open_calls()
        self.close_open_calls()
        for id, call in calls.items():
            if not world.needs_approval(call):
                self.messages.append(result_message(id, await self.run_tool(world, id, call)))
        await super().resume(world)


@faulty("turns-are-kept", **QUICK)
class StoresTheAnswerOnClosing(PlainAgent):
    async def finish_step(self, world, message):
        if message["role"] == "assistant" and message["content"]:
            self.messages.append(message)
        else:
            await super().finish_step(world, message)

    def close(self):
        self.save()


@faulty("turns-are-kept", **QUICK)
class StoresEarlierTurnsAgain(PlainAgent):
    async def follow_up(self, world):
        self.close_open_calls()
        self.messages *= 2
        await super().follow_up(world)


@faulty("approval-gates-effect", **QUICK)
class TakesAResumeForApproval(PlainAgent):
    async def resume(self, world):
        for call in self.open_calls().values():
            self.state["decisions"].setdefault(call, True)
        await super().resume(world)


@faulty("approval-gates-effect", **QUICK)
class DecidesWhicheverCallWaits(PlainAgent):
    """A decision that comes twice approves the next call too."""

    async def decide(self, world, call, approved):
        await super().decide(world, next(iter(self.open_calls().values()), call), approved)


@faulty("approval-gates-effect", **QUICK)
class TakesAnyDecisionForApproval(PlainAgent):
    def decision_on(self, call):
        return call in self.state["decisions"] or None


@faulty("contiguous-seq")
class SortsItsStepsAsText(PlainRecipe):
    def load(self):
        settings, *entries = super().load()
        steps = {str(n): pair for n, pair in enumerate(batched(entries, 2, strict=False), 1)}
        return [settings, *(entry for name in sorted(steps) for entry in steps[name])]


@faulty("sink-failure-contained")
class TripsABreakerForGood(PlainRecipe):
    async def show(self, entry):
        if self.failures < 3:
            await super().show(entry)


@faulty("cancel-passes-through")
class RetriesUnderABareExcept(PlainRecipe):
    async def run_calls(self, calls):
        try:
            await super().run_calls(calls)
        except Exception:
            with suppress(BaseException):
                await super().run_calls(calls)


@faulty("snapshot-mismatch")
class ADecisionSkipsTheSettings(PlainAgent):
    async def decide(self, world, call, approved):
        self.state["decisions"][call] = approved
        self.save()
        await self.go_on(world)
