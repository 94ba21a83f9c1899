"""LangGraph's `BaseCheckpointSaver`, through its async methods and its sync ones.

Left open by LangGraph, and so not checked: order across threads and namespaces, `list` given a
checkpoint's id, and the parent of a checkpoint whose parent was removed.
The serializer turns a lone surrogate into "?" on purpose.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from typing import Any, Self

from conformance.core.scenario import Scenario, Step, step
from conformance.core.values import same, source
from conformance.core.violations import Violation
from conformance.protocols import frameworks, promises
from conformance.protocols.langgraph import choices, model
from conformance.protocols.langgraph.abilities import Abilities
from conformance.protocols.langgraph.driver import Driver
from conformance.protocols.langgraph.model import Threads
from conformance.stores.spec import Call, Caller, Op, Serials, Spec
from conformance.stores.summaries import listing

_UNSAID = ("versions", "changed", "absent", "sync")


@dataclass(frozen=True)
class LangGraphSpec(Spec[Threads]):
    noun = "saver"
    address = ("key", "ns")
    warm_up = (step("put"), step("put_writes"), step("put", ns=choices.CHILD))
    program = "conformance.protocols.langgraph.program:GraphProgram"

    can: Abilities = field(default_factory=Abilities)

    @classmethod
    async def fit(cls, subject: Any) -> LangGraphSpec:
        from conformance.protocols.langgraph.latest_only import LatestOnlySpec

        can = await Abilities.of(subject)
        return LatestOnlySpec(can) if can.latest_only else cls(can)

    @property
    def ops(self) -> Sequence[Op]:
        return _ops(self.can)

    @property
    def contenders(self) -> Sequence[Step]:
        return step("put"), step("put_writes", task=2)

    @property
    def newest_page(self) -> Step:
        return step("get_tuple")

    @property
    def hard_cases(self) -> Mapping[str, Sequence[Scenario]]:
        cases = [[s for s in case if s.op not in self.can.lacks] for case in choices.HARD_CASES]
        return {
            "reads-match-writes": cases,
            "paging-is-exact": choices.HARD_PAGES,
            "values-round-trip": choices.HARD_VALUES,
        }

    @property
    def not_applicable(self) -> Mapping[str, str]:
        rules = ("cancel-is-atomic", "cancel-passes-through", "loop-stays-free")
        reasons = dict.fromkeys(rules if self.can.sync_only else (), "it has only sync methods")
        if not self.can.is_subclass:
            reasons["framework-agrees"] = "a graph takes only a subclass of BaseCheckpointSaver"
        return reasons | frameworks.why_no_programs("langgraph", "0.6")

    @property
    def warnings(self) -> Sequence[str]:
        return frameworks.if_newer("langgraph-checkpoint", 4)

    def empty(self) -> Threads:
        return {}

    def resolve(
        self, state: Threads, op: str, args: Mapping[str, Any], serials: Serials
    ) -> list[Call]:
        chosen = dict(args)
        plan = choices.Plan(state, chosen.pop("key"), serials, self.can.version_style)
        sync = chosen.pop("sync", False)
        if op == "list" and not self.can.lists_all_threads:
            chosen["threads"] = "one"
        getattr(plan, op)(**chosen)
        if sync and plan.calls:
            plan.calls[-1] = replace(plan.calls[-1], args={**plan.calls[-1].args, "sync": True})
        return plan.calls

    def apply(self, state: Threads, call: Call) -> tuple[Threads, Any]:
        return model.apply(state, call)

    def outcomes(self, state: Threads, call: Call) -> Sequence[tuple[Threads, Any]]:
        if call.op == "prune" and call.args["strategy"] == "keep_latest":
            return [(each, None) for each in model.prunings(state, call.args["threads"])]
        return [model.apply(state, call)]

    def other_looks(self, state: Threads, key: str) -> list[Call]:
        """Each checkpoint by its id, and the latest, which shows one that should not be there."""
        places = state.get(key, model.Thread()).checkpoints
        spaces = dict.fromkeys(["", choices.CHILD, *(ns for ns, _ in places)])
        wanted = [*places, *((ns, None) for ns in spaces)]
        return [Call("get_tuple", key, {"ns": ns, "id": number}) for ns, number in wanted]

    def looks(self, state: Threads, key: str) -> list[Call]:
        copies = [name for name, thread in state.items() if thread.copy_of == key]
        used = (
            ns for name in (key, *copies) for ns, _ in state.get(name, model.Thread()).checkpoints
        )
        places = product((key, *copies), dict.fromkeys(["", choices.CHILD, *used]))
        return [Call("list", key, {"thread": name, "ns": ns}) for name, ns in places]

    async def perform(self, subject: Any, call: Call, caller: Caller) -> Any:
        return await Driver(subject, self._is_sync(call)).perform(call, caller)

    def comparable(self, call: Call, got: Any, wanted: Any) -> tuple[Any, Any]:
        if call.op == "get_tuple" and got and wanted:
            return self._comparable_tuple(got, wanted)
        if call.op != "list":
            return got, wanted
        ids = [[each["id"] for each in answer] for answer in (got, wanted)]
        if ids[0] != ids[1]:
            return listing("checkpoints", ids[0]), listing("checkpoints", ids[1])
        pairs = list(map(self._comparable_tuple, got, wanted, strict=False))
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def describe(self, call: Call) -> str:
        plain = ("", None, choices.USUAL_METADATA)
        args = {k: v for k, v in call.args.items() if k not in _UNSAID and v not in plain}
        if call.op == "get_next_version":
            return "get_next_version(...)"
        first = call.key
        for name in call.args.keys() & {"thread", "threads", "runs"}:
            first, _ = call.args[name], args.pop(name, None)
        return source(("" if self._is_sync(call) else "a") + call.op, first, **args)

    def promise(self, rule: str, call: Call | None) -> str:
        return promises.of_langgraph(rule, call)

    def why_only_advice(self, violation: Violation, steps: Scenario) -> str | None:
        return promises.advice_on_langgraph(violation, steps)

    def why_unused(self, call: Call) -> str | None:
        return promises.unused_by_langgraph(call)

    def _is_sync(self, call: Call) -> bool:
        return self.can.sync_only or "sync" in call.args

    def _comparable_tuple(self, got: dict[str, Any], wanted: dict[str, Any]) -> tuple[Any, Any]:
        if "parent" not in wanted:
            got = {name: value for name, value in got.items() if name != "parent"}
        if not self.can.sorts_writes:
            got, wanted = (
                {**each, "writes": sorted(each["writes"], key=lambda write: str(write[:2]))}
                for each in (got, wanted)
            )
        if same(got, wanted):
            return wanted, wanted
        if got.keys() != wanted.keys():  # show just the fields that the driver found wrong
            return {name: got[name] for name in got.keys() - wanted.keys()}, "as it was put"
        return got, frameworks.allowing(_as_serialized, got, wanted)


@cache
def _ops(can: Abilities) -> list[Op]:
    def fitted(op: Op) -> Op:
        if op.name in can.also_sync:  # solo, as twins need not guard against each other
            op = replace(op, pools={**op.pools, "sync": (False, True)}, solo=(*op.solo, "sync"))
        return op

    return [fitted(op) for op in choices.OPS if op.name not in can.lacks]


def _as_serialized(leaf: Any) -> Any:
    return leaf.encode(errors="replace").decode() if isinstance(leaf, str) else leaf
