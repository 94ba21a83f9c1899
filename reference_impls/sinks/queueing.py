"""A bounded queue in front of a slow sink, so that runs do not wait for it."""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Self

import anyio
import anyio.lowlevel
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream

from conformance.seams import Event, Sink

logger = logging.getLogger("reference_impls.sinks")


class QueueFull(Exception):
    """The event was dropped. The loop counts it among the run's delivery failures."""


class QueueingSink(anyio.AsyncContextManagerMixin):
    """Inside `async with`, one task passes events on to `sink`, in order.

    Leaving the block waits up to `drain_seconds` for the queue to empty, unless it is cancelled.
    `undelivered` counts events that were accepted but have not arrived; afterwards, the lost ones.
    """

    def __init__(self, sink: Sink, *, capacity: int = 1000, drain_seconds: float = 10.0) -> None:
        if capacity < 1:
            raise ValueError(f"capacity must be at least 1, not {capacity}")
        self._sink = sink
        self._capacity = capacity
        self._drain_seconds = drain_seconds
        self._queue: MemoryObjectSendStream[Event] | None = None
        self.undelivered = 0

    def parameters(self) -> Mapping[str, str]:
        return {**self._sink.parameters(), "queue.capacity": str(self._capacity)}

    async def emit(self, event: Event) -> None:
        await anyio.lowlevel.checkpoint()
        if self._queue is None:
            raise RuntimeError("a QueueingSink works only inside `async with`")
        try:
            self._queue.send_nowait(event)
        except anyio.WouldBlock:
            raise QueueFull(f"{self._capacity} events are already waiting for the sink") from None
        self.undelivered += 1

    @asynccontextmanager
    async def __asynccontextmanager__(self) -> AsyncIterator[Self]:
        queue, waiting = anyio.create_memory_object_stream[Event](self._capacity)
        self._queue, failure = queue, None
        with queue, waiting:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._deliver, waiting)
                try:
                    yield self
                except Exception as error:
                    failure = error  # raised below, or the task group would wrap it in a group
                finally:
                    self._queue = None
                    queue.close()
                    tasks.cancel_scope.deadline = anyio.current_time() + self._drain_seconds
        if self.undelivered:
            logger.warning("%d queued events were not delivered", self.undelivered)
        if failure is not None:
            raise failure

    async def _deliver(self, waiting: MemoryObjectReceiveStream[Event]) -> None:
        async for event in waiting:
            try:
                await self._sink.emit(event)
            except Exception:
                logger.exception("the sink failed on an event of run %r", event.run_id)
            else:
                self.undelivered -= 1
