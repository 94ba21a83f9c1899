"""Making a call on the subject, in its own process. A sync one gets a thread of its own."""

import asyncio
import inspect
import sys
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio

from conformance.protocols.like import answers
from conformance.protocols.like.arguments import Given, build
from conformance.protocols.like.model import ModelCall, call_with, items_of, without_a_loop
from conformance.protocols.like.shapes import Method
from conformance.stores import pools
from conformance.stores.spec import Caller

_AWAITS = "the subject's methods are sync, so its factory and its close() may not await"


@dataclass(frozen=True)
class Threaded:
    """A sync subject. To a user's own rule its methods look async."""

    subject: Any
    thread: ThreadPoolExecutor | None  # None if any thread may call it

    async def run(self, work: Callable[[], Any]) -> Any:
        return await (_on(self.thread, work) if self.thread else anyio.to_thread.run_sync(work))

    def __getattr__(self, name: str) -> Any:
        return lambda *args: self.run(partial(getattr(self.subject, name), *args))


@asynccontextmanager
async def on_a_thread(
    opening: AbstractAsyncContextManager[Any], *, shared: bool
) -> AsyncIterator[Threaded]:
    """The subject is opened and closed on one thread. Unless `shared`, it is used only there."""
    thread = ThreadPoolExecutor(1)
    entered = thread.submit(lambda: without_a_loop(opening.__aenter__(), _AWAITS))

    def leave() -> None:
        if not entered.exception():
            without_a_loop(opening.__aexit__(None, None, None), _AWAITS)

    try:
        yield Threaded(await _on(thread, entered.result), None if shared else thread)
    finally:
        try:
            with anyio.CancelScope(shield=True):
                await _on(thread, leave)
        finally:
            thread.shutdown(wait=False)


async def _on(thread: ThreadPoolExecutor, work: Callable[[], Any]) -> Any:
    future = thread.submit(work)
    if "trio" in sys.modules and sys.modules["trio"].lowlevel.in_trio_task():
        return await anyio.to_thread.run_sync(future.result)
    return await asyncio.shield(asyncio.wrap_future(future))


async def perform(
    handle: Any, adapt: Callable[[Any], Any], method: Method, call: ModelCall, caller: Caller
) -> Any:
    arguments = build(dict(call.args), _for_the_subject)
    caller.owns(list(arguments.values()))
    is_threaded = isinstance(handle, Threaded)
    function = getattr(adapt(handle.subject if is_threaded else handle), method.name)

    def start() -> Any:
        value = call_with(function, method, arguments)
        return list(value) if isinstance(value, Iterator) else value

    value = await handle.run(start) if is_threaded else start()
    if inspect.isawaitable(value):
        value = await value
    if isinstance(value, AsyncIterable):
        value = await items_of(value)
    return answers.answer_of(caller.owns(list(value) if isinstance(value, Iterator) else value))


def _for_the_subject(part: Any) -> Any:
    if isinstance(part, Given):
        return answers.restored(part.value)
    unstorable = pools.Unstorable()
    vars(unstorable)["arrived"] = True
    return unstorable
