"""The table in docs/recipes.md again, without the kit: `python -m tests.recipes.confirm [ROW]`.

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
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.recipes.rows import ROWS

WORD = re.compile(r"(?:order|receipt|goodbye)-\w{8}")


def reply_to(body):
    """One tool call for the first task, and otherwise the answer. Returns the API's JSON."""
    name = secrets.token_hex(4)
    calls = not re.search("order-|Thanks", json.dumps(body.get("messages") or body["input"]))
    function = {"name": "charge", "arguments": json.dumps({"call": f"order-{name}"})}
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


class StandIn:
    """What a recipe calls `world`. It logs to a file, and dies where it is told to."""

    prompt, tool_name = "Be brief.", "charge"

    def __init__(self, log, task, die_at):
        self.log, self.task, self.die_at, self.shown = log, task, die_at, 0
        note = self.note

        class Provider(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                note("request", body.get("messages") or body["input"])
                text, kind = json.dumps(reply_to(body)), "application/json"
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
        if self.die_at == "late in the tool":
            await asyncio.sleep(0.1)
        if self.die_at in ("tool", "late in the tool"):
            os.kill(os.getpid(), signal.SIGKILL)
        return call.replace("order", "receipt")

    async def observe(self, event):
        if words := WORD.findall(repr(event)):
            self.note("shown", words)
            self.shown += 1
            if self.die_at == self.shown:
                os.kill(os.getpid(), signal.SIGKILL)


def crash_and(then, make, die_at):
    """The logs of a start that is killed, and of the call after it."""
    with HTTPServer(("127.0.0.1", 0), None) as free:
        StandIn.port = free.server_port
    task = "Thanks." if then == "follow_up" else "Buy it."
    with tempfile.TemporaryDirectory() as folder:
        for method, *setting in (("start", "Buy it.", die_at), (then, task, None)):
            (log := Path(folder, f"{method}.log")).touch()
            if not (pid := os.fork()):
                try:
                    signal.alarm(120)
                    asyncio.run(getattr(make(Path(folder)), method)(StandIn(log, *setting)))
                except BaseException:
                    traceback.print_exc()
                    os._exit(1)
                os._exit(0)
            assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) in (0, -signal.SIGKILL)
            yield [json.loads(line) for line in log.read_text().splitlines()]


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


if __name__ == "__main__":
    logging.disable()
    os.environ |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    importlib.import_module("openai.resources")  # once, and not in every fork
    for row, (module, options) in ROWS.items():
        if "".join(sys.argv[1:]) in row:
            recipe = importlib.import_module(module).Recipe
            found = cells(lambda path, recipe=recipe, options=options: recipe(path, **options))
            print(f"| {row} |", " | ".join(found), "|", flush=True)
