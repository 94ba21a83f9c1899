"""`conformance.seams.Store`."""

from collections.abc import Mapping, Sequence
from typing import Any

from conformance.core.scenario import Step, step
from conformance.core.values import show
from conformance.seams import (
    ActionOutcome,
    ActionStatus,
    Intent,
    IntentKind,
    Message,
    ModelCallResult,
    ModelReply,
    Record,
    ReplayPolicy,
    RunFinished,
    RunStarted,
    SeqConflict,
    StepCompleted,
    StepRecord,
    StopReason,
)
from conformance.stores.spec import Call, Caller, Op, Refused, Serials, Spec
from conformance.stores.summaries import count

Logs = Mapping[str, tuple[Record, ...]]

_CONFLICT = Refused("SeqConflict")
_OPS = (
    Op(
        "append",
        {
            "record": ("step", "started", "intent", "reply", "garbled", "finished", "cancelled"),
            "seq": ("next", "next", "next", "last", "gap", "first", "zero", "negative"),
        },
        writes=True,
        takes_value=True,
        retryable=True,
    ),
    Op("read"),
)


class StoreSpec(Spec[Logs]):
    noun = "store"
    warm_up = (step("append"),)

    @property
    def ops(self) -> Sequence[Op]:
        return _OPS

    @property
    def contenders(self) -> Sequence[Step]:
        return step("append", seq="last"), step("append")

    def empty(self) -> Logs:
        return {}

    def resolve(
        self, state: Logs, op: str, args: Mapping[str, Any], serials: Serials
    ) -> list[Call]:
        if op == "read":
            return self.looks(state, args["key"])
        length = len(state.get(args["key"], ()))
        places = {"next": length + 1, "last": length, "gap": length + 2}
        seq = (places | {"first": 1, "zero": 0, "negative": -1})[args["seq"]]
        record = _record(args["record"], args["value"], serials.next("record"))
        return [Call(op, args["key"], {"seq": seq, "record": record})]

    def apply(self, state: Logs, call: Call) -> tuple[Logs, Any]:
        log = state.get(call.key, ())
        if call.op == "read":
            return state, list(log)
        if call.args["seq"] != len(log) + 1:
            return state, _CONFLICT
        return {**state, call.key: (*log, call.args["record"])}, "accepted"

    def looks(self, state: Logs, key: str) -> list[Call]:
        return [Call("read", key)]

    async def perform(self, subject: Any, call: Call, caller: Caller) -> Any:
        if call.op == "read":
            records = caller.owns(await subject.read(call.key))
            return list(records) if isinstance(records, Sequence) else records
        try:
            await subject.append(call.key, call.args["seq"], caller.owns(call.args["record"]))
        except SeqConflict:
            return _CONFLICT
        return "accepted"

    def describe(self, call: Call) -> str:
        if call.op == "read":
            return super().describe(call)
        record = call.args["record"]
        text = show(record)
        if isinstance(record, StepCompleted) and record.step.tool_arguments:
            text = f"StepCompleted(..., tool_arguments={show(record.step.tool_arguments)})"
        return f"append({show(call.key)}, {call.args['seq']}, {text})"

    def comparable(self, call: Call, got: Any, wanted: Any) -> tuple[Any, Any]:
        if isinstance(got, list) and len(got) != len(wanted):
            return count(got, "record"), count(wanted, "record")
        return got, wanted

    def misnumbered(self, call: Call, got: Any, wanted: Any) -> bool:
        return call.op == "append"


def _record(kind: str, value: Any, number: int) -> Record:
    text = value if isinstance(value, str) else f"text {number}"
    match kind:
        case "started":
            messages = (Message(role="system", content=text), Message(role="user", content="hi"))
            return RunStarted(parameters={"model.name": text, "sink.x": ""}, messages=messages)
        case "intent":
            replay = ReplayPolicy.SAFE if number % 2 else ReplayPolicy.NEVER
            return Intent(step_index=number, kind=IntentKind.ACTION, call_id=text, replay=replay)
        case "reply":
            return ModelCallResult(step_index=number, reply=ModelReply(content=text))
        case "garbled":
            failed = StepRecord(index=number, raw_output=text, parse_ok=False, parse_error=text)
            return StepCompleted(step=failed)
        case "finished":
            return RunFinished(stop_reason=StopReason.FINISHED, answer=text)
        case "cancelled":
            return RunFinished(stop_reason=StopReason.CANCELLED)
    done = StepRecord(
        index=number,
        raw_output=text,
        parse_ok=True,
        tool_name="tool",
        tool_arguments={"v": value},
        observation="refused",
        action_status=ActionStatus.REJECTED,
        step_wall_ms=number,
    )
    outcome = ActionOutcome(status=ActionStatus.REJECTED, observation=text)
    return StepCompleted(step=done, outcome=outcome)
