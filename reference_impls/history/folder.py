"""One run's files: `events.jsonl`, `content/` and `summary.json`. All of it blocks."""

import hashlib
import os
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

import orjson

from conformance.seams import JournalEvent, Json, Level
from conformance.seams.exact_json import unwrap, wrap
from reference_impls import line_log
from reference_impls.files import identifier_of, make_folder
from reference_impls.history import drafts
from reference_impls.journal import envelope
from reference_impls.journal.file import append_event

LOG = "events.jsonl"


class NotFound(LookupError):
    """There is no such run, event or task in the history's folder."""


class Gone(Enum):
    """What stands in for content that cannot be read."""

    PRUNED = "pruned"
    LOST = "lost"  # missing or damaged, and not by pruning


type Content = Json | Gone
type Stamp = tuple[int, int]  # a log's size and time of change


class RunFolder:
    def __init__(self, root: Path, name: str, *, shared: bool = False) -> None:
        self._root = root
        self._shared = shared
        self.name = name

    def path(self, *parts: str) -> Path:
        """Every path comes from here, so that no link or reference leads out of the root."""
        path = Path(os.path.realpath(self._root.joinpath(self.name, *parts)))
        if not path.is_relative_to(os.path.realpath(self._root)):
            raise NotFound(f"{Path(self.name, *parts)} leads outside the history's folder")
        return path

    def log(self) -> Path:
        return self.path(LOG)

    def stamp(self) -> Stamp:
        try:
            status = self.log().stat()
        except FileNotFoundError:
            raise self.no_run() from None
        return status.st_size, status.st_mtime_ns

    def no_run(self) -> NotFound:
        run_id = identifier_of(self.name) or self.name
        return NotFound(f"there is no run {run_id!r}: check the id against the list of runs")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, in any process, from looking at the log until adding to it."""
        import fcntl  # here, so that the rest of the package also loads on Windows

        folder = self.path()
        make_folder(folder, shared=self._shared)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
            os.close(descriptor)

    @contextmanager
    def events(
        self, *, after: int = 0, before: int | None = None
    ) -> Iterator[Iterator[JournalEvent]]:
        """Events, read as they are asked for: oldest first, or newest first from `before`."""
        path = self.log()
        with line_log.reading(path) as log:
            if log is None:
                yield iter(())
            else:
                entries = log.after(after) if before is None else log.before(before)
                yield (envelope.from_entry(path, entry, sound_event) for entry in entries)

    def event(self, seq: int) -> JournalEvent | None:
        with self.events(after=max(seq - 1, 0)) as events:
            event = next(events, None)
        return event if event and event.seq == seq else None

    def append(
        self,
        run_id: str,
        type: str,
        payload: Mapping[str, Json],
        level: Level = "info",
        files: Mapping[str, Json] | None = None,
    ) -> JournalEvent:
        """Add an event. Its files are durable first, so it never refers to one that is absent."""
        fields = envelope.plain_copy(payload)
        if files:
            fields["files"] = {role: self._keep(value) for role, value in files.items()}
        return append_event(self.log(), run_id, type, fields, level, shared=self._shared)

    def content(self, name: str) -> Content:
        try:
            data = self.path("content", name).read_bytes()
            value: Json = unwrap(orjson.loads(data.removeprefix(BOM_UTF8)))
        except FileNotFoundError, IsADirectoryError, NotFound, TypeError, ValueError:
            return Gone.LOST
        return value

    def has_content(self) -> bool:
        """Not through a link, which could lead to files that are not this run's to drop."""
        content = self.path() / "content"
        return content.is_dir() and not content.is_symlink()

    def drop_content(self) -> None:
        shutil.rmtree(self.path("content"))

    def remove_drafts(self) -> None:
        """Clear up after a kill. Hold the lock, as every writer of content does."""
        drafts.remove_drafts(self.path())
        if self.has_content():
            drafts.remove_drafts(self.path("content"))

    def save_cache(self, name: str, data: bytes) -> None:
        """It takes no lock, so a rival may make it fail with an `OSError`."""
        drafts.remove_drafts(self.path())
        drafts.replace_file(self.path() / name, data, shared=self._shared)

    def _keep(self, value: Json) -> str:
        """Named by its hash, so that a write repeated after a crash makes the same file."""
        data = orjson.dumps(wrap(value))
        name = f"{hashlib.sha256(data).hexdigest()[:32]}.json"
        drafts.replace_file(self.path("content", name), data, shared=self._shared)
        return name


def sound_event(entry: line_log.Entry) -> JournalEvent:
    """`ValueError` unless a summary can rely on its fields."""
    event = envelope.to_event(entry)
    match event:
        case JournalEvent(run_id=str(), type=str(), payload=dict()) if event.timestamp.tzinfo:
            return event
    raise ValueError(
        "an event needs a text runId and type, an object or null as its payload, "
        "and a timestamp with a zone"
    )
