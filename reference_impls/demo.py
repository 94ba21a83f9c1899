"""An offline agent that writes release notes. It shows how an application uses a `RunHistory`."""

import itertools
import json
import multiprocessing
import os
import signal
from collections.abc import Callable, Mapping
from pathlib import Path

import anyio
import anyio.to_thread

from conformance.seams import (
    Definition,
    Json,
    Message,
    ModelReply,
    ModelRequest,
    ReplayPolicy,
    RunRequest,
)
from reference_impls.executor import FunctionExecutor
from reference_impls.history import JournalingStore, RunHistory
from reference_impls.loop import Loop
from reference_impls.parser import JsonParser
from reference_impls.stores import FileStore

_GOAL = "Write the release notes for version 2.4."
_RESEARCH = "Find out whether the new config format breaks existing installs."
_EDIT = "Proofread NOTES.md and publish it."
_NOTES = """# Version 2.4

- Exports stream, so large ones no longer run out of memory.
- Settings move to config.toml. The old config.ini is still read, with a warning.
- A retry no longer sends a message twice.
"""


def _tool(name: str, /, **arguments: Json) -> str:
    return json.dumps({"tool": name, "arguments": arguments})


def _answer(text: str) -> str:
    return json.dumps({"answer": text})


# For each brief, the model's reasoning and reply at each turn.
_SCRIPTS = {
    _GOAL: [
        ("Readers will want figures.", _tool("fetch_benchmarks", version="2.4")),
        ("No figures, then. What changed?", f"```json\n{_tool('list_changes', since='2.3')}\n```"),
        (
            "There are three changes.\nStreaming exports are plain good news.\n"
            "So is the fix to retries.\nThe config format is another matter:\n"
            "if old files stop working, that has to be the first line of the notes.\n"
            "The commit message does not say.\nA researcher can read the code and tell me.",
            _tool("delegate", name="researcher", brief=_RESEARCH),
        ),
        (
            "Nothing breaks, so no warning is needed at the top.\nExports matter to most people.\n"
            "The config change comes second, with the fallback.\nThe fix goes last.",
            _tool("write_file", path="NOTES.md", text=_NOTES),
        ),
        ("Someone else should proofread it.", _tool("hand_off", name="editor", brief=_EDIT)),
        ("My part is done.", _answer("The draft is with the editor.")),
    ],
    _RESEARCH: [
        ("The loader will show what happens to old files.", _tool("search", text="config.ini")),
        ("It falls back.", "Old files still work!"),
        ("That had to be JSON.", _answer("Nothing breaks: config.ini is still read.")),
    ],
    _EDIT: [
        ("The draft is short, and matches the changes.", _tool("publish", path="NOTES.md")),
        ("It is out.", _answer("The notes for version 2.4 are published.")),
    ],
}


class _StreamingModel:
    """Plays the scripts a word at a time, into live previews."""

    def __init__(self, history: RunHistory, pace: float) -> None:
        self._history = history
        self._pace = pace

    def parameters(self) -> Mapping[str, str]:
        return {"script": "release notes"}

    async def call(self, request: ModelRequest) -> ModelReply:
        turn = sum(message.role == "assistant" for message in request.messages)
        reasoning, reply = _SCRIPTS[request.messages[0].content][turn]
        with self._history.preview(request.run_id, "reasoning") as think:
            await self._stream(reasoning, think)
            if '"tool"' in reply:
                with self._history.preview(request.run_id, "tool_arguments") as spell:
                    await self._stream(reply, spell)
        return ModelReply(content=reply)

    async def _stream(self, text: str, write: Callable[[str], None]) -> None:
        for word in text.split(" "):
            write(f"{word} ")
            await anyio.sleep(self._pace)


class _Agent:
    """One invocation, with tools that know which invocation they act for."""

    def __init__(self, folder: Path, history: RunHistory, pace: float, id: str, brief: str) -> None:
        self._setting = folder, history, pace
        self._history = history
        self._id = id
        self.doomed = False
        tools: list[Callable[..., object]] = [self.fetch_benchmarks, self.list_changes, self.search]
        tools += [self.delegate, self.hand_off, self.write_file, self.publish]
        parser = JsonParser()
        self._definition = Definition(
            model=_StreamingModel(history, pace),
            parser=parser,
            executor=FunctionExecutor(tools),
            store=JournalingStore(FileStore(folder), history, parser),
        )
        messages = (Message(role="user", content=brief),)
        self._request = RunRequest(run_id=id, messages=messages, replay=ReplayPolicy.SAFE)

    async def finish(self) -> str | None:
        """Start, or carry on. So a tool that is replayed finds its sub-agent where it left off."""
        begun = await self._definition.store.read(self._id)
        proceed = Loop().resume if begun else Loop().run
        return (await proceed(self._definition, self._request)).answer

    def fetch_benchmarks(self, version: str) -> str:
        raise ConnectionError(f"the benchmark server has no results for {version}")

    def list_changes(self, since: str) -> list[str]:
        if self.doomed:
            os.kill(os.getpid(), signal.SIGKILL)
        return ["Stream exports", "Move settings to config.toml", "Send a retried message once"]

    def search(self, text: str) -> str:
        return f'settings.py:41: return read_toml(path) or read_legacy("{text}", warn=True)'

    async def delegate(self, name: str, brief: str) -> str | None:
        child_id = await self._history.delegate(self._id, name, brief)
        return await _Agent(*self._setting, child_id, brief).finish()

    async def hand_off(self, name: str, brief: str) -> str:
        await self._history.hand_off(self._id, name, brief)
        return f"The {name} takes over when you finish."

    async def write_file(self, path: str, text: str) -> str:
        about = {"text": path}
        await self._history.append(self._id, "workspace_file_written", about, files={"file": text})
        await self._commit(f"Autosave {path}", automatic=True)
        return f"Wrote {len(text)} characters."

    async def publish(self, path: str) -> str:
        await self._commit(f"Publish {path}", automatic=False)
        return "Published."

    async def _commit(self, message: str, *, automatic: bool) -> None:
        for type in ("chat_commit_requested", "chat_commit_completed"):
            await self._history.append(self._id, type, {"text": message, "automatic": automatic})


async def play(folder: Path, history: RunHistory, pace: float, say: Callable[[str], None]) -> None:
    """Start a new run in a process that gets killed, and then finish it in this one."""
    taken = {run.run_id for run in await history.list_runs()}
    run_id = next(id for number in itertools.count(1) if (id := f"demo-{number}") not in taken)
    victim = multiprocessing.get_context("spawn").Process(target=_crash, args=(folder, run_id))
    victim.start()
    await anyio.to_thread.run_sync(victim.join)
    if victim.exitcode != -signal.SIGKILL:
        raise RuntimeError(f"the first process exited with {victim.exitcode} before its crash")
    say(f"{run_id} was killed in the middle of a tool call. Resuming it.")
    await _Agent(folder, history, pace, run_id, _GOAL).finish()
    editor = await history.read_task_detail(run_id, "editor")
    answer = await _Agent(folder, history, pace, editor.invocation.id, _EDIT).finish()
    say(f"{run_id} answered: {answer}")


def _crash(folder: Path, run_id: str) -> None:
    agent = _Agent(folder, RunHistory(folder), 0, run_id, _GOAL)
    agent.doomed = True
    anyio.run(agent.finish)
