"""Functions that are copied into a script if it uses them. They are never called here."""

import asyncio
import collections
import contextlib
import faulthandler
import inspect
import itertools
import os
import resource
import signal
import sys
import time
import traceback
import types
from typing import Any

import anyio


async def enter(stack: Any, made: Any) -> Any:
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


async def items(results: Any) -> Any:
    return [each async for each in results]


@types.coroutine
def at_await(number: int, call: Any, before: Any = None, after: Any = None) -> Any:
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


async def cancel_task(call: Any, at: int, when: str = "start") -> bool:
    """Call `Task.cancel()` at that await. Returns whether the cancel came out of the call."""

    def cancel(future: Any) -> None:
        time.sleep(0.0005 * (when == "soon"))
        if when == "end" and future:
            future.add_done_callback(lambda _: task.cancel())
        else:
            task.cancel()

    task = asyncio.ensure_future(at_await(at * (when != "tick"), call, before=cancel))
    for _ in range(at if when == "tick" else 0):
        await asyncio.sleep(0)
    if when == "tick":
        task.cancel()
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    return task.cancelled()


async def cancel_scope(call: Any, at: int) -> bool:
    """Cancel an anyio scope at that await. Returns whether the cancel came out of the call."""
    with anyio.CancelScope() as scope:
        if at == 0:
            scope.cancel()
        await at_await(at, call, before=lambda _: scope.cancel())
    return scope.cancelled_caught


async def overtake(held: Any, at: int, other: Any) -> Any:
    """Hold one call at that await while the other runs. Returns what each gave or raised."""
    go = asyncio.Event()

    async def when_told() -> Any:
        await go.wait()
        return await other

    async def let_it_pass() -> None:
        go.set()
        await asyncio.wait([second], timeout=0.2)  # it may be waiting for the held call's lock

    second = asyncio.ensure_future(when_told())
    first = asyncio.ensure_future(at_await(at, held, after=let_it_pass))
    first.add_done_callback(lambda _: go.set())
    return await asyncio.gather(first, second, return_exceptions=True)


def kill_at(place: str, number: int) -> None:
    """SIGKILL this process at that line of those run in "module:function", or in "module:"."""
    lines, events = itertools.count(1), sys.monitoring.events
    visits: Any = collections.Counter()

    def on_line(code: Any, *_: Any) -> Any:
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


def in_a_process(part: Any) -> bool:
    """Run a coroutine in a child that ends with no tidying. Returns whether it was killed first."""

    async def run_and_exit() -> None:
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


@contextlib.contextmanager
def full_disk(path: Any, file: int, room: int) -> Any:
    """No file may grow more than `room` bytes past the size of that one."""
    sizes = [each.stat().st_size for each in sorted(path.rglob("*"), key=str) if each.is_file()]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (sum(sizes[file : file + 1]) + room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextlib.contextmanager
def raises(name: str) -> Any:
    try:
        yield
    except Exception as error:
        assert name in [cls.__name__ for cls in type(error).__mro__], error
    else:
        raise AssertionError(f"it should have raised {name}")


def differs(get: Any, seen: Any) -> bool:
    with contextlib.suppress(LookupError, TypeError, AttributeError):
        return bool(get() != seen)
    return True
