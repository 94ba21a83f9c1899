"""Microsoft Agent Framework's `CheckpointStorage`.

Left open: the order of both listings, and which of several checkpoints with one time is the latest,
unless one names another as its predecessor. Only JSON is stored, so no type needs registering.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from conformance.core.scenario import Scenario
from conformance.core.violations import Violation
from conformance.protocols.like.freedoms import any_order, assume, one_of
from conformance.protocols.like.spec import FrameworkSpec
from conformance.seams import Json

type Second = Literal[10, 20, 5]

_MISSING = "raises WorkflowCheckpointException"


class Checkpoints:
    def __init__(self) -> None:
        self.saved: dict[str, dict[str, Any]] = {}

    def save(
        self,
        checkpoint_id: str,
        workflow_name: str,
        state: Json,
        at: Second,
        previous: Literal["a", "b"] | None = None,
    ) -> str:
        assume(checkpoint_id and previous != checkpoint_id)
        assume(previous is None or previous in self.saved)
        if old := self.saved.get(checkpoint_id):  # an id is never moved, and makes no cycle
            assume(
                (old["workflow_name"], old["previous_checkpoint_id"]) == (workflow_name, previous)
            )
        assume(previous is None or not self.saved[previous]["previous_checkpoint_id"])
        self.saved[checkpoint_id] = _fields(checkpoint_id, workflow_name, state, at, previous)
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
    checkpoint_id: str, workflow_name: str, state: Json, at: int, previous: str | None = None
) -> dict[str, Any]:
    return {
        "workflow_name": workflow_name,
        "graph_signature_hash": "signature",
        "checkpoint_id": checkpoint_id,
        "previous_checkpoint_id": previous,
        "timestamp": f"2026-01-02T03:04:{at:02}+00:00",
        "messages": {},
        "state": {"v": state},
        "pending_request_info_events": {},
        "iteration_count": at,
        "metadata": {"superstep": at},
        "version": "1.0",
    }


@dataclass(frozen=True)
class _Calls:
    storage: Any

    async def save(self, **given: Any) -> Any:
        checkpoint = import_module("agent_framework").WorkflowCheckpoint(**_fields(**given))
        return await self.storage.save(checkpoint)

    async def load(self, checkpoint_id: str) -> Any:
        try:
            return (await self.storage.load(checkpoint_id)).to_dict()
        except import_module("agent_framework.exceptions").WorkflowCheckpointException:
            return _MISSING

    async def delete(self, checkpoint_id: str) -> Any:
        return await self.storage.delete(checkpoint_id)

    async def list_checkpoints(self, workflow_name: str) -> Any:
        found = await self.storage.list_checkpoints(workflow_name=workflow_name)
        return [each.to_dict() for each in found]

    async def list_checkpoint_ids(self, workflow_name: str) -> Any:
        return await self.storage.list_checkpoint_ids(workflow_name=workflow_name)

    async def get_latest(self, workflow_name: str) -> Any:
        latest = await self.storage.get_latest(workflow_name=workflow_name)
        return latest and latest.to_dict()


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
