"""The journals of all the runs in one folder: adding to them, reading them and pruning them."""

import os
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from conformance.seams import JournalEvent, Json, Level, Parser
from reference_impls.files import file_name
from reference_impls.history import vocabulary as words
from reference_impls.history.details import ModelTurn, TaskDetail
from reference_impls.history.folder import Content, NotFound, RunFolder
from reference_impls.history.live import LivePreviews, Preview, PreviewKind
from reference_impls.history.mirror import Mirror, ending
from reference_impls.history.reader import Page, PageQuery, Reader
from reference_impls.history.summary import Summary
from reference_impls.history.summary_cache import SummaryCache
from reference_impls.journal import FileJournal, envelope
from reference_impls.journal.file import require_valid_page
from reference_impls.shielding import in_thread

_OWN_TYPES = {*words.OWN_ENDINGS, *words.RESUMES, *words.TASK_KINDS, words.PRUNED}
_OWN_KEYS = {"eventScope", "files", "recordSeq"}


class RunHistory:
    """Threads and processes can share `folder`. With `read_only`, nothing in it is ever changed.

    What it creates is for the owner alone, unless `shared` leaves that to the umask.
    """

    def __init__(
        self, folder: str | os.PathLike[str], *, read_only: bool = False, shared: bool = False
    ) -> None:
        self._root = Path(folder).absolute()
        self._read_only = read_only
        self._shared = shared
        self._journal = FileJournal(self._root)
        self._summaries = SummaryCache(may_save=not read_only)
        self._reader = Reader(self._root, self._summaries, shared=shared)
        self._live = LivePreviews()

    # Writing

    def mirror(self, invocation_id: str, parser: Parser) -> Mirror:
        """Where a `JournalingStore` writes an invocation's records."""
        return Mirror(self._writable(invocation_id), self._summaries, invocation_id, parser)

    async def append(
        self,
        invocation_id: str,
        type: str,
        payload: Mapping[str, Json],
        *,
        level: Level = "info",
        files: Mapping[str, Json] | None = None,
    ) -> JournalEvent:
        """Add an event of the application's own. Put anything bulky in `files`."""
        if type in _OWN_TYPES:
            raise ValueError(f"the history writes {type} itself: give your event another type")
        if taken := sorted(_OWN_KEYS & payload.keys()):
            raise ValueError(f"the history sets {taken[0]} itself: use another key in the payload")
        folder = self._writable(invocation_id)
        scoped = envelope.plain_copy({**words.scope(invocation_id), **payload})

        def write() -> JournalEvent:
            with folder.locked():
                return folder.append(words.run_of(invocation_id), type, scoped, level, files)

        return await in_thread(write)

    async def delegate(self, invocation_id: str, task_id: str, brief: str) -> str:
        """Record a task, and return the id to run it under. Repeating the call adds nothing."""
        return await in_thread(self._add_task, "task_delegated", invocation_id, task_id, brief)

    async def hand_off(self, invocation_id: str, task_id: str, brief: str) -> str:
        """As `delegate`, but the run now ends when the new invocation does."""
        return await in_thread(self._add_task, "task_handed_off", invocation_id, task_id, brief)

    async def give_up(self, invocation_id: str, error: str) -> None:
        """Record as failed an invocation that will not be resumed, unless it has ended."""
        await in_thread(self._give_up, invocation_id, error)

    def preview(
        self, invocation_id: str, kind: PreviewKind
    ) -> AbstractContextManager[Callable[[str], None]]:
        """Show text as it arrives, until the block ends. Gives the function that adds to it."""
        return self._live.open(invocation_id, kind)

    async def prune(self, *, older_than: timedelta) -> list[str]:
        """Drop the content of finished runs that have been quiet so long. Returns their ids."""
        self._require_writable()
        cutoff = datetime.now(UTC) - older_than
        due = [run.run_id for run in await self.list_runs() if _is_due(run, cutoff)]
        return [run_id for run_id in due if await in_thread(self._prune, run_id, cutoff)]

    # Reading

    async def list_runs(self, *, offset: int = 0, limit: int | None = None) -> list[Summary]:
        """Newest first. A run that cannot be read whole is `damaged`, and its `damage` says why."""
        if offset < 0 or (limit is not None and limit < 1):
            raise ValueError(f"offset counts from 0 and limit from 1, not {offset} and {limit}")
        return await in_thread(self._reader.runs, offset, limit)

    async def read_events(
        self,
        run_id: str,
        *,
        after_seq: int | None = None,
        before_seq: int | None = None,
        limit: int = 100,
        invocation_id: str | None = None,
        include_timeline_projection: bool = False,
        skip_damage: bool = False,
    ) -> Page:
        """A page, as `Journal` defines it. The projection, taken first, is of the whole run.

        Events that name no invocation count as the root's. A damaged line raises `DamagedLog`,
        unless `skip_damage` leaves it out; the projection then names it.
        """
        require_valid_page(after_seq, before_seq, limit)
        query = PageQuery(
            after_seq=max(after_seq or 0, 0),
            before_seq=before_seq,
            limit=limit,
            invocation_id=invocation_id,
            with_projection=include_timeline_projection,
        )
        return await in_thread(lambda: self._reader.page(run_id, query, skip_damage=skip_damage))

    async def read_content(self, run_id: str, seq: int) -> Mapping[str, Content]:
        """What is in the files that event `seq` refers to."""
        return await in_thread(self._reader.detail, run_id, lambda run: run.of_event(seq))

    async def read_model_turn(self, run_id: str, seq: int) -> ModelTurn:
        """The whole step that event `seq` belongs to."""
        return await in_thread(self._reader.detail, run_id, lambda run: run.of_turn(seq))

    async def read_task_detail(self, run_id: str, task_id: str) -> TaskDetail:
        return await in_thread(self._reader.detail, run_id, lambda run: run.of_task(task_id))

    def subscribe(self, run_id: str, *, after_seq: int = 0) -> AsyncGenerator[JournalEvent]:
        return self._journal.subscribe(run_id, after_seq=after_seq)

    def subscribe_live_projection(self, run_id: str) -> AsyncGenerator[tuple[Preview, ...]]:
        """The run's open previews, at once and after each change. A slow reader skips ahead."""
        return self._live.subscribe(run_id)

    # The blocking halves

    def _add_task(self, type: str, parent_id: str, task_id: str, brief: str) -> str:
        folder = self._writable(parent_id)
        with folder.locked():
            run = self._run_with(parent_id)
            child_id = words.invocation_for(run.run_id, task_id)
            if child_id in run.invocations:
                task = run.tasks.get(task_id)
                wanted = words.TASK_KINDS[type], parent_id, words.excerpt(brief)
                if task and (task.kind, task.parent_id, task.title) == wanted:
                    return child_id
                raise ValueError(f"run {run.run_id!r} has another {task_id!r}: use a new task id")
            if type == "task_handed_off" and (run.owner_id, run.status) != (parent_id, "open"):
                raise ValueError(f"{parent_id!r} does not own an open run, so it cannot hand off")
            about = {"taskId": task_id, "text": words.excerpt(brief)}
            payload = {**words.scope(parent_id, child_id), **about}
            folder.append(run.run_id, type, payload, files={"brief": brief})
        return child_id

    def _give_up(self, invocation_id: str, error: str) -> None:
        folder = self._writable(invocation_id)
        with folder.locked():
            run = self._run_with(invocation_id)
            folder.remove_drafts()
            if run.invocations[invocation_id].end_seq is None:
                draft = ending(run, invocation_id, "failed", {"text": words.excerpt(error)})
                folder.append(run.run_id, *draft._replace(files={"error": error}))

    def _prune(self, run_id: str, cutoff: datetime) -> bool:
        folder = self._folder(run_id)
        with folder.locked():
            run = self._summaries.of(folder)  # again: it may have been resumed meanwhile
            folder.remove_drafts()
            if not (_is_due(run, cutoff) and folder.has_content()):
                return False
            # The event goes first, so that after a crash no file is missing without a reason.
            if run.pruned_seq != run.last_seq:
                folder.append(run_id, words.PRUNED, {})
            folder.drop_content()
        return True

    def _run_with(self, invocation_id: str) -> Summary:
        run = self._summaries.of(self._folder(words.run_of(invocation_id)))
        if invocation_id not in run.invocations:
            raise NotFound(f"run {run.run_id!r} has no invocation {invocation_id!r}")
        return run

    def _folder(self, run_id: str) -> RunFolder:
        return RunFolder(self._root, file_name(run_id), shared=self._shared)

    def _writable(self, invocation_id: str) -> RunFolder:
        self._require_writable()
        envelope.plain_copy(words.scope(invocation_id))  # refuses an id that JSON cannot hold
        return self._folder(words.run_of(invocation_id))

    def _require_writable(self) -> None:
        if self._read_only:
            raise PermissionError(f"the history in {self._root} was opened with read_only=True")


def _is_due(run: Summary, cutoff: datetime) -> bool:
    return run.finished and datetime.fromisoformat(run.updated_at) <= cutoff
