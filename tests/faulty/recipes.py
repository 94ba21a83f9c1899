"""Recipes for a home-made loop that keeps its history in a JSON file."""

import asyncio
import json
from types import SimpleNamespace

import anyio

from tests.correct.plain_recipe import PlainRecipe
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
            results.append({"call": call, "result": await self.world.tool(call)})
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
