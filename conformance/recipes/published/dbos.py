"""DBOS with a SQLite system database and OpenAI's client. Each turn is a workflow.

It waits for approval with `recv`, and writes to a stream, which the caller reads for the observer.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from dbos import DBOS, SetWorkflowID
from openai import AsyncOpenAI

from conformance.recipes import World

_POLL = 0.01  # seconds: SQLite has no notifications
_A_DAY = 86_400


@dataclass
class Recipe:
    path: Path

    async def start(self, world: World) -> None:
        await self._follow(world, await self._launch(world))

    resume = follow_up = start

    async def decide(self, world: World, call: str, approved: bool) -> None:
        turn = await self._launch(world)
        await DBOS.send_async(world.task, approved, topic=call, idempotency_key=call)
        (self.path / f"{call}.decided").touch()
        await self._follow(world, turn)

    async def _launch(self, world: World) -> Any:
        config: Any = {"name": "recipe", "system_database_url": f"sqlite:///{self.path}/db.sqlite"}
        DBOS(config=config | {"notification_listener_polling_interval_sec": _POLL})
        agent = _workflow(world)
        DBOS.launch()  # this recovers a workflow that a crash left pending
        history = []
        for each in await DBOS.list_workflows_async():
            if each.queue_name:
                DBOS.wake_queue(each.queue_name)  # or recovery waits a second for the next poll
            earlier: Any = await DBOS.retrieve_workflow_async(each.workflow_id)
            if each.workflow_id != world.task:
                with suppress(Exception):  # a turn that failed adds nothing
                    history = await earlier.get_result(polling_interval_sec=_POLL)
        history = [*history, {"role": "user", "content": world.task}]
        with SetWorkflowID(world.task):  # if that one exists, this only finds it
            return await DBOS.start_workflow_async(agent, world.prompt, history)

    async def _follow(self, world: World, turn: Any) -> None:
        """A reader keeps its own place in the stream, here as a file for each event."""
        (seen := self.path / world.task).mkdir(exist_ok=True)
        offset = len(list(seen.iterdir()))
        stream = DBOS.read_stream_async(world.task, "ui", offset=offset, polling_interval_sec=_POLL)
        async for event in stream:
            if "ask" in event and not (self.path / f"{event['ask']}.decided").exists():
                return await world.ask(event["ask"])
            (seen / str(offset := offset + 1)).touch()
            with suppress(Exception):  # this loop is ours, so DBOS has no say in it
                await world.observe(event)
        await turn.get_result(polling_interval_sec=_POLL)
        return None


def _workflow(world: World) -> Any:
    client = cache(lambda: AsyncOpenAI(base_url=world.url, api_key="any"))

    @DBOS.step()
    async def model(prompt: str, history: list[Any]) -> dict[str, Any]:
        messages: Any = [{"role": "system", "content": prompt}, *history]
        reply = await client().chat.completions.create(model="any", messages=messages)
        return reply.choices[0].message.model_dump(exclude_none=True)

    @DBOS.step(name=world.tool_name)
    async def tool(call: str, id: str) -> str:
        return await world.tool(call, key=id)

    async def may_make(call: str) -> bool:
        if not world.needs_approval(call):
            return True
        await DBOS.write_stream_async("ui", {"ask": call})
        return bool(await DBOS.recv_async(call, timeout_seconds=_A_DAY))

    @DBOS.workflow()
    async def agent(prompt: str, history: list[Any]) -> list[Any]:
        while "tool_calls" in (reply := await model(prompt, history)):
            history = [*history, reply]
            for each in reply["tool_calls"]:
                call = json.loads(each["function"]["arguments"])["call"]
                result = await tool(call, each["id"]) if await may_make(call) else "Refused."
                history.append({"role": "tool", "tool_call_id": each["id"], "content": result})
                await DBOS.write_stream_async("ui", history[-1])
        await DBOS.write_stream_async("ui", reply)
        await DBOS.close_stream_async("ui")
        return [*history, reply]

    return agent
