# handles-agree: overlapping calls gave answers that no order of them explains.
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

sys.path.insert(0, "")
from tests.published.langgraph_savers import async_sqlite_saver as subject

factory = subject


async def steps(path):
    main_stack = AsyncExitStack()
    second_stack = AsyncExitStack()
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
            "channel_values": {"x": [2], "y": 1},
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
    await saver.aput_writes(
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
        [("y", [1]), ("x", 1)],
        "7a5c0000-0000-5000-8000-000000000003",
    )
    second = await enter(second_stack, factory(path))
    held = items(saver.alist({"configurable": {"thread_id": "a", "checkpoint_ns": ""}}))
    other = second.adelete_thread("a")
    answers = await overtake(held, 1, other)
    assert differs(lambda: len(answers[0][0].pending_writes), 0) or differs(
        lambda: len(answers[0]), 1
    ), answers[0]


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


async def overtake(held, at, other):
    """Hold one call at that await while the other runs. Returns what each gave or raised."""
    go = asyncio.Event()

    async def when_told():
        await go.wait()
        return await other

    async def let_it_pass():
        go.set()
        await asyncio.wait([second], timeout=0.2)  # it may be waiting for the held call's lock

    second = asyncio.ensure_future(when_told())
    first = asyncio.ensure_future(at_await(at, held, after=let_it_pass))
    first.add_done_callback(lambda _: go.set())
    return await asyncio.gather(first, second, return_exceptions=True)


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
