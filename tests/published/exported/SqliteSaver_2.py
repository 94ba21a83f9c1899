# concurrent-calls-serialize: get_tuple, called while iterating, never ended: it waits for
# something that nothing can bring.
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
from tests.published.langgraph_savers import sqlite_saver as subject

factory = subject


async def steps(path):
    main_stack = AsyncExitStack()
    saver = await enter(main_stack, factory(path))
    saver.put(
        {
            "configurable": {"thread_id": "a", "checkpoint_ns": "", "__pregel_runtime": object()},
            "tags": [],
            "metadata": {},
            "callbacks": None,
        },
        {
            "v": 4,
            "id": "1f000000-0000-6000-8000-000000000001",
            "ts": "2026-01-02T03:04:05.678901+00:00",
            "channel_values": {"x": [1], "y": 1},
            "channel_versions": {
                "x": "00000000000000000000000000000001.0.0000000000000001",
                "y": "00000000000000000000000000000001.0.0000000000000001",
            },
            "versions_seen": {
                "__input__": {},
                "a": {
                    "x": "00000000000000000000000000000001.0.0000000000000001",
                    "y": "00000000000000000000000000000001.0.0000000000000001",
                },
                "b": {"x": "00000000000000000000000000000001.0.0000000000000001"},
            },
            "updated_channels": ["x"],
        },
        {"source": "loop", "step": 1},
        {
            "x": "00000000000000000000000000000001.0.0000000000000001",
            "y": "00000000000000000000000000000001.0.0000000000000001",
        },
    )
    for _ in saver.list({"configurable": {"thread_id": "a", "checkpoint_ns": ""}}):
        saver.get_tuple(
            {
                "configurable": {
                    "thread_id": "a",
                    "checkpoint_ns": "",
                    "__pregel_runtime": object(),
                },
                "tags": [],
                "metadata": {},
                "callbacks": None,
            }
        )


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
