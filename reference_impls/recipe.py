"""The reference loop as a recipe: the control, which keeps every rule.

Each turn is a run of its own, and a reply's calls make one action. The loop knows nothing of
approvals: a gate round its store stops it before it declares an action that has to wait.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.request import ProxyHandler, Request, build_opener

import anyio

from conformance import seams
from reference_impls.journal import FileJournal
from reference_impls.loop import Loop
from reference_impls.simple import CommandParser
from reference_impls.stores import FileStore

if TYPE_CHECKING:
    from conformance.recipes import World

_DECISIONS = "decisions"
_OPENER = build_opener(ProxyHandler({}))  # slow to make, as it loads certificates


@dataclass
class Recipe:
    path: Path
    replay: seams.ReplayPolicy = seams.ReplayPolicy.NEVER

    async def start(self, world: World) -> seams.RunResult | None:
        """Returns `None` if the run waits for a decision."""
        store = FileStore(self.path / "runs")
        events = await FileJournal(self.path).read_events(_DECISIONS)
        decisions = {str(each.payload["call"]): bool(each.payload["approved"]) for each in events}
        wired, gate = WorldSeams(world, decisions), ApprovalGate(store, world, decisions)
        definition = seams.Definition(
            model=wired, parser=CommandParser(), executor=wired, store=gate, sink=wired
        )
        request = await self._request(store, world)
        go_on = Loop().resume if await store.read(request.run_id) else Loop().run
        try:
            return await go_on(definition, request)
        except AwaitsDecision as pause:
            await world.ask(pause.call)
            return None

    resume = follow_up = start

    async def decide(self, world: World, call: str, approved: bool) -> seams.RunResult | None:
        decision: dict[str, seams.Json] = {"call": call, "approved": approved}
        await FileJournal(self.path).append(_DECISIONS, "decided", decision)
        return await self.resume(world)

    async def _request(self, store: seams.Store, world: World) -> seams.RunRequest:
        """For the stored run that has this task, or else for a new one after the last."""
        task = seams.Message(role="user", content=world.task)
        earlier: list[seams.Message] = []
        for turn in count(1):
            log = await store.read(run_id := f"turn-{turn}")
            if not (log and isinstance(log[0], seams.RunStarted)) or log[0].messages[-1] == task:
                break
            earlier = [*log[0].messages[1:], *_messages_of(log)]
        messages = (seams.Message(role="system", content=world.prompt), *earlier, task)
        return seams.RunRequest(run_id=run_id, messages=messages, replay=self.replay)


def _messages_of(log: Sequence[seams.Record]) -> Iterator[seams.Message]:
    for step in (record.step for record in log if isinstance(record, seams.StepCompleted)):
        yield seams.Message(role="assistant", content=step.raw_output)
        if step.tool_name:
            yield seams.Message(role="user", content=step.observation or "")


@dataclass
class AwaitsDecision(Exception):
    call: str


@dataclass
class ApprovalGate:
    """A store's error leaves the run open, so a resume comes back to the same action."""

    store: seams.Store
    world: World
    decisions: Mapping[str, bool]

    def parameters(self) -> Mapping[str, str]:
        return self.store.parameters()

    async def read(self, run_id: str) -> Sequence[seams.Record]:
        return await self.store.read(run_id)

    async def append(self, run_id: str, seq: int, record: seams.Record) -> None:
        if isinstance(record, seams.Intent) and record.kind == seams.IntentKind.ACTION:
            replies = [r for r in await self.read(run_id) if isinstance(r, seams.ModelCallResult)]
            for call in _calls_in(replies[-1].reply.content).values():
                if self.world.needs_approval(call) and call not in self.decisions:
                    raise AwaitsDecision(call)
        await self.store.append(run_id, seq, record)


@dataclass
class WorldSeams:
    """The world as a model, an executor and a sink. An action reads `/tool id=call id=call`."""

    world: World
    decisions: Mapping[str, bool]

    def parameters(self) -> Mapping[str, str]:
        return {"tool": self.world.tool_name, "url": self.world.url}

    async def call(self, request: seams.ModelRequest) -> seams.ModelReply:
        body = {"model": "any", "messages": list(_as_chat(request.messages))}
        url = f"{self.world.url}/chat/completions"
        reply = await anyio.to_thread.run_sync(_post, url, body, abandon_on_cancel=True)
        message = reply["choices"][0]["message"]
        calls = [
            f"{call['id']}={json.loads(call['function']['arguments'])['call']}"
            for call in message.get("tool_calls", ())
        ]
        command = " ".join([f"/{self.world.tool_name}", *calls])
        return seams.ModelReply(content=message["content"] or command)

    async def execute(self, action: seams.Action) -> seams.ActionOutcome:
        lines = [
            await self.world.tool(call, key=f"{action.call_id} {id}")
            if self.decisions.get(call, True)
            else "A person refused this call."
            for id, call in _calls_in(str(action.tool_arguments["text"])).items()
        ]
        return seams.ActionOutcome(status=seams.ActionStatus.OK, observation="\n".join(lines))

    async def emit(self, event: seams.Event) -> None:
        await self.world.observe(event)


def _calls_in(action: str) -> dict[str, str]:
    """By id."""
    return dict(word.split("=") for word in action.split() if "=" in word)


def _as_chat(messages: Sequence[seams.Message]) -> Iterator[dict[str, Any]]:
    """An observation has a line for each call, or else one notice that stands for them all."""
    calls: dict[str, str] = {}
    for message in messages:
        if calls:
            lines = message.content.splitlines() * len(calls)
            for id, line in zip(calls, lines, strict=False):
                yield {"role": "tool", "tool_call_id": id, "content": line}
            calls = {}
        elif message.role == "assistant" and (calls := _calls_in(message.content)):
            name = message.content.split()[0].removeprefix("/")
            requested = [_tool_call(id, name, call) for id, call in calls.items()]
            yield {"role": "assistant", "tool_calls": requested}
        else:
            yield {"role": message.role, "content": message.content}


def _tool_call(id: str, name: str, call: str) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps({"call": call})}
    return {"id": id, "type": "function", "function": function}


def _post(url: str, body: object) -> Any:
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with _OPENER.open(request) as response:
        return json.load(response)
