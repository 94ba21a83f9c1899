"""Microsoft Agent Framework's `CheckpointStorage`.

Left open: the order of both listings, and which of several checkpoints with one time is the latest,
unless one names another as its predecessor. No type is stored that needs registering.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import Any, Literal

from conformance.core.scenario import Scenario
from conformance.core.violations import Violation
from conformance.protocols.like.freedoms import any_order, assume, one_of
from conformance.protocols.like.spec import FrameworkSpec
from conformance.seams import Json

type Millisecond = Literal[10_000, 10_250, 5_000]

_START = datetime(2026, 1, 2, 3, 4, tzinfo=UTC)
_MISSING = "raises WorkflowCheckpointException"
_ITERATIONS = {5_000: 2, 10_000: 3, 10_250: 0}  # a later run of the workflow starts again from 0


class Checkpoints:
    def __init__(self) -> None:
        self.saved: dict[str, dict[str, Any]] = {}

    def save(
        self,
        checkpoint_id: str,
        workflow_name: str,
        state: Json,
        at: Millisecond,
        previous: Literal["a", "b"] | None = None,
        paused: bool = False,
        int_keys: bool = False,
    ) -> str:
        assume(checkpoint_id and previous != checkpoint_id)
        assume(previous is None or previous in self.saved)
        if old := self.saved.get(checkpoint_id):  # an id is never moved, and makes no cycle
            assume(
                (old["workflow_name"], old["previous_checkpoint_id"]) == (workflow_name, previous)
            )
        assume(previous is None or not self.saved[previous]["previous_checkpoint_id"])
        fields = _fields(checkpoint_id, workflow_name, state, at, previous, paused, int_keys)
        self.saved[checkpoint_id] = fields
        return checkpoint_id

    def load(self, checkpoint_id: str) -> Any:
        return self.saved.get(checkpoint_id, _MISSING)

    def delete(self, checkpoint_id: str) -> bool:
        return self.saved.pop(checkpoint_id, None) is not None

    def list_checkpoints(self, workflow_name: str) -> Any:
        return any_order(
            each for each in self.saved.values() if each["workflow_name"] == workflow_name
        )

    def list_checkpoint_ids(self, workflow_name: str) -> Any:
        return any_order(each["checkpoint_id"] for each in self.list_checkpoints(workflow_name))

    def get_latest(self, workflow_name: str) -> Any:
        if not (found := list(self.list_checkpoints(workflow_name))):
            return None
        latest = max(each["timestamp"] for each in found)
        tied = [each for each in found if each["timestamp"] == latest]
        followed = {each["previous_checkpoint_id"] for each in tied}
        return one_of(each for each in tied if each["checkpoint_id"] not in followed)


def _fields(
    checkpoint_id: str,
    workflow_name: str,
    state: Json,
    at: int,
    previous: str | None = None,
    paused: bool = False,
    int_keys: bool = False,
) -> dict[str, Any]:
    """A paused workflow has messages on their way, and a request that awaits its answer."""
    messages = [{"data": text, "source_id": "draft", "target_id": "review"} for text in "yx"]
    request = {"request_id": "q1", "source_executor_id": "review", "data": "Send it?"}
    return {
        "workflow_name": workflow_name,
        "graph_signature_hash": "signature",
        "checkpoint_id": checkpoint_id,
        "previous_checkpoint_id": previous,
        "timestamp": (_START + timedelta(milliseconds=at)).isoformat(),
        "messages": {"draft": messages} if paused else {},
        "state": {"v": {1: state} if int_keys else state},
        "pending_request_info_events": {"q1": request} if paused else {},
        "iteration_count": _ITERATIONS[at],
        "metadata": {"superstep": _ITERATIONS[at]},
        "version": "1.0",
    }


def _checkpoint(fields: dict[str, Any]) -> Any:
    framework = import_module("agent_framework")
    for sent in fields["messages"].values():
        sent[:] = [framework.WorkflowMessage(**each) for each in sent]
    requests = fields["pending_request_info_events"]
    for name, each in requests.items():
        requests[name] = framework.WorkflowEvent.request_info(*each.values(), bool)
    return framework.WorkflowCheckpoint(**fields)


def _fields_of(checkpoint: Any) -> Any:
    def picked(value: Any, *names: str) -> Any:
        if isinstance(value, dict | str):
            return f"a {type(value).__name__}, not the framework's class"
        return {name: getattr(value, name) for name in names}

    return checkpoint.to_dict() | {
        "messages": {
            source: [picked(each, "data", "source_id", "target_id") for each in sent]
            for source, sent in checkpoint.messages.items()
        },
        "pending_request_info_events": {
            name: picked(each, "request_id", "source_executor_id", "data")
            for name, each in checkpoint.pending_request_info_events.items()
        },
    }


@dataclass(frozen=True)
class _Calls:
    storage: Any

    async def save(self, **given: Any) -> Any:
        return await self.storage.save(_checkpoint(_fields(**given)))

    async def load(self, checkpoint_id: str) -> Any:
        try:
            return _fields_of(await self.storage.load(checkpoint_id))
        except import_module("agent_framework.exceptions").WorkflowCheckpointException:
            return _MISSING

    async def delete(self, checkpoint_id: str) -> Any:
        return await self.storage.delete(checkpoint_id)

    async def list_checkpoints(self, workflow_name: str) -> Any:
        found = await self.storage.list_checkpoints(workflow_name=workflow_name)
        return [_fields_of(each) for each in found]

    async def list_checkpoint_ids(self, workflow_name: str) -> Any:
        return await self.storage.list_checkpoint_ids(workflow_name=workflow_name)

    async def get_latest(self, workflow_name: str) -> Any:
        latest = await self.storage.get_latest(workflow_name=workflow_name)
        return latest and _fields_of(latest)


class CheckpointsSpec(FrameworkSpec):
    noun, like, interface = "storage", Checkpoints, "agent_framework.CheckpointStorage"
    needs = "agent-framework-core", "1"

    def adapt(self, subject: Any) -> _Calls:
        return _Calls(subject)

    def why_only_advice(self, violation: Violation, steps: Scenario) -> str | None:
        keys = (each.args.get("key", "") for step in steps for each in step.walk())
        if violation.rules[0] == "ids-stay-apart" and any("/" in key for key in keys):
            return "the framework makes each checkpoint's id itself, and none has a slash"
        return None
