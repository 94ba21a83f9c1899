# cancel-is-atomic: list gave a wrong answer.
# Run it from the project's root. It exits 1 while the fault is there.

import asyncio
import contextlib
import faulthandler
import inspect
import itertools
import os
import sys
import tempfile
import traceback
import types
import uuid
from contextlib import AsyncExitStack
from pathlib import Path

import anyio

sys.path.insert(0, "")
from tests.published.langgraph_savers import async_sqlite_saver as subject

factory = subject


async def steps(path):
    main_stack = AsyncExitStack()
    saver = await enter(main_stack, factory(path))
    await saver.aput(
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
    cancelled = await cancel_scope(
        saver.aput(
            {
                "configurable": {
                    "thread_id": "a",
                    "checkpoint_ns": "",
                    "checkpoint_id": "1f000000-0000-6000-8000-000000000001",
                    "__pregel_runtime": object(),
                },
                "tags": [],
                "metadata": {},
                "callbacks": None,
            },
            {
                "v": 4,
                "id": "1f000000-0000-6000-8000-000000000002",
                "ts": "2026-01-02T03:04:05.678901+00:00",
                "channel_values": {"x": [2], "y": 2},
                "channel_versions": {
                    "x": "00000000000000000000000000000002.0.0000000000000002",
                    "y": "00000000000000000000000000000002.0.0000000000000002",
                },
                "versions_seen": {
                    "__input__": {},
                    "a": {
                        "x": "00000000000000000000000000000002.0.0000000000000002",
                        "y": "00000000000000000000000000000002.0.0000000000000002",
                    },
                    "b": {"x": "00000000000000000000000000000002.0.0000000000000002"},
                },
                "updated_channels": ["x"],
            },
            {"source": "loop", "step": 1},
            {
                "x": "00000000000000000000000000000002.0.0000000000000002",
                "y": "00000000000000000000000000000002.0.0000000000000002",
            },
        ),
        at=1,
    )
    await asyncio.sleep(0.2)  # for any work that the cancel left running
    got1 = await items(saver.alist({"configurable": {"thread_id": "a", "checkpoint_ns": ""}}))
    if differs(lambda: len(got1), 2):
        return  # the fault went the other way, which is right too
    await items(saver.alist({"configurable": {"thread_id": "a", "checkpoint_ns": "child:1"}}))
    await main_stack.aclose()
    saver = await enter(main_stack, factory(path))
    got2 = await items(saver.alist({"configurable": {"thread_id": "a", "checkpoint_ns": ""}}))
    assert len(got2) == 2, len(got2)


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


async def items(results):
    return [each async for each in results]


async def cancel_scope(call, at):
    """Cancel an anyio scope at that await. Returns whether the cancel came out of the call."""
    with anyio.CancelScope() as scope:
        if at == 0:
            scope.cancel()
        await at_await(at, call, before=lambda _: scope.cancel())
    return scope.cancelled_caught


def differs(get, seen):
    with contextlib.suppress(LookupError, TypeError, AttributeError):
        return bool(get() != seen)
    return True


@types.coroutine
def at_await(number, call, before=None, after=None):
    """Await `call`. At that await, run `before(future)` as it begins and `after()` as it ends."""
    resume, value = call.send, None
    for count in itertools.count(1):
        try:
            future = resume(value)
        except StopIteration as stop:
            return stop.value
        if count == number and before:
            before(future)
        try:
            resume, value = call.send, (yield future)
        except BaseException as error:
            resume, value = call.throw, error
        if count == number and after:
            yield from after().__await__()


try:
    for attempt in range(12):  # a thread or a server may get ahead, and hide the fault
        faulthandler.dump_traceback_later(12, exit=True)  # a hang fails
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, f"c{uuid.uuid4().hex}")).mkdir()
            asyncio.run(steps(path))
except BaseException:
    traceback.print_exc()
    os._exit(1)
os._exit(0)  # without waiting for any thread that the subject has left
