"""InMemoryStepStore keeps the caller's own snapshot, so changing its messages changes the store."""

import asyncio

from pydantic_ai.messages import ModelRequest
from pydantic_ai_harness.step_persistence import ContinuableSnapshot, InMemoryStepStore


async def main():
    store, history = InMemoryStepStore(), [ModelRequest.user_text_prompt("saved")]
    await store.save_snapshot(ContinuableSnapshot(run_id="a", step_index=0, messages=history))
    history.append(ModelRequest.user_text_prompt("never saved"))
    stored = (await store.latest_snapshot(run_id="a")).messages
    assert len(stored) == 2
    print("A snapshot saved with 1 message has 2 once the caller has added to its own list")


asyncio.run(main())
