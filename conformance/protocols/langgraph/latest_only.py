"""A saver that by design keeps only the latest checkpoint of each namespace, as shallow ones do.

Left open, and so not checked: a checkpoint's parent, reading one by its id, and `list`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from conformance.core.scenario import Scenario, Step, step
from conformance.protocols.langgraph import LangGraphSpec, choices, model
from conformance.protocols.langgraph.model import Threads
from conformance.stores.spec import Call, Op

_OPS = ("put", "put_writes", "delete_thread", "get_tuple", "get_next_version")
_ONLY = {"parent": ("latest",), "arrives": ("in order",), "to": ("latest",), "id": (None,)}


@dataclass(frozen=True)
class LatestOnlySpec(LangGraphSpec):
    @property
    def ops(self) -> Sequence[Op]:
        def narrowed(op: Op) -> Op:
            pools = {name: _ONLY.get(name, pool) for name, pool in op.pools.items()}
            return replace(op, pools=pools, retryable=False)

        return [narrowed(op) for op in super().ops if op.name in _OPS]

    @property
    def contenders(self) -> Sequence[Step]:
        # Of two checkpoints that race, it may keep either, with the other's channels.
        return step("put_writes", task=2), step("put", key="b")

    @property
    def hard_cases(self) -> Mapping[str, Sequence[Scenario]]:
        return {
            "reads-match-writes": [choices.EARLY_WRITES, *choices.AT_SCALE],
            "values-round-trip": choices.HARD_VALUES,
        }

    @property
    def not_applicable(self) -> Mapping[str, str]:
        return {**super().not_applicable, "paging-is-exact": "it keeps only the latest checkpoint"}

    @property
    def warnings(self) -> Sequence[str]:
        shallow = "it keeps only the latest checkpoint, so history and forks were not checked"
        return [*super().warnings, shallow]

    def outcomes(self, state: Threads, call: Call) -> Sequence[tuple[Threads, Any]]:
        """A checkpoint that arrives after a newer one may replace it, or be dropped."""
        after, answer = model.apply(state, call)
        if call.op != "put":
            return [(after, answer)]
        thread, ns, number = after[call.key], call.args["ns"], call.args["id"]
        if thread.ids(ns)[-1] == number:
            return [(after, answer)]
        replaced = thread.without(lambda place: place[0] == ns and place[1] > number)
        return [(after, answer), ({**after, call.key: replaced}, answer)]

    def looks(self, state: Threads, key: str) -> list[Call]:
        return [call for call in super().other_looks(state, key) if call.args["id"] is None]

    def other_looks(self, state: Threads, key: str) -> list[Call]:
        return []

    def comparable(self, call: Call, got: Any, wanted: Any) -> tuple[Any, Any]:
        if call.op == "get_tuple" and wanted:
            wanted = {name: value for name, value in wanted.items() if name != "parent"}
        return super().comparable(call, got, wanted)
