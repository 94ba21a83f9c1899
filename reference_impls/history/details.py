"""Events joined with their files, so that no reader need know the layout. All of it blocks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile

from conformance.seams import JournalEvent
from reference_impls.history import vocabulary as words
from reference_impls.history.folder import Content, Gone, NotFound, RunFolder
from reference_impls.history.summary import Invocation, Task
from reference_impls.history.summary_cache import SummaryCache


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelTurn:
    """One step. `content` has what exists so far of `reply`, `arguments`, `result` and `error`."""

    invocation_id: str
    step: int
    events: tuple[JournalEvent, ...]
    content: Mapping[str, Content]


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskDetail:
    """`content` has the `brief`, and the `answer` or `error` once there is one."""

    task: Task
    invocation: Invocation
    content: Mapping[str, Content]


class Details:
    def __init__(self, folder: RunFolder, summaries: SummaryCache) -> None:
        self._folder = folder
        self._summaries = summaries

    def of_event(self, seq: int) -> dict[str, Content]:
        return self._content([self._event(seq)])

    def of_turn(self, seq: int) -> ModelTurn:
        event = self._event(seq)
        invocation_id, step = words.author(event), words.field(event.payload, "step", 0)
        if not (step and words.record_seq(event)):
            raise NotFound(f"event {seq} is a {event.type}, which is no part of a model turn")

        def in_turn(events: Iterable[JournalEvent]) -> list[JournalEvent]:
            own = (e for e in events if words.record_seq(e) and words.author(e) == invocation_id)
            return list(takewhile(lambda e: e.payload.get("step") == step, own))

        with self._folder.events(before=seq) as earlier:
            events = in_turn(earlier)[::-1]
        with self._folder.events(after=seq - 1) as later:
            events += in_turn(later)
        content = self._content(events)
        return ModelTurn(
            invocation_id=invocation_id, step=step, events=tuple(events), content=content
        )

    def of_task(self, task_id: str) -> TaskDetail:
        summary = self._summaries.of(self._folder)
        if task_id not in summary.tasks:
            raise NotFound(f"run {summary.run_id!r} has no task {task_id!r}")
        task = summary.tasks[task_id]
        invocation = summary.invocations[task.invocation_id]
        events = [self._event(seq) for seq in (task.seq, invocation.end_seq) if seq]
        return TaskDetail(task=task, invocation=invocation, content=self._content(events))

    def _event(self, seq: int) -> JournalEvent:
        event = self._folder.event(seq)
        if event is None:
            raise NotFound(f"there is no event {seq} in {self._folder.name!r}")
        return event

    def _content(self, events: Iterable[JournalEvent]) -> dict[str, Content]:
        return {
            role: self._read(name, event.seq)
            for event in events
            for role, name in words.files_of(event).items()
        }

    def _read(self, name: str, seq: int) -> Content:
        value = self._folder.content(name)
        # Pruning is journaled before any file goes, so asking afterwards cannot miss it.
        if value is Gone.LOST and seq < self._summaries.of(self._folder).pruned_seq:
            return Gone.PRUNED
        return value
