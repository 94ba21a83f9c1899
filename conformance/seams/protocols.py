"""The protocols. Each docstring is the contract that the kit checks.

Two promises are common to all of them. A cancel that reaches an async method comes out of it as a
cancel. And no async method blocks the event loop.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from conformance.seams.data import (
    Action,
    ActionOutcome,
    Answer,
    Event,
    JournalEvent,
    Json,
    Level,
    ModelReply,
    ModelRequest,
    ParseFailure,
    Record,
    RunRequest,
    RunResult,
    ToolCall,
)


class Seam(Protocol):
    """What the five seams share. Concurrent runs use one instance, and none changes an argument."""

    def parameters(self) -> Mapping[str, str]:
        """Every setting that can change what a run does, and no secret.

        It is stored with each run and compared on resume, so it must stay the same after use,
        after a restart and in another process.
        """
        ...


class Model(Seam, Protocol):
    async def call(self, request: ModelRequest) -> ModelReply:
        """Ask the model. May raise any `Exception`; a resume then asks again."""
        ...


class Parser(Seam, Protocol):
    def parse(self, reply: ModelReply) -> ToolCall | Answer | ParseFailure:
        """Interpret any reply without raising. Pure, since a resume may parse it again."""
        ...


class Executor(Seam, Protocol):
    async def execute(self, action: Action) -> ActionOutcome:
        """Carry out an action. One that is refused or fails is an outcome, not an exception."""
        ...


class Store(Seam, Protocol):
    """An append-only log for each run: what a resume reads.

    Overlapping calls, also through other handles on the same data, behave as if made one at a
    time. A store may refuse a second handle, an id outside `[A-Za-z0-9_-]{1,64}` or a value that
    it cannot keep exactly, by raising. It shares no mutable object with its callers.
    """

    async def append(self, run_id: str, seq: int, record: Record) -> None:
        """Add a record, and return only once it is durable and every reader can see it.

        Raises `SeqConflict`, changing nothing, unless `seq` is the run's length + 1. After any
        other error or a cancel, the record is there wholly or not at all, and the store works on.
        """
        ...

    async def read(self, run_id: str) -> Sequence[Record]:
        """The run's records in order, exactly as written. Empty for an unknown run."""
        ...


class Sink(Seam, Protocol):
    async def emit(self, event: Event) -> None:
        """Take notice of an event. May raise any `Exception`, queue or drop.

        What it does deliver keeps each run's order, without repeats. It must not treat an event
        of a kind that it does not know as a step.
        """
        ...


class Journal(Protocol):
    """A run's events, for looking back and never for resuming. Stored events never change.

    Durability, overlapping calls, errors, cancels and refusals are as for `Store`.
    """

    async def append(
        self, run_id: str, type: str, payload: Mapping[str, Json], *, level: Level = "info"
    ) -> JournalEvent:
        """Store an event under the run's next `seq`, from 1, with an `id` unique in the run."""
        ...

    async def read_events(
        self,
        run_id: str,
        *,
        after_seq: int | None = None,
        before_seq: int | None = None,
        limit: int = 100,
        invocation_id: str | None = None,
    ) -> Sequence[JournalEvent]:
        """One page, ascending. Empty for an unknown run.

        It holds the first `limit` events after `after_seq` (by default 0), or the last `limit`
        before `before_seq`, which may lie past the end. `invocation_id` applies before paging, and
        keeps the events whose `payload["eventScope"]` has it as `invocationId` or among
        `relatedInvocationIds`. Both cursors at once, and a limit outside 1-500, are unspecified.
        """
        ...


class SubscribableJournal(Journal, Protocol):
    def subscribe(self, run_id: str, *, after_seq: int = 0) -> AsyncGenerator[JournalEvent]:
        """Every event after the cursor, past and future: once, in order, and once readable."""
        ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Definition:
    """The seams that a run uses. Concurrent runs may share one."""

    model: Model
    parser: Parser
    executor: Executor
    store: Store
    sink: Sink | None = None


class Runtime(Protocol):
    """The agent loop.

    A log starts with `RunStarted`. Each step is `Intent(MODEL_CALL)`, the call, `ModelCallResult`
    and the parse; for a tool call, `Intent(ACTION)` and the action; `StepCompleted`; then one
    event; then the decision to stop. `RunFinished` ends the log. A parse failure is a step. After
    a `REJECTED` or `ENV_FAULT` outcome the model is shown the loop's text, not the executor's.

    An `Exception` from the sink is counted and changes nothing else. One from any other seam
    reaches the caller as it is, and leaves the run open to `resume`.

    On a cancel the loop learns whether its write in flight landed, tries to write
    `RunFinished(CANCELLED)` unless the run has ended, and re-raises whether or not that worked.
    A call that has written nothing may stay so, and the step in progress may lose its event.
    """

    async def run(self, definition: Definition, request: RunRequest) -> RunResult:
        """Start a run. Raises `RunExists` if the id is in use.

        `RunStarted.parameters` is the snapshot: each seam's `parameters()` under `model.`,
        `parser.`, `executor.`, `store.` and `sink.`, the binding under `model_binding.`, and
        `request.max_steps`, `request.replay` and `request.messages` (a digest).
        """
        ...

    async def resume(self, definition: Definition, request: RunRequest) -> RunResult:
        """Carry on from the log. Raises `UnknownRun` if it is empty.

        First of all it raises `ParameterMismatch` if the snapshot differs. A finished run returns
        its stored result. Stored results are used, never asked for again, and only steps completed
        by this call are emitted. An intent with no result is settled by its stored `replay`:
        `SAFE` (every model call) writes a new intent and calls again; `NEVER` completes the step
        as `UNKNOWN` and tells the model so.

        `seq` fences writes, not calls in flight: make sure that the last owner is dead.
        """
        ...
