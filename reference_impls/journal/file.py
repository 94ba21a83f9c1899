"""A journal with one `events.jsonl` for each run."""

import os
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path

import anyio

from conformance.seams import JournalEvent, Json, Level
from reference_impls import line_log
from reference_impls.files import file_name
from reference_impls.journal import envelope
from reference_impls.shielding import in_thread

_POLL_SECONDS = 0.1  # for appends made through other handles; this handle's wake at once


class FileJournal:
    """Keeps `<run>/events.jsonl` in `folder`. A payload that is not plain JSON is refused.

    What it creates is for the owner alone, unless `shared` leaves that to the umask.
    """

    def __init__(self, folder: str | os.PathLike[str], *, shared: bool = False) -> None:
        self._shared = shared
        self._folder = Path(folder).absolute()
        self._subscribers: dict[anyio.Event, str] = {}

    async def append(
        self, run_id: str, type: str, payload: Mapping[str, Json], *, level: Level = "info"
    ) -> JournalEvent:
        copy = envelope.plain_copy(payload)
        append = partial(append_event, shared=self._shared)
        event = await in_thread(append, self._path(run_id), run_id, type, copy, level)
        for wake, followed in self._subscribers.items():
            if followed == run_id:
                wake.set()
        return event

    async def read_events(
        self,
        run_id: str,
        *,
        after_seq: int | None = None,
        before_seq: int | None = None,
        limit: int = 100,
        invocation_id: str | None = None,
    ) -> Sequence[JournalEvent]:
        require_valid_page(after_seq, before_seq, limit)
        return await in_thread(self._page, run_id, after_seq or 0, before_seq, limit, invocation_id)

    async def subscribe(self, run_id: str, *, after_seq: int = 0) -> AsyncGenerator[JournalEvent]:
        while True:
            wake = anyio.Event()
            self._subscribers[wake] = run_id  # before reading, or an append could slip between
            try:
                page = await self.read_events(run_id, after_seq=after_seq)
                if not page:
                    with anyio.move_on_after(_POLL_SECONDS):
                        await wake.wait()
            finally:
                del self._subscribers[wake]
            for event in page:
                after_seq = event.seq
                yield event

    def _page(
        self, run_id: str, after: int, before: int | None, limit: int, invocation_id: str | None
    ) -> list[JournalEvent]:
        path = self._path(run_id)
        with line_log.reading(path) as log:
            if log is None:
                return []
            entries = log.after(max(after, 0)) if before is None else log.before(before)
            events = (envelope.from_entry(path, entry) for entry in entries)
            if invocation_id is not None:
                events = (event for event in events if envelope.concerns(event, invocation_id))
            page = list(islice(events, limit))
        return page if before is None else page[::-1]

    def _path(self, run_id: str) -> Path:
        return self._folder.joinpath(file_name(run_id), "events.jsonl")


def require_valid_page(after_seq: int | None, before_seq: int | None, limit: int) -> None:
    if after_seq is not None and before_seq is not None:
        raise ValueError("give after_seq or before_seq, not both")
    if limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}")


def append_event(
    path: Path, run_id: str, type: str, payload: Mapping[str, Json], level: Level, *, shared: bool
) -> JournalEvent:
    """Durably add an event to the log at `path`. It blocks, and `payload` is a `plain_copy`."""
    envelope.require_valid(type, level)
    made = []

    def line_for(seq: int) -> bytes:
        event = JournalEvent(
            seq=seq,
            id=f"evt_{uuid.uuid4().hex}",
            run_id=run_id,
            timestamp=datetime.now(UTC),
            level=level,
            type=type,
            payload=payload,
        )
        made.append(event)
        return envelope.to_line(event)

    line_log.append(path, line_for, shared=shared)
    return made[0]
