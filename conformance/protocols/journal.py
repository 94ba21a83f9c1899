"""`conformance.seams.Journal`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from conformance.core.scenario import Step, step
from conformance.core.values import source
from conformance.seams import JournalEvent
from conformance.stores.spec import Call, Caller, Op, Serials, Spec
from conformance.stores.summaries import numbering

Entry = dict[str, Any]
Logs = Mapping[str, tuple[Entry, ...]]

_DEFAULT_LIMIT = 100
_SCOPES = {
    "none": None,
    "i1": {"invocationId": "i1"},
    "i2": {"invocationId": "i2", "relatedInvocationIds": []},
    "i10": {"invocationId": "i10", "relatedInvocationIds": ["i20"]},
    "i2-with-i1": {"invocationId": "i2", "relatedInvocationIds": ["i3", "i1"]},
    "i1-with-i1": {"invocationId": "i1", "relatedInvocationIds": ["i1"]},
    "only-related": {"relatedInvocationIds": ["i1"]},
}
_PLACES = ("0", "1", "2", "middle", "last-1", "last", "last+1", "last+9", "9999")
_OPS = (
    Op(
        "append",
        {
            "scope": tuple(_SCOPES),
            "level": ("info", "debug", "warn", "error"),
            "type": ("noted", "run_completed", "app.Custom-type"),
            "shape": ("value", "value", "value", "empty", "mentions-i1"),
        },
        writes=True,
        takes_value=True,
        retryable=True,
    ),
    Op(
        "read_events",
        {
            "cursor": (None, *(f"{side} {at}" for side in ("after", "before") for at in _PLACES)),
            "limit": (None, 1, 2, 3, 10, 101, 500),
            "invocation_id": (None, None, "i1", "i2", "i", "", "I1", "i_", "%"),
        },
    ),
)
# A full page that does change, and so must not be cached.
_LATEST = step("read_events", cursor="before 9999", limit=1)


@dataclass(frozen=True)
class JournalSpec(Spec[Logs]):
    noun = "journal"
    warm_up = (step("append"),)
    far_back = (step("append", scope="i2-with-i1"),)
    hard_cases = frozendict({"paging-is-exact": [(*warm_up, _LATEST, *warm_up, _LATEST)]})

    subscribes: bool = False

    @classmethod
    async def fit(cls, subject: Any) -> Self:
        return cls(subscribes=callable(getattr(subject, "subscribe", None)))

    @property
    def newest_page(self) -> Step:
        return step("read_events", cursor="before last+1", limit=3)

    @property
    def ops(self) -> Sequence[Op]:
        return _OPS

    def empty(self) -> Logs:
        return {}

    def resolve(
        self, state: Logs, op: str, args: Mapping[str, Any], serials: Serials
    ) -> list[Call]:
        key = args["key"]
        if op == "append":
            event = {"type": args["type"], "payload": _payload(args)}
            return [
                Call(op, key, event | ({} if args["level"] == "info" else {"level": args["level"]}))
            ]
        query = {name: args[name] for name in ("limit", "invocation_id") if args[name] is not None}
        if args["cursor"]:
            side, place = args["cursor"].split()
            query[f"{side}_seq"] = _position(place, len(state.get(key, ())))
        return [Call(op, key, query, paged=bool(query) or len(state.get(key, ())) > _DEFAULT_LIMIT)]

    def apply(self, state: Logs, call: Call) -> tuple[Logs, Any]:
        log, args = state.get(call.key, ()), call.args
        if call.op == "append":
            entry = {"seq": len(log) + 1, "run_id": call.key, "level": "info", **args}
            return {**state, call.key: (*log, entry)}, entry
        limit, before = args.get("limit", _DEFAULT_LIMIT), args.get("before_seq")
        entries = log[args.get("after_seq", 0) :] if before is None else log[: max(before - 1, 0)]
        if "invocation_id" in args:
            entries = tuple(each for each in entries if args["invocation_id"] in _invocations(each))
        return state, list(entries[:limit] if before is None else entries[-limit:])

    def looks(self, state: Logs, key: str) -> list[Call]:
        starts = range(_DEFAULT_LIMIT, len(state.get(key, ())) + 1, _DEFAULT_LIMIT)
        return [
            Call("read_events", key),
            *(Call("read_events", key, {"after_seq": n}) for n in starts),
        ]

    async def perform(self, subject: Any, call: Call, caller: Caller) -> Any:
        args = dict(call.args)
        if call.op == "append":
            kind, payload = args.pop("type"), caller.owns(args.pop("payload"))
            return caller.owns(await subject.append(call.key, kind, payload, **args))
        page = caller.owns(await subject.read_events(call.key, **args))
        return list(page) if isinstance(page, Sequence) else page

    def describe(self, call: Call) -> str:
        args = dict(call.args)
        positional = [args.pop(name) for name in ("type", "payload") if name in args]
        return source(call.op, call.key, *positional, **args)

    def comparable(self, call: Call, got: Any, wanted: Any) -> tuple[Any, Any]:
        if not isinstance(got, list):
            return _entry(got), wanted
        got = [_entry(event) for event in got]
        if _seqs(got) != _seqs(wanted):
            return numbering(_seqs(got)), numbering(_seqs(wanted))
        return got, wanted

    def misnumbered(self, call: Call, got: Any, wanted: Any) -> bool:
        if call.op == "append":
            return bool(getattr(got, "seq", wanted["seq"]) != wanted["seq"])
        if call.args or not isinstance(got, list):
            return False
        seqs = _seqs([_entry(event) for event in got])
        return set(seqs) != set(range(1, len(seqs) + 1))

    def witness(self, memory: dict[Any, Any], call: Call, got: Any) -> str | None:
        for event in got if isinstance(got, list) else [got]:
            if not isinstance(event.timestamp, datetime) or event.timestamp.utcoffset() is None:
                return f"timestamp {event.timestamp!r} is not an aware datetime"
            if not isinstance(event.id, str):
                return f"id {event.id!r} is not a string"
            stamp = event.id, event.timestamp
            first = memory.setdefault((event.run_id, event.seq), stamp)
            if first != stamp:
                was, now = (f"id {id!r} at {time.isoformat()}" for id, time in (first, stamp))
                return f"event {event.seq} changed: it had {was}, and now has {now}"
            if (owner := memory.setdefault((event.run_id, event.id), event.seq)) != event.seq:
                return f"events {owner} and {event.seq} share the id {event.id!r}"
        return None


def _payload(args: Mapping[str, Any]) -> Entry:
    if args["shape"] == "empty":
        return {}
    payload = {"v": args["value"]} | ({"invocationId": "i1"} if args["shape"] != "value" else {})
    return payload | ({"eventScope": _SCOPES[args["scope"]]} if _SCOPES[args["scope"]] else {})


def _position(place: str, last: int) -> int:
    if place.startswith("last"):
        return max(last + int(place[4:] or 0), 0)
    return last // 2 if place == "middle" else int(place)


def _invocations(entry: Entry) -> list[str]:
    scope = entry["payload"].get("eventScope", {})
    return [scope.get("invocationId"), *scope.get("relatedInvocationIds", ())]


def _entry(event: Any) -> Any:
    if not isinstance(event, JournalEvent):
        return event
    return {name: getattr(event, name) for name in ("seq", "run_id", "level", "type", "payload")}


def _seqs(entries: list[Any]) -> list[Any]:
    return [entry.get("seq") if isinstance(entry, dict) else entry for entry in entries]
