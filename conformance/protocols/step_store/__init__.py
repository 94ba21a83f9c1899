"""pydantic-ai-harness' `StepStore`.

Left open by the harness, and so not checked: registering a run twice, writing to one that is not
registered, the order of unresolved effects and of runs that start together, and whether a snapshot
is kept that arrives after a later one. pydantic writes NaN and infinity as null on purpose.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from conformance.core.scenario import Scenario, Step, step
from conformance.core.subject import UsageError
from conformance.core.values import same, show, source
from conformance.core.violations import Violation
from conformance.protocols import frameworks, promises
from conformance.protocols.step_store import choices, model
from conformance.protocols.step_store.model import Run, Runs
from conformance.stores import pools
from conformance.stores.commands import LentCaller
from conformance.stores.spec import Call, Caller, Op, Serials, Spec
from conformance.stores.summaries import count, listing

_RUNS_TOLD = 8
_SHOWN = ("run_id", "tool_call_id", "status", "state", "parent_run_id", "conversation_id")


@dataclass(frozen=True)
class StepStoreSpec(Spec[Runs]):
    noun = "store"
    warm_up = (step("append_event"), step("save_snapshot"), step("record_tool_effect"))
    program = "conformance.protocols.step_store.program:AgentProgram"

    drops_late_snapshots: bool = False

    @classmethod
    async def fit(cls, subject: Any) -> Self:
        frameworks.require_version("pydantic-ai-harness", "0.36")
        if missing := [op.name for op in choices.OPS if not hasattr(subject, op.name)]:
            name = type(subject).__name__
            raise UsageError(
                f"{name} lacks {', '.join(missing)}, which a StepStore needs: add that"
            )
        spec, serials, newest = cls(), Serials(), None
        args = {"key": "fitting", "value": "", **{n: p[0] for n, p in choices.OPS[1].pools.items()}}
        register, first = spec.resolve({}, "save_snapshot", args, serials)
        _, second = spec.resolve({}, "save_snapshot", args, serials)
        read = Call("latest_snapshot", "fitting", {"run_id": "fitting"})
        with frameworks.trying():
            for call in (register, second, first, read):
                newest = await spec.perform(subject, call, LentCaller())
        return cls(drops_late_snapshots=same(newest, second.args["record"]))

    @property
    def ops(self) -> Sequence[Op]:
        return choices.OPS

    @property
    def contenders(self) -> Sequence[Step]:
        return step("append_event"), step("append_event", keyed="repeated"), step("save_snapshot")

    @property
    def rivals(self) -> Sequence[Scenario]:
        """Tools that are called in parallel begin together."""
        begin = step("record_tool_effect")
        return ((begin, begin),)

    @property
    def hard_cases(self) -> Mapping[str, Sequence[Scenario]]:
        return choices.HARD_CASES

    @property
    def native_ids(self) -> Sequence[str]:
        """`StepPersistence` encodes an agent's name and the run's id, in up to 200 characters."""
        return tuple("sp-" + "OTpsaWJyYXJpYW4w" * 12 + ending for ending in ("MTk_A", "MTk_a", "M"))

    @property
    def warnings(self) -> Sequence[str]:
        return frameworks.if_newer("pydantic-ai-harness", 1)

    def empty(self) -> Runs:
        return {}

    def resolve(
        self, state: Runs, op: str, args: Mapping[str, Any], serials: Serials
    ) -> list[Call]:
        return choices.Plan(state, args, serials).calls(op)

    def apply(self, state: Runs, call: Call) -> tuple[Runs, Any]:
        return model.apply(state, call, drops_late_snapshots=self.drops_late_snapshots)

    def looks(self, state: Runs, key: str) -> list[Call]:
        run = {"run_id": key}
        effects = state.get(key, Run()).effects.items()
        settled = [name for name, effect in effects if effect["status"] != "started"]
        return [
            Call("list_events", key, run),
            Call("latest_snapshot", key, run),
            Call("latest_snapshot", key, {**run, "include_interrupted": True}),
            Call("list_unresolved_tool_effects", key, run),
            *(Call("get_tool_effect", key, {**run, "tool_call_id": name}) for name in settled),
            Call("list_runs", key),
        ]

    async def perform(self, subject: Any, call: Call, caller: Caller) -> Any:
        from conformance.protocols.step_store import driver

        return await driver.perform(subject, call, caller)

    def comparable(self, call: Call, got: Any, wanted: Any) -> tuple[Any, Any]:
        if isinstance(got, list) and isinstance(wanted, list):
            if len(got) != len(wanted):
                return count(got, "record"), count(wanted, "record")
            if call.op == "list_runs" and _ids(got) != _ids(wanted) and len(got) <= _RUNS_TOLD:
                return listing("runs", _ids(got)), listing("runs", _ids(wanted))
            if call.op == "list_unresolved_tool_effects":
                return _by_call(got), _by_call(wanted)
        if call.op == "latest_snapshot":
            if got and wanted and got["timestamp"] != wanted["timestamp"]:
                return f"the one of t+{got['timestamp']}", f"the one of t+{wanted['timestamp']}"
            return got, frameworks.allowing(frameworks.as_pydantic_writes, got, wanted)
        return got, wanted

    def describe(self, call: Call) -> str:
        record = call.args.get("record")
        if record is None:
            return source(call.op, **call.args)
        fields = [f"{name}={show(record[name])}" for name in _SHOWN if name in record]
        fields += [f"{n}=t{record[n]:+}" for n in ("timestamp", "started_at") if n in record]
        if "utc_offset" in call.args:
            fields[-1] += f" in UTC{call.args['utc_offset']:+}"
        if "step_index" in record:
            fields.append(f"idempotency_key={record.get('idempotency_key')!r}")
        return f"{call.op}({', '.join(fields)}{_describe_contents(record)})"

    def promise(self, rule: str, call: Call | None) -> str:
        return promises.of_step_store(rule, call)

    def why_only_advice(self, violation: Violation, steps: Scenario) -> str | None:
        return promises.advice_on_step_store(steps)


def _ids(runs: list[Any]) -> list[Any]:
    return [run.get("run_id") for run in runs]


def _by_call(effects: list[Any]) -> list[Any]:
    return sorted(effects, key=lambda effect: str(effect["tool_call_id"]))


def _describe_contents(record: Mapping[str, Any]) -> str:
    """The value that a record holds, if the step chose one."""
    calls = [
        part for each in record.get("messages", ()) for part in each["parts"] if "args" in part
    ]
    if calls and not pools.is_filler(value := calls[-1]["args"]["v"]):
        return f", messages=[... {show(value)} ...]"
    text = record.get("effect_summary", record.get("metadata", {}).get("note"))
    if text is None or text.startswith("text "):
        return ""
    return (
        f", effect_summary={show(text)}"
        if "status" in record
        else f", metadata={show(record['metadata'])}"
    )
