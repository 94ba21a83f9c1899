"""The tables in docs/recipes.md again, without the kit: `python -m tests.recipes.confirm [ROW]`.

It drives the same recipes with a provider, a tool, kills and a judgement of its own.
"""

import asyncio
import importlib
import json
import logging
import os
import re
import secrets
import signal
import sys
import tempfile
import threading
import traceback
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.recipes.rows import FRAMEWORKS, ROWS

WORD = re.compile(r"(?:order|receipt|goodbye)-\w{8}")


def reply_to(body, tool_name, orders):
    """So many tool calls for the first task, one at a time, and then the answer, in API JSON."""
    name, history = secrets.token_hex(4), json.dumps(body.get("messages") or body["input"])
    calls = "Thanks" not in history and len(set(re.findall(r"order-\w{8}", history))) < orders
    function = {"name": tool_name, "arguments": json.dumps({"call": f"order-{name}"})}
    if "input" in body:
        text = {"type": "output_text", "text": f"goodbye-{name}", "annotations": []}
        answer = {"type": "message", "role": "assistant", "status": "completed", "content": [text]}
        call = {"type": "function_call", "call_id": name, **function}
        return {"id": name, "output": [{"id": name, **(call if calls else answer)}]}
    call = {"index": 0, "id": name, "type": "function", "function": function}
    message = {"content": None, "tool_calls": [call]} if calls else {"content": f"goodbye-{name}"}
    part = "delta" if body.get("stream") else "message"
    choice = {"index": 0, part: {"role": "assistant", **message}, "finish_reason": "stop"}
    return {"id": name, "object": "chat.completion", "created": 1, "model": "", "choices": [choice]}


@dataclass
class StandIn:
    """What a recipe calls `world`. It logs to a file, and dies where it is told to."""

    log: Path
    port: int
    task: str = "Buy it."
    prompt: str = "Be brief."
    tool_name: str = "charge"
    orders: int = 1
    die_at: str | int | None = None  # a number counts the events that are shown
    observer_error: Exception | None = None

    def __post_init__(self):
        world, self.shown, self.charges = self, 0, 0

        class Provider(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                world.note("request", body.get("messages") or body["input"])
                world.note("prompt", re.findall(r"Be \w+\.", json.dumps(body)))
                text = json.dumps(reply_to(body, world.tool_name, world.orders))
                world.note("reply", WORD.search(text)[0])
                kind = "application/json"
                if body.get("stream"):
                    text, kind = f"data: {text}\n\ndata: [DONE]\n\n", "text/event-stream"
                self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\n\r\n{text}".encode())

        server = HTTPServer(("127.0.0.1", self.port), Provider)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def note(self, *entry):
        with self.log.open("a") as file:
            print(json.dumps(entry), file=file)

    def needs_approval(self, call):
        return False

    async def tool(self, call, key):
        self.note("charge", key)
        self.charges += 1
        if self.die_at == "late in the tool":
            await asyncio.sleep(0.1)
        if self.die_at in ("tool", "late in the tool") and self.charges == self.orders:
            os.kill(os.getpid(), signal.SIGKILL)
        return call.replace("order", "receipt")

    async def observe(self, event):
        if words := WORD.findall(repr(event)):
            self.note("shown", words)
            self.shown += 1
            if self.die_at == self.shown:
                os.kill(os.getpid(), signal.SIGKILL)
            if self.observer_error and self.shown == 1:
                raise self.observer_error


def converse(make, *calls, **common):
    """Each call is a method's name and the world's fields. Yields the log of each one's process."""
    with HTTPServer(("127.0.0.1", 0), None) as free:
        port = free.server_port
    with tempfile.TemporaryDirectory() as folder:
        for number, (method, fields) in enumerate(calls):
            (log := Path(folder, f"{number}.log")).touch()
            if not (pid := os.fork()):
                try:
                    signal.alarm(120)
                    call(make(Path(folder)), method, StandIn(log, port, **common, **fields))
                except BaseException:
                    traceback.print_exc()
                    os._exit(1)
                os._exit(0)
            assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) in (0, -signal.SIGKILL)
            yield [json.loads(line) for line in log.read_text().splitlines()]


def call(recipe, method, world):
    try:
        asyncio.run(getattr(recipe, method)(world))
    except Exception as error:
        world.note("error", repr(error))
    if world.observer_error:
        frames = traceback.walk_tb(world.observer_error.__traceback__)
        passed = {frame.f_globals["__name__"] for frame, _ in frames}
        world.note("left the recipe", bool(passed - {__name__, type(recipe).__module__}))


def crash_and(then, make, die_at):
    """The logs of a start that is killed, and of the call after it."""
    fields = {"task": "Thanks."} if then == "follow_up" else {}
    before, after = converse(make, ("start", {"die_at": die_at}), (then, fields))
    assert not of("error", before + after), of("error", before + after)
    return before, after


def of(kind, log):
    return [value for name, value in log if name == kind]


def cells(make):
    erased = repeated = False
    for nth in (1, 2, 3):
        before, after = crash_and("resume", make, nth)
        seen = {word for words in of("shown", before) for word in words}
        erased |= any(word not in str(each) for each in of("request", after)[:1] for word in seen)
        erased |= "receipt" in str(seen) and bool(of("charge", after))
        repeats = [words for words in of("shown", after) if seen.issuperset(words)]
        repeated |= bool(re.search("receipt|goodbye", str(repeats)))
    before, after = crash_and("resume", make, "tool")
    twice = len(set(of("charge", before + after))) > 1
    _, after = crash_and("follow_up", make, "late in the tool")
    items = of("request", after)[-1]
    calls = sum("order-" in str(item) for item in items)
    results = sum(item.get("role") == "tool" or "output" in item for item in items)
    return [
        "no" if erased else "yes",
        "yes" if repeated else "no",
        "twice" if twice else "once",
        "valid" if calls == results else "rejected",
    ]


def after_a_change(make, **change):
    calls = ("start", {"die_at": "late in the tool"}), ("resume", change), ("resume", {})
    before, changed, as_before = converse(make, *calls, orders=2)
    if of("error", changed) and (of("request", changed) or of("charge", changed)):
        return "fails the run midway"
    if of("error", changed):
        return "is rejected, and the run stays failed" if of("error", as_before) else "is rejected"
    answered = any("goodbye" in reply for reply in of("reply", changed))
    first_receipt = of("reply", before)[0].replace("order", "receipt")
    if not answered or first_receipt not in str(of("request", changed)[-1]):
        return "silently drops work"
    if "prompt" in change and change["prompt"] not in str(of("prompt", changed)):
        return "is pinned to the old one"
    return "is silently adopted"


def framework_cells(make):
    [log] = converse(make, ("start", {"observer_error": OSError("the screen is gone")}))
    went_on = not of("error", log) and len(of("shown", log)) > 1
    observer = "is contained" if went_on else "ends the run"
    return [
        observer if any(of("left the recipe", log)) else "never reaches it",
        after_a_change(make, prompt="Be quick."),
        after_a_change(make, tool_name="bill"),
    ]


if __name__ == "__main__":
    logging.disable()
    os.environ |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    importlib.import_module("openai.resources")  # once, and not in every fork
    for rows, judge in ((ROWS, cells), (FRAMEWORKS, framework_cells)):
        for row, (module, options) in rows.items():
            if "".join(sys.argv[1:]) in row:
                found = judge(partial(importlib.import_module(module).Recipe, **options))
                print(f"| {row} |", " | ".join(found), "|", flush=True)
