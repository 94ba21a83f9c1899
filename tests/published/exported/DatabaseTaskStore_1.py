# concurrent-calls-serialize: save() raised IntegrityError.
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
from a2a.auth.user import User
from a2a.server.context import ServerCallContext
from a2a.types.a2a_pb2 import Artifact, Message, Part, Task, TaskStatus
from google.protobuf.struct_pb2 import Value
from google.protobuf.timestamp_pb2 import Timestamp

from tests.published.more_stores import a2a_database as subject

factory = subject


async def steps(path):
    main_stack = AsyncExitStack()
    store = await enter(main_stack, factory(path))
    held = store.save(
        Task(
            id="a",
            context_id="c1",
            status=TaskStatus(
                state=2,
                message=Message(
                    message_id="m0", role=2, parts=[Part(raw=b"\x00\xff"), Part(text="?")]
                ),
                timestamp=Timestamp(seconds=1767323050),
            ),
            artifacts=[
                Artifact(
                    artifact_id="r1",
                    name="report",
                    parts=[Part(data=Value(struct_value={"v": "v11"}))],
                )
            ],
            history=[
                Message(message_id="m1", role=1, parts=[Part(text="v11")]),
                Message(message_id="m0", role=2, parts=[Part(raw=b"\x00\xff"), Part(text="?")]),
            ],
            metadata={"nested": {"list": [1.5, True, None]}, "note": "v11"},
        ),
        ServerCallContext(
            user=type("User", (User,), {"is_authenticated": True, "user_name": "ann"})()
        ),
    )
    other = store.save(
        Task(
            id="a",
            context_id="c1",
            status=TaskStatus(
                state=2,
                message=Message(
                    message_id="m0", role=2, parts=[Part(raw=b"\x00\xff"), Part(text="?")]
                ),
                timestamp=Timestamp(seconds=1767323050),
            ),
            artifacts=[
                Artifact(
                    artifact_id="r1",
                    name="report",
                    parts=[Part(data=Value(struct_value={"v": "v21"}))],
                )
            ],
            history=[
                Message(message_id="m1", role=1, parts=[Part(text="v21")]),
                Message(message_id="m0", role=2, parts=[Part(raw=b"\x00\xff"), Part(text="?")]),
            ],
            metadata={"nested": {"list": [1.5, True, None]}, "note": "v21"},
        ),
        ServerCallContext(
            user=type("User", (User,), {"is_authenticated": True, "user_name": "ann"})()
        ),
    )
    answers = await overtake(held, 2, other)
    assert not isinstance(answers[0], Exception), answers[0]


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
