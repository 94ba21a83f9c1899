"""Starting, resuming and cancelling runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from conformance.seams import (
    Definition,
    RunExists,
    RunRequest,
    RunResult,
    RunStarted,
    SeqConflict,
    UnknownRun,
)
from reference_impls.loop import snapshot
from reference_impls.loop.log import RunLog
from reference_impls.loop.steps import Stepper, logger
from reference_impls.shielding import uninterrupted


class Loop:
    """The reference `Runtime`. It keeps nothing between calls, so one serves any number of runs.

    `cancel_grace` is how many seconds a cancelled run waits for the store to record its end.
    """

    def __init__(self, *, cancel_grace: float = 5.0) -> None:
        self._cancel_grace = cancel_grace

    async def run(self, definition: Definition, request: RunRequest) -> RunResult:
        run_id = request.run_id
        start = RunStarted(
            parameters=snapshot.take(definition, request), messages=tuple(request.messages)
        )
        taken = RunExists(f"run {run_id!r} already exists: resume it, or choose a new id")
        # Read first: after a cancel, an equal RunStarted would be mistaken for this call's own.
        if await definition.store.read(run_id):
            raise taken
        log = RunLog(definition.store, run_id)
        async with self._recording_cancel(log):
            try:
                await log.write(start)
            except SeqConflict as conflict:
                raise taken from conflict
            return await Stepper(definition, request, log).finish()

    async def resume(
        self, definition: Definition, request: RunRequest, *, reopen: bool = False
    ) -> RunResult:
        """With `reopen`, a cancelled run carries on too, as if it had been killed there."""
        run_id = request.run_id
        stored = await definition.store.read(run_id)
        if not stored:
            raise UnknownRun(f"run {run_id!r} has no log: check the id, or start it with run()")
        if not isinstance(stored[0], RunStarted):
            raise ValueError(f"the log of run {run_id!r} is damaged: it lacks its RunStarted")
        snapshot.require_same(stored[0].parameters, snapshot.take(definition, request))
        log = RunLog(definition.store, run_id, stored)
        async with self._recording_cancel(log):
            if reopen:
                await log.reopen_if_cancelled()
            return await Stepper(definition, request, log).finish()

    @asynccontextmanager
    async def _recording_cancel(self, log: RunLog) -> AsyncIterator[None]:
        cancel = anyio.get_cancelled_exc_class()
        try:
            yield
        except BaseException as error:
            # A seam with a task group may raise the cancel inside a group.
            grouped = isinstance(error, BaseExceptionGroup) and error.split(cancel)[1] is None
            if grouped or isinstance(error, cancel):
                await uninterrupted(self._record_cancel, log)
            raise

    async def _record_cancel(self, log: RunLog) -> None:
        try:
            with anyio.fail_after(self._cancel_grace):
                await log.close_as_cancelled()
        except Exception:
            logger.exception("could not record a cancel, so the run stays open")
