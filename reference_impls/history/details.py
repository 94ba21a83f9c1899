"""Events joined with their files, so that no reader need know the layout. All of it blocks."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

from conformance.seams import JournalEvent
from reference_impls.history import vocabulary as words
from reference_impls.history.folder import Content, Gone, NotFound, RunFolder
from reference_impls.history.summary import Invocation, Summary, Task

_PAUSES = {"run_cancelled", "invocation_cancelled", *words.RESUMES}  # may lie inside a turn


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelTurn:
    """One step. `content` has what exists so far of `reply`, `arguments`, `result` and `error`.

    Asked for by a call that was later made again, it stops at that call: the rest is not its doing.
    """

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
    def __init__(self, folder: RunFolder, summarize: Callable[[], Summary]) -> None:
        self._folder = folder
        self._summarize = summarize

    def of_event(self, seq: int) -> dict[str, Content]:
        return self._content([self._event(seq)])

    def of_turn(self, seq: int) -> ModelTurn:
        event = self._event(seq)
        if words.record_seq(event):
            invocation_id = words.author(event)
            events = self._mirrored_turn(event)
        else:
            root_id = self._summarize().root_id
            invocation_id = words.author(event, root_id)
            events = self._foreign_turn(event, root_id)
        if not events:
            raise NotFound(f"event {seq} is a {event.type}, which is no part of a model turn")
        first = events[0].payload
        return ModelTurn(
            invocation_id=invocation_id,
            step=words.field(first, "step", 0) or words.field(first, "round", 0),
            events=tuple(events),
            content=self._content(events),
        )

    def _mirrored_turn(self, event: JournalEvent) -> list[JournalEvent]:
        invocation_id, step = words.author(event), words.field(event.payload, "step", 0)
        if not step:
            return []

        def in_turn(events: Iterable[JournalEvent]) -> list[JournalEvent]:
            own = (e for e in events if words.record_seq(e) and words.author(e) == invocation_id)
            steps = (e for e in own if e.type not in _PAUSES)
            return list(takewhile(lambda e: e.payload.get("step") == step, steps))

        with self._folder.events(before=event.seq) as events:
            earlier = in_turn(events)[::-1]
        with self._folder.events(after=event.seq) as events:
            later = in_turn(events)
        was_repeated = any(each.type == event.type for each in later)
        return [*earlier, event] if was_repeated else [*earlier, event, *later]

    def _foreign_turn(self, event: JournalEvent, root_id: str) -> list[JournalEvent]:
        """With no steps to go by, a turn lasts from one request to the model until the next."""
        invocation_id = words.author(event, root_id)

        def calls(events: Iterable[JournalEvent]) -> Iterator[JournalEvent]:
            own = (e for e in events if words.author(e, root_id) == invocation_id)
            return (e for e in own if e.type in words.REQUESTS or e.type in words.RESULTS)

        def starts_a_turn(event: JournalEvent) -> bool:
            return event.type == "model_request_created"

        if not any(calls([event])):
            return []
        with self._folder.events(before=event.seq + 1) as earlier:
            start = next(filter(starts_a_turn, calls(earlier)), event)
        with self._folder.events(after=start.seq) as later:
            return [start, *takewhile(lambda e: not starts_a_turn(e), calls(later))]

    def of_task(self, task_id: str) -> TaskDetail:
        summary = self._summarize()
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
        if value is Gone.LOST and seq < self._summarize().pruned_seq:
            return Gone.PRUNED
        return value
