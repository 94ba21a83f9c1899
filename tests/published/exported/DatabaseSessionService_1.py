# reads-match-writes: get_session gave a wrong answer.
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
from google.adk.events import Event, EventActions
from google.genai.types import Content, Part

from tests.published.adk import database_service as subject

factory = subject


async def steps(path):
    main_stack = AsyncExitStack()
    service = await enter(main_stack, factory(path))
    got1 = await service.create_session(app_name="app", user_id="ann", session_id="a", state=None)
    await service.append_event(
        got1,
        Event(
            content=Content(parts=[Part(text="text 1")], role="user"),
            id="fffffffe-0000-4000-8000-000000000000",
            invocation_id="e-0",
            author="user",
            actions=EventActions(state_delta={"x": [1], "user:x": -1, "app:y": 1}),
            timestamp=1799499838.125,
        ),
    )
    await service.flush_session(app_name="app", user_id="ann", session_id="a")
    got2 = await service.get_session(app_name="app", user_id="ann", session_id="a", config=None)
    await service.append_event(
        got2,
        Event(
            content=Content(parts=[Part(text="text 2")], role="user"),
            id="fffffffd-0000-4000-8000-000000000000",
            invocation_id="e-0",
            author="user",
            actions=EventActions(state_delta={"x": [2], "user:x": -2, "app:y": 2}),
            timestamp=1799499838.125,
        ),
    )
    await service.flush_session(app_name="app", user_id="ann", session_id="a")
    got3 = await service.get_session(app_name="app", user_id="ann", session_id="a", config=None)
    assert differs(lambda: got3.events[0].content.parts[0].text, "text 2"), got3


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


def differs(get, seen):
    with contextlib.suppress(LookupError, TypeError, AttributeError):
        return bool(get() != seen)
    return True


try:
    faulthandler.dump_traceback_later(12, exit=True)  # a hang fails
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"c{uuid.uuid4().hex}")).mkdir()
        asyncio.run(steps(path))
except BaseException:
    traceback.print_exc()
    os._exit(1)
os._exit(0)  # without waiting for any thread that the subject has left
