"""What a run's events add up to: its state, and the graph of its invocations and tasks."""

from dataclasses import dataclass, field, replace

from conformance.seams import JournalEvent
from reference_impls.history import vocabulary as words


@dataclass(frozen=True, slots=True, kw_only=True)
class Invocation:
    """`status` is `pending`, `open`, `completed`, `partial_success`, `failed` or `cancelled`."""

    id: str
    name: str
    parent_id: str | None = None
    status: str = "open"
    model_turns: int = 0
    tools_completed: int = 0
    tools_failed: int = 0
    end_seq: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    """Work that one invocation gave another: a `delegation`, or a `handoff` of the whole run."""

    id: str
    kind: str
    parent_id: str
    invocation_id: str
    title: str
    seq: int


@dataclass(slots=True, kw_only=True)
class Summary:
    """A run as of `last_seq`. Its status is its owner's: the first invocation, until a handoff."""

    run_id: str
    owner_id: str
    title: str = ""
    status: str = "open"
    started_at: str = ""
    updated_at: str = ""
    last_seq: int = 0
    last_id: str = ""
    pruned_seq: int = 0
    commits: int = 0
    invocations: dict[str, Invocation] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        """The run has ended, and so has every invocation that began."""
        return self.status in words.ENDINGS.values() and all(
            invocation.status != "open" for invocation in self.invocations.values()
        )

    def copy(self) -> Summary:
        return replace(self, invocations=dict(self.invocations), tasks=dict(self.tasks))

    def add(self, event: JournalEvent) -> None:
        self.last_seq, self.last_id = event.seq, event.id
        if event.type == words.PRUNED:  # housekeeping does not make a run younger
            self.pruned_seq = event.seq
            return
        self.updated_at = event.timestamp.isoformat()
        self.started_at = self.started_at or self.updated_at
        author = words.author(event)
        self.invocations[author] = _after(event, self._invocation(author))
        if event.type == "run_started":
            self.title = words.field(event.payload, "text", "")
        elif event.type in words.TASK_KINDS:
            self._add_task(event, author)
        elif event.type.endswith("commit_completed"):
            self.commits += 1
        status = self._invocation(self.owner_id).status
        self.status = "open" if status == "pending" else status

    def _invocation(self, id: str) -> Invocation:
        if id in self.invocations:
            return self.invocations[id]
        return Invocation(id=id, name="main" if id == self.run_id else id.rpartition("/")[2])

    def _add_task(self, event: JournalEvent, parent_id: str) -> None:
        task_id = words.field(event.payload, "taskId", "")
        id = words.child_of(event)
        self.invocations[id] = Invocation(
            id=id, name=task_id, parent_id=parent_id, status="pending"
        )
        task = self.tasks[task_id] = Task(
            id=task_id,
            kind=words.TASK_KINDS[event.type],
            parent_id=parent_id,
            invocation_id=id,
            title=words.field(event.payload, "text", ""),
            seq=event.seq,
        )
        if task.kind == "handoff":
            self.owner_id = id


def _after(event: JournalEvent, invocation: Invocation) -> Invocation:
    if event.type in words.ENDINGS:
        return replace(invocation, status=words.ENDINGS[event.type], end_seq=event.seq)
    if invocation.status != "open" and words.record_seq(event):  # it has started, or resumed
        invocation = replace(invocation, status="open", end_seq=None)
    match event.type:
        case "model_completed":
            return replace(invocation, model_turns=invocation.model_turns + 1)
        case "tool_call_completed":
            return replace(invocation, tools_completed=invocation.tools_completed + 1)
        case "tool_call_failed":
            return replace(invocation, tools_failed=invocation.tools_failed + 1)
    return invocation
