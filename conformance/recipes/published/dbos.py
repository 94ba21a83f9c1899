"""DBOS with a SQLite system database. The observer is called in the workflow's body."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from dbos import DBOS, SetWorkflowID

from conformance.recipes import Reply, World

_UNFINISHED = ("PENDING", "ENQUEUED")


@dataclass
class Recipe:
    path: Path

    async def start(self, world: World) -> None:
        DBOS(config={"name": "recipe", "system_database_url": f"sqlite:///{self.path}/db.sqlite"})

        @DBOS.step()
        async def model(prompt: str, history: list[str]) -> Reply:
            return await world.model(prompt, history)

        @DBOS.step(name=world.tool_name)
        async def tool(call: str) -> str:
            return await world.tool(call)

        @DBOS.workflow()
        async def agent(prompt: str, task: str) -> None:
            history = [task]
            while (reply := await model(prompt, history)).calls:
                for call in reply.calls:
                    history += [call, await tool(call)]
                    await world.observe(history[-1])
            await world.observe(reply.answer)

        DBOS.launch()  # this recovers a workflow that a crash left pending
        while (run := await DBOS.get_workflow_status_async("run")) and run.status in _UNFINISHED:
            if run.queue_name:
                DBOS.wake_queue(run.queue_name)  # or recovery waits a second for the next poll
            await asyncio.sleep(0.02)
        with SetWorkflowID("run"):  # for a finished workflow, this gives its stored outcome
            await agent(world.prompt, world.task)

    resume = start
