"""The operations, and the calls that each step stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from conformance.core.scenario import step
from conformance.protocols.adk_session.model import Service
from conformance.stores import pools
from conformance.stores.spec import Call, Op, Serials

OWNERS = (("app", "ann"), ("app", "ann_b"), ("app_ann", "b"), ("shop", "ann"))
TICK = 0.125  # seconds between events: several to a second, yet exact in milliseconds

_LONG = 16  # events, past which an append loads only the newest, as `RunConfig` lets a runner do
_OWNER = range(len(OWNERS))
_DELTAS = ("every-scope", "own", "none", "temp", "dict", "null", "other-names")
_EVENTS = ("text", "call", "response", "image", "error", "partial")
OPS = (
    Op(
        "append_event",
        {
            "owner": (0, 0, 0, *_OWNER),
            "event": _EVENTS,
            "delta": _DELTAS,
            "through": ("new-copy", "used-copy", "recent-copy"),
        },
        writes=True,
        takes_value=True,
    ),
    Op("append_events", {"event": _EVENTS[::5], "delta": ("every-scope", "temp")}, writes=True),
    Op("create_session", {"owner": _OWNER, "delta": _DELTAS[:4]}, writes=True, takes_value=True),
    Op("delete_session", {"owner": _OWNER}, writes=True, overwrites=True),
    Op(
        "get_session",
        {
            "recent": (None, 1, 0, 2, 11, 1000),
            "after": (None, "middle", "last", "between", "past-the-end"),
        },
    ),
    Op("list_sessions", {"owner": _OWNER, "users": ("one", "all")}),
    Op("get_user_state", {"owner": _OWNER}),
)

_APPEND, _CREATE = step("append_event"), step("create_session")
# Names that a careless test for a scope, or a path into a document, would take apart.
_NAMES = ("user:user:score", "app:page:size", "username", "apples", "temperature", "a:b", "a.b")
_USERS = ("ann", "Ann", "a.b@c.org", "a_b@c.org", "a_b_c_org", "1", "01")
HARD_CASES = {
    "reads-match-writes": (
        (step("create_session", unnamed=True),),
        (_APPEND, _APPEND.but(delta="dict"), _APPEND.but(delta="dict")),
        (*(_CREATE.but(owner=n) for n in _OWNER), _APPEND, step("list_sessions", users="all")),
        (_CREATE, _CREATE.but(key="b"), step("list_sessions", after_an_append=True)),
        (step("repeat", _CREATE.but(numbered=True), times=105), step("list_sessions")),
        tuple(_APPEND.but(state_key=name) for name in _NAMES),
        (_APPEND, step("delete_session"), _CREATE),
        (_APPEND, _APPEND.but(meanwhile="delete")),
        (_APPEND, _APPEND.but(stamp="tied")),
        (_APPEND, _APPEND.but(stamp="earlier")),
    ),
    "ids-stay-apart": (
        tuple(each.but(user=user) for each in (_APPEND, step("list_sessions")) for user in _USERS),
    ),
    "concurrent-calls-serialize": (
        (_APPEND, _APPEND.but(meanwhile="later"), step("look"), _APPEND),
        # Deleted before the last look, so that the order of such events is not judged here.
        (_APPEND, _APPEND.but(meanwhile="earlier"), step("delete_session")),
        (_APPEND, _APPEND.but(meanwhile="tied"), step("delete_session")),
    ),
}


@dataclass
class Plan:
    service: Service
    args: Mapping[str, Any]
    serials: Serials

    def __post_init__(self) -> None:
        app, user = OWNERS[self.args.get("owner", 0)]
        self.owner = self.args.get("app", app), self.args.get("user", user)
        self.stored = self.service.sessions.get((*self.owner, self.args["key"]))
        self.times = [event["at"] for event in self.stored.events] if self.stored else []

    def calls(self, op: str) -> list[Call]:
        match op:
            case "append_event" | "append_events":
                return self._append(op)
            case "create_session" if self.args.get("unnamed"):
                return [self._call(op, unnamed=True)]
            case "create_session" if self.args.get("numbered"):
                return [self._create(None, session_id=f"n{self.serials.next('numbered')}")]
            case "create_session":
                return [self._create(_delta(self.args, self.serials.next("event")) or None)]
            case "get_session":
                config = {"num_recent_events": self.args["recent"], "after_timestamp": self._since}
                config = {name: value for name, value in config.items() if value is not None}
                return [replace(self._call(op, **config), paged=bool(config))]
            case "list_sessions" if self.args.get("after_an_append"):
                return [*self._append("append_event"), self._call(op, newest=True)]
            case "list_sessions" if self.args["users"] == "all":
                return [self._call(op, owner=(self.owner[0], None))]
        return [self._call(op)]

    def _call(self, op: str, **args: Any) -> Call:
        call = Call(op, self.args["key"], {"owner": self.owner, **args})
        if self.owner in OWNERS:
            return call
        odd = not self.stored and not all(map(pools.must_accept_id, self.owner))
        return replace(call, tests="ids-stay-apart", unusual=odd)

    def _create(self, state: Any, **args: Any) -> Call:
        revision = f"created {self.serials.next('session')}"
        return self._call("create_session", state=state, revision=revision, **args)

    def _load(self, copy: str) -> Call:
        recent = self.args.get("through") == "recent-copy" or len(self.times) > _LONG
        return self._call("get_session", into=copy, **({"num_recent_events": 1} if recent else {}))

    def _append(self, op: str) -> list[Call]:
        def append(op: str, copy: str, *events: Any, last_use: bool = True) -> Call:
            return self._call(op, copy=copy, events=events, last_use=last_use)

        copy = self._new_copy()
        calls = [self._load(copy) if self.stored else self._create(None, into=copy)]
        meanwhile = self.args.get("meanwhile")
        if meanwhile == "delete":
            calls.append(self._call("delete_session"))
        elif meanwhile:  # a rival gets in first, with an event stamped as it says
            rival = self._new_copy()
            calls += [self._load(rival), append(op, rival, self._event(stamp=meanwhile))]
            calls[-1] = replace(calls[-1], tests="concurrent-calls-serialize")
        elif self.args.get("through") == "used-copy":
            calls.append(append(op, copy, self._event(), last_use=False))
        batch = [self._event()] if op == "append_events" else []
        return [*calls, append(op, copy, *batch, self._event(**self.args))]

    def _new_copy(self) -> str:
        return f"s{self.serials.next('copy')}"

    @property
    def _since(self) -> float | None:
        if self.args["after"] is None:
            return None
        middle, last = (self.times[len(self.times) // 2], self.times[-1]) if self.times else (0, 0)
        edges = {"between": middle + TICK / 2, "past-the-end": last + TICK}
        return float({"middle": middle, "last": last, **edges}[self.args["after"]])

    def _event(self, **args: Any) -> dict[str, Any]:
        number, stamp = self.serials.next("event"), args.get("stamp")
        at = number * TICK
        if self.times and stamp in ("tied", "earlier"):
            at = self.times[-1] - (TICK if stamp == "earlier" else 0)
        fields = _fields(args.get("event", "text"), args.get("value"), number)
        return {"id": f"e{number}", "at": at, "state_delta": _delta(args, number), **fields}


def _delta(args: Mapping[str, Any], number: int) -> dict[str, Any]:
    value = args.get("value", number)
    if "state_key" in args:
        return {args["state_key"]: value}
    deltas: dict[str, dict[str, Any]] = {
        "every-scope": {"x": value, "user:x": -number, "app:y": number},
        "other-names": {"z": value, "user:z": -number, "app:z": number},
        "own": {"y": value},
        "none": {},
        "temp": {"temp:x": value, "y": number},
        "dict": {name: {f"k{number}": value} for name in ("x", "user:x", "app:y")},
        "null": {"x": None, "user:x": None, "app:y": None},
    }
    return deltas[args.get("delta", "own")]


def _fields(kind: str, value: Any, number: int) -> dict[str, Any]:
    text, call_id = pools.text_for(value, number), f"adk-{number}"
    base = {"invocation_id": f"e-{number // 3}", "author": "agent"}

    def saying(role: str, **part: Any) -> dict[str, Any]:
        return {**base, "content": {"role": role, "parts": [part]}}

    match kind:
        case "call":
            call = {"id": call_id, "name": "tool", "args": {"v": value}}
            more = {"long_running_tool_ids": [call_id], "branch": "agent.helper"}
            return saying("model", function_call=call, thought_signature=b"\xff\x00sign") | more
        case "response":
            response = {"id": call_id, "name": "tool", "response": {"v": value}}
            actions = {"artifact_delta": {"a.txt": 0}, "transfer_to_agent": "helper"}
            return saying("user", function_response=response) | {"actions": actions}
        case "image":
            return saying("model", inline_data={"mime_type": "image/png", "data": b"\x89PNG\x00"})
        case "error":
            error = {"error_code": "SAFETY", "error_message": f"no: {text}", "turn_complete": True}
            return base | error | {"custom_metadata": {"v": value}}
        case "partial":
            return saying("model", text=text) | {"partial": True}
    return saying("user", text=text) | {"author": "user"}
