"""A home-made loop that keeps every rule, as a recipe. It shares nothing with the reference."""

import json
from types import SimpleNamespace


class PlainRecipe:
    def __init__(self, path):
        self.file = path / "history.json"
        self.history = []
        self.failures = 0

    async def start(self, world):
        self.world = world
        self.add({"prompt": world.prompt, "tool": world.tool_name})
        return await self.go_on()

    async def resume(self, world):
        if not self.file.exists():
            return await self.start(world)
        self.world, self.history = world, self.load()
        self.require_same_settings()
        return await self.go_on()

    async def go_on(self):
        while not any("answer" in entry for entry in self.history):
            if calls := self.pending():
                await self.run_calls(calls)
            elif (reply := await self.world.model(self.history)).calls:
                self.add({"calls": reply.calls})
            else:
                await self.finish_step({"answer": reply.answer})
        return SimpleNamespace(event_delivery_failures=self.failures)

    def settings(self):
        return {"prompt": self.world.prompt, "tool": self.world.tool_name}

    def require_same_settings(self):
        if self.history[0] != self.settings():
            raise ValueError("the settings have changed")

    def pending(self):
        done = {entry.get("call") for entry in self.history}
        return [
            call for entry in self.history for call in entry.get("calls", ()) if call not in done
        ]

    async def run_calls(self, calls):
        for call in calls:
            await self.finish_step({"call": call, "result": await self.world.tool(call)})

    async def finish_step(self, entry):
        self.add(entry)
        await self.show(entry)

    async def show(self, entry):
        try:
            await self.world.observe(entry)
        except Exception:
            self.failures += 1

    def add(self, *entries):
        self.history += entries
        self.save()

    def save(self):
        self.file.write_text(json.dumps(self.history))

    def load(self):
        return json.loads(self.file.read_text())
