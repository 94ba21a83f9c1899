"""What a run's events add up to: its state, and the graph of its invocations and tasks."""

from dataclasses import dataclass, field, replace

from conformance.seams import JournalEvent
from reference_impls.history import vocabulary as words
from reference_impls.history.calls import Calls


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
    tools_unknown: int = 0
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
    """A run as of `last_seq`. It ends with its owner: the root invocation, until a handoff."""

    run_id: str
    root_id: str
    owner_id: str
    title: str = ""
    status: str = "open"
    damage: str = ""
    started_at: str = ""
    updated_at: str = ""
    first_id: str = ""
    last_seq: int = 0
    last_id: str = ""
    pruned_seq: int = 0
    commits: int = 0
    invocations: dict[str, Invocation] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    calls: Calls = field(default_factory=Calls)

    @classmethod
    def blank(cls, run_id: str) -> Summary:
        return cls(run_id=run_id, root_id=run_id, owner_id=run_id)

    @property
    def finished(self) -> bool:
        """The run has ended, and so has every invocation that began."""
        return self.status in words.ENDINGS.values() and all(
            invocation.status != "open" for invocation in self.invocations.values()
        )

    def copy(self) -> Summary:
        invocations, tasks = dict(self.invocations), dict(self.tasks)
        return replace(self, invocations=invocations, tasks=tasks, calls=self.calls.copy())

    def mark_damaged(self, damage: str) -> None:
        self.status, self.damage = "damaged", damage

    def add(self, event: JournalEvent) -> None:
        if self._names_the_root(event):
            self.invocations.clear()
            self.root_id = self.owner_id = words.author(event)
        self.first_id = self.first_id or event.id
        self.last_seq, self.last_id = event.seq, event.id
        if event.type == words.PRUNED:  # housekeeping does not make a run younger
            self.pruned_seq = event.seq
            return
        self.updated_at = event.timestamp.isoformat()
        self.started_at = self.started_at or self.updated_at
        author = words.author(event, self.root_id)
        self.invocations[author] = _after(event, self._invocation(author))
        self.calls.add(event, author)
        self._update_status(event, author)
        if event.type in words.RUN_STARTS:
            self.title = words.field(event.payload, "text", self.title)
        elif event.type in words.TASK_KINDS:
            self._add_own_task(event, author)
        elif event.type == words.AGENT_CREATED:
            self._add_agent_task(event, author)
        elif event.type.endswith("commit_completed"):
            self.commits += 1

    def _names_the_root(self, event: JournalEvent) -> bool:
        """Another writer has its own id for the root, and may give it only after a few events."""
        if self.last_seq and event.type not in (words.AGENT_CREATED, words.AGENT_STARTED):
            return False
        return (
            words.run_of(words.author(event)) != event.run_id
            and not event.payload.get("parentInvocationId")
            and all(id == self.run_id and not i.model_turns for id, i in self.invocations.items())
        )

    def _update_status(self, event: JournalEvent, author: str) -> None:
        is_owner = author == self.owner_id
        if is_owner and event.type in words.OWN_ENDINGS:
            self.status = words.OWN_ENDINGS[event.type]
        elif event.type == "run_resumed" or (is_owner and _shows_life(event)):
            self.status = "open"

    def _invocation(self, id: str) -> Invocation:
        if id in self.invocations:
            return self.invocations[id]
        return Invocation(id=id, name="main" if id == self.root_id else id.rpartition("/")[2])

    def _add_own_task(self, event: JournalEvent, parent_id: str) -> None:
        task_id = words.field(event.payload, "taskId", "")
        kind, id = words.TASK_KINDS[event.type], words.child_of(event)
        self._add_task(event, task_id, kind, parent_id, Invocation(id=id, name=task_id))
        if kind == "handoff":
            self.owner_id, self.status = id, "open"

    def _add_agent_task(self, event: JournalEvent, id: str) -> None:
        """Here the new invocation names its parent. The run still ends in the root's name."""
        parent_id = words.field(event.payload, "parentInvocationId", id)
        task_id = words.field(event.payload, "taskId", id)
        if parent_id != id and parent_id in self.invocations and task_id not in self.tasks:
            kind = "handoff" if event.payload.get("kind") == "handoff" else "delegation"
            child = Invocation(id=id, name=words.field(event.payload, "profileId", id))
            self._add_task(event, task_id, kind, parent_id, child)

    def _add_task(
        self, event: JournalEvent, id: str, kind: str, parent_id: str, child: Invocation
    ) -> None:
        self.invocations[child.id] = replace(child, parent_id=parent_id, status="pending")
        self.tasks[id] = Task(
            id=id,
            kind=kind,
            parent_id=parent_id,
            invocation_id=child.id,
            title=words.field(event.payload, "text", ""),
            seq=event.seq,
        )


def _shows_life(event: JournalEvent) -> bool:
    """Whether its invocation has started, or resumed."""
    return event.type in (*words.RESUMES, words.AGENT_STARTED) or words.record_seq(event) > 0


def _after(event: JournalEvent, invocation: Invocation) -> Invocation:
    if event.type in words.ENDINGS:
        return replace(invocation, status=words.ENDINGS[event.type], end_seq=event.seq)
    if invocation.status != "open" and _shows_life(event):
        invocation = replace(invocation, status="open", end_seq=None)
    match event.type:
        case "model_completed":
            return replace(invocation, model_turns=invocation.model_turns + 1)
        case "tool_call_completed":
            return replace(invocation, tools_completed=invocation.tools_completed + 1)
        case "tool_call_failed" if words.has_unknown_outcome(event):
            return replace(invocation, tools_unknown=invocation.tools_unknown + 1)
        case "tool_call_failed":
            return replace(invocation, tools_failed=invocation.tools_failed + 1)
    return invocation
