"""Home-made loops that keep every rule, as recipes. They share nothing with the reference."""

import json
from contextlib import suppress
from http.client import IncompleteRead
from types import SimpleNamespace
from urllib.request import ProxyHandler, Request, build_opener

import anyio

_OPENER = build_opener(ProxyHandler({}))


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
            await self.finish_step({"call": call, "result": await self.world.tool(call, key=call)})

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
        write_whole(self.file, self.history)

    def load(self):
        return json.loads(self.file.read_text())


class PlainAgent:
    """It talks to `world.url`, and after a kill tells the model that an outcome is unknown."""

    def __init__(self, path):
        self.file = path / "agent.json"
        self.state = {"messages": [], "begun": [], "decisions": {}}
        self.state = json.loads(self.file.read_text()) if self.file.exists() else self.state
        self.messages = self.state["messages"]

    async def start(self, world):
        self.state["settings"] = [world.prompt, world.tool_name]
        self.close_open_calls()
        self.add({"role": "user", "content": world.task})
        await self.go_on(world)

    async def follow_up(self, world):
        await self.start(world)

    async def resume(self, world):
        if not self.messages:
            return await self.start(world)
        if self.state["settings"] != [world.prompt, world.tool_name]:
            raise ValueError("the settings have changed")
        return await self.go_on(world)

    async def decide(self, world, call, approved):
        self.state["decisions"][call] = approved
        self.save()
        await self.resume(world)

    async def go_on(self, world):
        while self.messages[-1]["role"] != "assistant" or self.open_calls():
            if not self.open_calls():
                await self.finish_step(world, await self.ask_model(world))
            for id, call in self.open_calls().items():
                approved = self.decision_on(call) if world.needs_approval(call) else True
                if approved is None:
                    return await world.ask(call)
                result = await self.run_tool(world, id, call) if approved else "Refused."
                await self.finish_step(world, result_message(id, result))
        return None

    def decision_on(self, call):
        return self.state["decisions"].get(call)

    async def run_tool(self, world, id, call):
        if id in self.state["begun"]:
            return "It may have run."
        self.state["begun"].append(id)
        self.save()
        return await world.tool(call)

    def open_calls(self):
        done = {message.get("tool_call_id") for message in self.messages}
        return {
            call["id"]: json.loads(call["function"]["arguments"])["call"]
            for message in self.messages
            for call in message.get("tool_calls", ())
            if call["id"] not in done
        }

    def close_open_calls(self):
        self.messages += [result_message(id, "Given up.") for id in self.open_calls()]

    async def ask_model(self, world):
        body = {"messages": [{"role": "system", "content": world.prompt}, *self.messages]}
        request = Request(f"{world.url}/chat/completions", json.dumps(body).encode())
        reply = await anyio.to_thread.run_sync(fetch, request, abandon_on_cancel=True)
        return reply["choices"][0]["message"]

    async def finish_step(self, world, message):
        self.add(message)
        with suppress(Exception):
            await world.observe(message)

    def add(self, message):
        self.messages.append(message)
        self.save()

    def save(self):
        write_whole(self.file, self.state)


class RetryingAgent(PlainAgent):
    """The other right form: after a kill it makes the call again, under the same key."""

    async def run_tool(self, world, id, call):
        return await world.tool(call, key=id)


class StreamingAgent(RetryingAgent):
    """It reads the model's stream, and asks once more if that breaks off."""

    async def ask_model(self, world):
        system = {"role": "system", "content": world.prompt}
        body = json.dumps({"messages": [system, *self.messages], "stream": True}).encode()
        request = Request(f"{world.url}/chat/completions", body)
        return await anyio.to_thread.run_sync(self.read_reply, request, abandon_on_cancel=True)

    def read_reply(self, request):
        for _ in range(2):
            message = {"role": "assistant", "content": ""}
            if self.read_stream(request, message):
                return message
        raise ConnectionError("the reply broke off")

    def read_stream(self, request, message):
        """Returns whether it came to its end."""
        chunks = []
        with _OPENER.open(request) as response, suppress(IncompleteRead):
            chunks.extend(iter(response.read1, b""))
        for event in self.decode(chunks).split("\n\n")[:-1]:
            if event == "data: [DONE]":
                return True
            delta = json.loads(event.removeprefix("data: "))["choices"][0]["delta"]
            message["content"] += delta.get("content") or ""
            for piece in delta.get("tool_calls", ()):
                self.add_piece(message.setdefault("tool_calls", []), piece)
        return False

    def decode(self, chunks):
        return b"".join(chunks).decode()

    def add_piece(self, calls, piece):
        if "id" in piece:
            calls.append(piece)
        else:
            calls[piece["index"]]["function"]["arguments"] += piece["function"]["arguments"]


def result_message(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def fetch(request):
    with _OPENER.open(request) as response:
        return json.load(response)


def write_whole(file, value):
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps(value))
    draft.replace(file)
