# ids-stay-apart: list_runs gave a wrong answer.
# Run it from the project's root. It exits 1 while the fault is there.

import asyncio
import contextlib
import faulthandler
import inspect
import os
import sys
import tempfile
import traceback
import uuid
from contextlib import AsyncExitStack
from pathlib import Path

sys.path.insert(0, "")
import datetime

from pydantic_ai_harness.step_persistence import RunRecord, StepEvent

from tests.published.pydantic_harness import file_store as subject

factory = subject


async def steps(path):
    main_stack = AsyncExitStack()
    store = await enter(main_stack, factory(path))
    await store.get_run(run_id=".")
    await store.register_run(
        RunRecord(
            run_id=".",
            metadata={},
            started_at=datetime.datetime(2026, 1, 2, 3, 4, 5, 125000, tzinfo=datetime.UTC),
        )
    )
    await store.append_event(
        StepEvent(
            run_id=".",
            kind="model_request_started",
            step_index=1,
            timestamp=datetime.datetime(2026, 1, 2, 3, 4, 5, 250000, tzinfo=datetime.UTC),
            metadata={"note": "text 1"},
            idempotency_key="1:1:model_request_started:",
        )
    )
    await store.list_events(run_id=".")
    await store.latest_snapshot(run_id=".")
    await store.latest_snapshot(run_id=".", include_interrupted=True)
    await store.list_unresolved_tool_effects(run_id=".")
    got = await store.list_runs()
    assert len(got) == 1, len(got)


async def enter(stack, made):
    """The subject that a factory made, which closing `stack` closes."""
    if inspect.isawaitable(made) and not hasattr(made, "__aenter__"):
        made = await made
    if inspect.isasyncgen(made):
        made = contextlib.asynccontextmanager(lambda generator: generator)(made)
    elif inspect.isgenerator(made):
        made = contextlib.contextmanager(lambda generator: generator)(made)
    if hasattr(made, "__aenter__"):
        entered = await stack.enter_async_context(made)
    elif hasattr(made, "__enter__"):
        entered = stack.enter_context(made)
    else:
        entered, close = made, getattr(made, "aclose", None) or getattr(made, "close", list)
        (stack.push_async_callback if inspect.iscoroutinefunction(close) else stack.callback)(close)
    return made if entered is None else entered


try:
    faulthandler.dump_traceback_later(12, exit=True)  # a hang fails
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"c{uuid.uuid4().hex}")).mkdir()
        asyncio.run(steps(path))
except BaseException:
    traceback.print_exc()
    os._exit(1)
os._exit(0)  # without waiting for any thread that the subject has left
