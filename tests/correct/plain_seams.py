"""The small seams with their samples, and a sink whose deliveries can be read back."""

import json

import anyio

from conformance.seams import Action, EventKind, Message, ModelReply, ModelRequest
from reference_impls.simple import CommandParser, EchoExecutor, ScriptedModel

REQUESTS = [ModelRequest(run_id="r", call_id="c", messages=(Message(role="user", content="hi"),))]
ACTIONS = [
    Action(run_id="r", call_id="1", tool_name="echo", tool_arguments={"text": "hi"}),
    Action(run_id="r", call_id="2", tool_name="absent", tool_arguments={}),
]
REPLIES = [ModelReply(content="/echo hi"), ModelReply(content='{"tool": "echo", "arguments": {}}')]


def model(path):
    return ScriptedModel(["/echo hi"])


def parser(path):
    return CommandParser()


def executor(path):
    return EchoExecutor()


class BatchingSink:
    """Holds events until it is closed."""

    def __init__(self, path):
        self.file = path / "events"
        self.batch = []

    def parameters(self):
        return {"url": "postgresql://app@db/progress"}

    async def emit(self, event):
        await anyio.sleep(0)
        if event.kind == EventKind.STEP_FINISHED:
            self.batch.append([event.run_id, event.step.index])

    def close(self):
        with self.file.open("a") as file:
            file.writelines(json.dumps(row) + "\n" for row in self.batch)


def read_batches(path):
    return [json.loads(line) for line in (path / "events").read_text().splitlines()]
