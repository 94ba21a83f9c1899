"""What a step store must answer. Records are plain dicts, without the fields that are unset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from conformance.stores.spec import Call

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Run:
    record: Record | None = None
    events: tuple[Record, ...] = ()
    newest: Record | None = None  # of the snapshots, only these two can be read
    newest_complete: Record | None = None
    snapshot_keys: frozenset[str] = frozenset()
    effects: Mapping[str, Record] = field(default_factory=dict)


Runs = Mapping[str, Run]


def apply(runs: Runs, call: Call, *, drops_late_snapshots: bool) -> tuple[Runs, Any]:
    if "record" not in call.args:
        return runs, _answer(runs, call)
    record = call.args["record"]
    run = runs.get(record["run_id"], Run())
    match call.op:
        case "register_run":
            run = replace(run, record=run.record or record)
        case "append_event":
            run = _with_event(run, record)
        case "save_snapshot":
            run = _with_snapshot(run, record, drops_late_snapshots)
        case "record_tool_effect":
            run = replace(run, effects={**run.effects, record["tool_call_id"]: record})
    return {**runs, record["run_id"]: run}, None


def _with_event(run: Run, event: Record) -> Run:
    key = event.get("idempotency_key")
    repeated = key and any(each.get("idempotency_key") == key for each in run.events)
    return run if repeated else replace(run, events=(*run.events, event))


def _with_snapshot(run: Run, snapshot: Record, drops_late: bool) -> Run:
    if key := snapshot.get("idempotency_key"):
        late = any(_place(key) < _place(earlier) for earlier in run.snapshot_keys)
        if key in run.snapshot_keys or (late and drops_late):
            return run
        run = replace(run, snapshot_keys=run.snapshot_keys | {key})
    complete = snapshot if snapshot["state"] == "complete" else run.newest_complete
    return replace(run, newest=snapshot, newest_complete=complete)


def _place(snapshot_key: str) -> int:
    return int(snapshot_key.split(":")[0])


def _answer(runs: Runs, call: Call) -> Any:
    args = call.args
    if call.op == "list_runs":
        records = [run.record for run in runs.values() if run.record]
        matching = [each for each in records if args.items() <= each.items()]
        return sorted(matching, key=lambda each: each["started_at"])
    run = runs.get(args["run_id"], Run())
    match call.op:
        case "get_run":
            return run.record
        case "list_events":
            return list(run.events)
        case "latest_snapshot":
            return run.newest if args.get("include_interrupted") else run.newest_complete
        case "get_tool_effect":
            return run.effects.get(args["tool_call_id"])
    return [effect for effect in run.effects.values() if effect["status"] == "started"]
