"""The journals of all the runs in one folder: adding to them, reading them and pruning them."""

import os
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from conformance.seams import JournalEvent, Json, Level, Parser
from reference_impls.files import file_name
from reference_impls.history import vocabulary as words
from reference_impls.history.details import Details, ModelTurn, TaskDetail
from reference_impls.history.folder import Content, NotFound, RunFolder
from reference_impls.history.live import LivePreviews, Preview, PreviewKind
from reference_impls.history.mirror import Mirror, ending
from reference_impls.history.summary import Summary
from reference_impls.history.summary_cache import SummaryCache
from reference_impls.journal import FileJournal, envelope
from reference_impls.line_log import DamagedLog
from reference_impls.shielding import in_thread

_OWN_TYPES = {*words.ENDINGS, *words.TASK_KINDS, words.PRUNED}
_OWN_KEYS = {"eventScope", "files", "recordSeq"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    events: Sequence[JournalEvent]
    timeline_projection: Summary | None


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

    async def list_runs(self) -> list[Summary]:
        """Newest first. A run that cannot be read is `damaged`, with the reason as its title."""
        runs = await in_thread(lambda: list(self._all_summaries()))
        return sorted(runs, key=lambda run: run.started_at, reverse=True)

    async def read_events(
        self,
        run_id: str,
        *,
        after_seq: int | None = None,
        before_seq: int | None = None,
        limit: int = 100,
        invocation_id: str | None = None,
        include_timeline_projection: bool = False,
    ) -> Page:
        """A page, as `Journal` defines it. The projection, taken first, is of the whole run."""
        folder = self._folder(run_id)
        await in_thread(folder.log)  # refuses a link that leads outside
        projection = None
        if include_timeline_projection:
            projection = await in_thread(self._summaries.of, folder)
        events = await self._journal.read_events(
            run_id,
            after_seq=after_seq,
            before_seq=before_seq,
            limit=limit,
            invocation_id=invocation_id,
        )
        return Page(events=events, timeline_projection=projection)

    async def read_content(self, run_id: str, seq: int) -> Mapping[str, Content]:
        """What is in the files that event `seq` refers to."""
        return await in_thread(self._details(run_id).of_event, seq)

    async def read_model_turn(self, run_id: str, seq: int) -> ModelTurn:
        """The whole step that event `seq` belongs to."""
        return await in_thread(self._details(run_id).of_turn, seq)

    async def read_task_detail(self, run_id: str, task_id: str) -> TaskDetail:
        return await in_thread(self._details(run_id).of_task, task_id)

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

    def _all_summaries(self) -> Iterator[Summary]:
        for log in self._root.glob("*/events.jsonl"):
            name = log.parent.name
            try:
                run = self._summaries.of(RunFolder(self._root, name, shared=self._shared))
                if name != file_name(run.run_id):
                    raise DamagedLog(f"{log.parent} should be named {file_name(run.run_id)}")
                yield run
            except NotFound:
                continue
            except (DamagedLog, OSError) as error:
                yield Summary(run_id=name, owner_id=name, status="damaged", title=str(error))

    def _run_with(self, invocation_id: str) -> Summary:
        run = self._summaries.of(self._folder(words.run_of(invocation_id)))
        if invocation_id not in run.invocations:
            raise NotFound(f"run {run.run_id!r} has no invocation {invocation_id!r}")
        return run

    def _details(self, run_id: str) -> Details:
        return Details(self._folder(run_id), self._summaries)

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
