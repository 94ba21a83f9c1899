# survives-kill: get_session raised ValueError.
# Run it from the project's root. It exits 1 while the fault is there.

import asyncio
import collections
import contextlib
import faulthandler
import inspect
import itertools
import os
import signal
import sys
import tempfile
import traceback
import uuid
from contextlib import AsyncExitStack
from pathlib import Path

sys.path.insert(0, "")
from tests.published.adk import database_service as subject

factory = subject


async def before_kill_1(path):
    main_stack = AsyncExitStack()
    kill_at(
        "sqlalchemy.sql.crud:_get_returning_modifiers", line
    )  # it first failed at crud.py:1699, in _get_returning_modifiers
    service = await enter(main_stack, factory(path))
    await service.create_session(app_name="app", user_id="ann", session_id="a", state=None)


async def steps(path):
    main_stack = AsyncExitStack()
    service = await enter(main_stack, factory(path))
    await service.get_session(app_name="app", user_id="ann", session_id="a", config=None)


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


def kill_at(place, number):
    """SIGKILL this process at that line of those run in "module:function", or in "module:"."""
    lines, events = itertools.count(1), sys.monitoring.events
    visits = collections.Counter()

    def on_line(code, *_):
        frame = sys._getframe(1)
        visits[code, frame.f_lineno] += 1
        here = f"{frame.f_globals.get('__name__')}:{code.co_qualname}"
        if not here.startswith(place) or visits[code, frame.f_lineno] > 4:  # a loop only repeats
            return sys.monitoring.DISABLE
        if next(lines) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return None

    sys.monitoring.use_tool_id(4, "kill")
    for event in (events.LINE, events.PY_RETURN, events.PY_YIELD):
        sys.monitoring.register_callback(4, event, on_line)
    sys.monitoring.set_events(4, events.LINE | events.PY_RETURN | events.PY_YIELD)


def in_a_process(part):
    """Run a coroutine in a child that ends with no tidying. Returns whether it was killed first."""

    async def run_and_exit():
        await part
        os._exit(0)

    if not (child := os.fork()):
        try:
            faulthandler.dump_traceback_later(12, exit=True)  # a hang is a failure too
            asyncio.run(run_and_exit())
        finally:
            traceback.print_exc()
            os._exit(1)
    part.close()
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) > 0:
        sys.exit(status)
    return status < 0


for line in itertools.count(1):  # each in turn, since an edit may only move the fault
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"c{uuid.uuid4().hex}")).mkdir()
        reached = in_a_process(before_kill_1(path))
        in_a_process(steps(path))
    if not reached:
        break
