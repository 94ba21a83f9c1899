"""FileCheckpointStorage takes the ids "./a" and "a" for one."""

import asyncio
import tempfile

from agent_framework import FileCheckpointStorage, WorkflowCheckpoint


async def main():
    storage = FileCheckpointStorage(tempfile.mkdtemp())
    for name in ("a", "./a"):
        await storage.save(WorkflowCheckpoint("workflow", "signature", checkpoint_id=name))
    assert (await storage.load("a")).checkpoint_id == "./a"
    print("one checkpoint replaced the other")


asyncio.run(main())
