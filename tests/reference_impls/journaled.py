"""What the tests of the run journal and the Timeline share."""

import itertools
import json
import multiprocessing
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio

from conformance.seams import Definition, Message, RunRequest
from reference_impls import FileStore, Loop
from reference_impls.executor import FunctionExecutor
from reference_impls.history import JournalingStore
from reference_impls.parser import JsonParser
from reference_impls.simple import ScriptedModel

CHANGES = {"os.remove", "os.rmdir", "os.rename", "os.mkdir"}


def echo(text):
    return text


def fail():
    raise OSError("no route to the database")


def call(tool, **arguments):
    return json.dumps({"tool": tool, "arguments": arguments})


def answer(text):
    return json.dumps({"answer": text})


def agent(store, history, replies, tools=(echo, fail)):
    return Definition(
        model=ScriptedModel(replies),
        parser=JsonParser(),
        executor=FunctionExecutor(tools),
        store=JournalingStore(store, history, JsonParser()),
    )


def request(run_id, brief="Go.", **options):
    return RunRequest(run_id=run_id, messages=(Message(role="user", content=brief),), **options)


async def run(history, run_id, *replies, tools=(echo, fail), **options):
    """The records go to the test's scratch folder, apart from the history."""
    definition = agent(FileStore("records"), history, replies, tools)
    return await Loop().run(definition, request(run_id, **options))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def killed_at(point, work):
    """Run `work` in a process that gets SIGKILL before that change to a file. Was it reached?"""

    def child():
        points = itertools.count()

        def hook(event, arguments):
            changes = event in CHANGES or (event == "open" and arguments[2] & os.O_CREAT)
            if changes and next(points) == point:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(hook)
        anyio.run(work)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


class Crash(BaseException):
    """Stops a run as a kill does, with nothing written on the way out."""


async def crash(history, run_id, replay):
    """The call in event 4 is interrupted. Gives the function that resumes the run."""
    crashes = [Crash()]

    async def deploy():
        if crashes:
            raise crashes.pop()
        return "second time lucky"

    definition = agent(FileStore("records"), history, [call("deploy"), answer("Done.")], [deploy])
    with suppress(Crash):
        await Loop().run(definition, request(run_id, replay=replay))
    return partial(Loop().resume, definition, request(run_id, replay=replay))


def write_journal(folder, run_id, events, start="2026-03-01T08:30:00.000000001Z"):
    """As another program would. Each event is a type and a payload."""
    log = Path(folder, run_id, "events.jsonl")
    log.parent.mkdir(parents=True, exist_ok=True)
    common = {"runId": run_id, "timestamp": start, "level": "info"}
    lines = (
        json.dumps({"seq": seq, "id": f"e{seq}", **common, "type": type, "payload": payload})
        for seq, (type, payload) in enumerate(events, 1)
    )
    log.write_text("".join(f"{line}\n" for line in lines))
    return log
