"""The operations, and the calls that each step stands for, with the keys that a run would make."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from conformance.core.scenario import step
from conformance.protocols.step_store.model import Record, Run, Runs
from conformance.stores import pools
from conformance.stores.spec import Call, Op, Serials

_TICK = 0.125  # seconds between records
_KEYS = ("new", "none", "repeated")
_CLOCKS = ("later", "tied", "earlier")
_KINDS = ("model_request_started", "tool_call_failed", "run_started", "run_completed")
_BIG = 70_000  # bytes: past the size at which the built-in stores move a part out of its snapshot
OPS = (
    Op(
        "append_event",
        {"kind": _KINDS, "keyed": _KEYS, "clock": _CLOCKS},
        writes=True,
        takes_value=True,
        retryable=True,
        text_only=True,
    ),
    Op(
        "save_snapshot",
        {
            "state": ("complete", "interrupted"),
            "keyed": _KEYS,
            "clock": _CLOCKS[::2],
            "history": ("longer", "rewritten", "empty", "image", "instructions"),
        },
        writes=True,
        takes_value=True,
        overwrites=True,
        retryable=True,
    ),
    Op(
        "record_tool_effect",
        {"call": ("new", "last", "first"), "status": ("started", "completed", "failed")},
        writes=True,
        takes_value=True,
        overwrites=True,
        retryable=True,
        text_only=True,
    ),
    Op("register_run", {"conversation": ("c1", "c10", None), "clock": _CLOCKS[::2]}, writes=True),
    Op("list_events"),
    Op("latest_snapshot", {"include_interrupted": (False, True)}),
    Op("get_tool_effect", {"call": ("last", "first", "new")}),
    Op("list_unresolved_tool_effects"),
    Op("get_run"),
    Op("list_runs", {"children": (False, True), "conversation": (None, "c1", "c10", "c")}),
)

_EVENT, _SAVE, _CHILD = step("append_event"), step("save_snapshot"), step("register_run")
_EFFECT = step("record_tool_effect")
_FINISH = _EFFECT.but(call="last", status="completed")
_MANY = 105  # past a page
_AGAIN = step("retry", which=-1)  # as a durable run does after a failure, with the same key
HARD_CASES = {
    "reads-match-writes": (
        (step("repeat", _SAVE, times=12), step("look"), step("retry", which=1)),
        (_SAVE, step("repeat", _SAVE.but(state="interrupted"), times=26)),
        (_SAVE.but(state="interrupted"),),
        (_SAVE.but(keyed="none"), _SAVE.but(keyed="none")),
        (step("repeat", step("append_event", keyed="none"), times=2),),
        (_EFFECT, _EFFECT, _EFFECT.but(call="first", status="failed"), _EFFECT.but(call="first")),
        (_CHILD, _CHILD.but(utc_offset=-5), _CHILD.but(utc_offset=9)),
        (step("repeat", _EVENT, times=_MANY), step("retry")),
        (step("repeat", _EFFECT, times=_MANY),),
        (step("repeat", _CHILD, times=_MANY), step("look"), step("list_runs", conversation="c1")),
    ),
    "survives-kill": (
        *(
            (write, step("kill", write, changes=changes), _AGAIN)
            for write, changes in product((_EVENT, _SAVE), (1, 2))
        ),
        *(
            (_EFFECT, step("kill", write, changes=changes))
            for write, changes in product((_EFFECT, _FINISH), (1, 2))
        ),
    ),
    "survives-full-disk": (
        *((write, step("full_disk", write, file=99), _AGAIN) for write in (_EVENT, _SAVE)),
        (_EFFECT, step("full_disk", _FINISH, file=99)),
    ),
    # A write that replaces a record has something to lose.
    "cancel-is-atomic": tuple((_EFFECT, step("cancel", _FINISH, at=at)) for at in range(1, 7)),
}


@dataclass
class Plan:
    runs: Runs
    args: Mapping[str, Any]
    serials: Serials

    def __post_init__(self) -> None:
        self.key: str = self.args["key"]
        self.run = self.runs.get(self.key, Run())

    def calls(self, op: str) -> list[Call]:
        writes = {
            "append_event": self._event,
            "save_snapshot": self._snapshot,
            "record_tool_effect": self._effect,
            "register_run": self._child,
        }
        if op not in writes:
            return [self._read(op)]
        # A run registers before it writes, so a store may count on that.
        first = [] if self.run.record else [self._registration()]
        args = {"record": _set_only(writes[op]()), "utc_offset": self.args.get("utc_offset")}
        return [*first, Call(op, self.key, _set_only(args))]

    def _read(self, op: str) -> Call:
        query: dict[str, Any] = {"run_id": self.key}
        match op:
            case "latest_snapshot" if self.args["include_interrupted"]:
                query["include_interrupted"] = True
            case "get_tool_effect":
                query["tool_call_id"] = self._known_call() or "call_0"
            case "list_runs":
                parent = self.key if self.args["children"] else None
                filters = {"parent_run_id": parent, "conversation_id": self.args["conversation"]}
                return Call(op, self.key, _set_only(filters), paged=any(filters.values()))
        return Call(op, self.key, query)

    def _registration(self) -> Call:
        record = {"run_id": self.key, "started_at": self._now(), "metadata": {}}
        return Call("register_run", self.key, {"record": record, "unless_there": True})

    def _child(self) -> Record:
        """A delegate's run, with an id of its own, as stores differ over registering one twice."""
        number = self.serials.next("child")
        return {
            "run_id": f"child-{999 - number}",
            "parent_run_id": self.key,
            "conversation_id": self.args["conversation"],
            "agent_name": "helper",
            "metadata": {"note": f"text {number}"},
            "started_at": self._now() * (-1 if self.args["clock"] == "earlier" else 1),
            "registration_id": f"00000000-0000-4000-8000-{number:012}",
        }

    def _event(self) -> Record:
        number, kind = self.serials.next("event", self.key), self.args["kind"]
        text, last = pools.text_for(self.args["value"], number), self.run.events[-1:]
        event = self._stamped(last[0] if last else None, number, kind + ":")
        if kind == "tool_call_failed":
            event |= {"tool_call_id": f"call_{number}", "tool_name": "tool", "error": text}
            event |= {"conversation_id": "c1", "parent_run_id": "parent", "agent_name": "agent"}
        return event | {"kind": kind, "metadata": {"note": text}}

    def _snapshot(self) -> Record:
        number, state = self.serials.next("snapshot", self.key), self.args["state"]
        snapshot = self._stamped(self.run.newest, number, state)
        if state == "interrupted":
            snapshot |= {"conversation_id": "c1", "parent_run_id": "parent", "agent_name": "agent"}
        return snapshot | {"state": state, "messages": self._history(number)}

    def _stamped(self, last: Record | None, number: int, label: str) -> dict[str, Any]:
        """What events and snapshots share. Neither time nor `step_index` gives their order."""
        at, index = self._now(), number
        if last and self.args["clock"] != "later":
            earlier = self.args["clock"] == "earlier"
            at, index = (last["timestamp"] - _TICK * earlier, last["step_index"] * (not earlier))
        new = f"{number}:{index}:{label}"
        keys = {"new": new, "none": None, "repeated": last and last.get("idempotency_key")}
        key = keys[self.args["keyed"]]
        return {"run_id": self.key, "step_index": index, "timestamp": at, "idempotency_key": key}

    def _history(self, number: int) -> list[Record]:
        how, value = self.args["history"], self.args["value"]
        if how == "empty":
            return []
        earlier = self.run.newest["messages"][:8] if self.run.newest and how != "rewritten" else []
        prompt: Any = pools.text_for(value, number)
        if how == "image":
            prompt = [prompt, {"data": bytes([number % 256, 0]) * (_BIG // 2)}]
        tool = {"tool_name": "tool", "tool_call_id": f"call_{number}"}
        asked = {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": prompt}]}
        call = {"part_kind": "tool-call", **tool, "args": {"v": value}}
        result = {"part_kind": "tool-return", **tool, "content": {"v": value}}
        turn: list[Record] = [
            asked
            | ({"instructions": f"{number}. Be kind. " * 99} if how == "instructions" else {}),
            {"kind": "response", "parts": [{"part_kind": "text", "content": "so"}, call]},
            {"kind": "request", "parts": [result]},
        ]
        whole_turns = earlier[: len(earlier) // 3 * 3]
        return [*whole_turns, *turn[: 2 if self.args["state"] == "interrupted" else 3]]

    def _effect(self) -> Record:
        """A later record of a call keeps its start and its key, as in the harness."""
        number, status = self.serials.next("effect", self.key), self.args["status"]
        call_id = self._known_call() or f"call_{number}"
        prior = self.run.effects.get(call_id, {})
        begins = not prior or (status == "started" and prior["status"] != "started")
        # The tool's own key for its effect, which is no reason to drop a record.
        key = "issue-7::label" if self.args["call"] != "first" else None
        return {
            "run_id": self.key,
            "tool_call_id": call_id,
            "tool_name": "tool",
            "status": status,
            "started_at": prior.get("started_at") or self._now(),
            "ended_at": None if status == "started" else self._now(),
            "idempotency_key": key if begins else key or prior.get("idempotency_key"),
            "effect_summary": pools.text_for(self.args["value"], number),
        }

    def _known_call(self) -> str | None:
        known = list(self.run.effects)
        if not known or self.args["call"] == "new":
            return None
        return known[0 if self.args["call"] == "first" else -1]

    def _now(self) -> float:
        return self.serials.next("time") * _TICK


def _set_only(record: Record) -> dict[str, Any]:
    return {name: value for name, value in record.items() if value is not None}
