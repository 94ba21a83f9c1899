"""LangGraph's `BaseCheckpointSaver`, through its async methods, or else its sync ones.

The promises are those in the docstrings of `langgraph.checkpoint.base`. Order across namespaces is
left open there, so it is not checked. The serializer turns a lone surrogate into "?" on purpose.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import anyio.to_thread

from conformance.engine.scenario import step
from conformance.engine.values import same
from conformance.storage.spec import Call, Caller, Op, Serials, Spec, source

Place = tuple[str, int]  # a namespace, and a checkpoint's number

_NAMESPACES = ("", "", "", "child:1", "child:1|inner:2")
_METADATA: tuple[dict[str, Any], ...] = (
    {"source": "loop", "step": 1},
    {"source": "input", "step": -1},
    {"source": "loop", "step": 0, "user": ""},
    {"source": "update", "step": 1, "user": "ann", "parents": {"": "x"}},
)
_FILTERS: tuple[Any, ...] = (
    None,
    {"source": "loop"},
    {"step": 0},
    {"source": "loop", "step": 1},
    {"user": ""},
    {},
)
_SPECIAL = {
    "__error__": -1,
    "__interrupt__": -3,
}  # these replace; other writes are kept as first put
_CHANNELS = (["x"], ["y", "x", "y"], ["__error__"], ["__interrupt__"], ["x"] * 12)
_WHICH = ("latest", "first", "middle", "unknown")
_OPS = (
    Op(
        "put",
        {
            "ns": _NAMESPACES,
            "parent": ("latest", "latest", "first", "none"),
            "changes": ("all", "x", "nothing", "empties-y"),
            "metadata": range(len(_METADATA)),
        },
        writes=True,
        takes_value=True,
        retryable=True,
        solo=("changes",),
    ),
    Op(
        "put_writes",
        {
            "ns": _NAMESPACES,
            "to": ("latest", "first"),
            "task": ("t2", "t1", "t3"),
            "channels": range(len(_CHANNELS)),
        },
        writes=True,
        takes_value=True,
        retryable=True,
    ),
    Op("delete_thread", writes=True, overwrites=True),
    Op("get_tuple", {"ns": _NAMESPACES[2:], "id": (None, *_WHICH)}),
    Op(
        "list",
        {
            "ns": (*_NAMESPACES[2:], None),
            "filter": _FILTERS,
            "before": (None, *_WHICH),
            "limit": (None, 1, 2, 11),
        },
        iterates=True,
    ),
)


@dataclass(frozen=True)
class Thread:
    checkpoints: Mapping[Place, Mapping[str, Any]] = field(default_factory=dict)
    writes: Mapping[tuple[Place, str, int], tuple[str, Any]] = field(default_factory=dict)

    def numbers(self, ns: str | None) -> list[int]:
        return sorted(number for space, number in self.checkpoints if ns in (space, None))

    def pick(self, ns: str | None, which: str | None) -> int | None:
        numbers = self.numbers(ns)
        if which == "unknown":
            return 0xFFFF
        if not numbers or which in (None, "none"):
            return None
        return numbers[{"first": 0, "middle": len(numbers) // 2, "latest": -1}[which or ""]]

    def view(self, key: str, place: Place) -> dict[str, Any]:
        pending = sorted(slot[1:] for slot in self.writes if slot[0] == place)
        writes = [[task, *self.writes[place, task, index]] for task, index in pending]
        return {"thread": key, **self.checkpoints[place], "writes": writes}


Threads = Mapping[str, Thread]


@dataclass(frozen=True)
class LangGraphSpec(Spec[Threads]):
    noun = "saver"
    warm_up = (step("put"), step("put_writes"))

    sync_only: bool = False
    version_type: str = "int"

    @classmethod
    async def fit(cls, subject: Any) -> Self:
        version_type = type(subject.get_next_version(None, None)).__name__
        try:
            await subject.aget_tuple(_config("a", ""))
        except NotImplementedError:
            return cls(sync_only=True, version_type=version_type)
        return cls(version_type=version_type)

    @property
    def ops(self) -> Sequence[Op]:
        return _OPS

    @property
    def not_applicable(self) -> Mapping[str, str]:
        rules = ("cancel-is-atomic", "cancel-passes-through", "loop-stays-free")
        return dict.fromkeys(rules if self.sync_only else (), "it has only sync methods")

    def empty(self) -> Threads:
        return {}

    def resolve(
        self, state: Threads, op: str, args: Mapping[str, Any], serials: Serials
    ) -> list[Call]:
        key, ns = args["key"], args.get("ns")
        thread = state.get(key, Thread())
        match op:
            case "put":
                return [Call(op, key, _checkpoint(thread, args, serials))]
            case "put_writes" if (number := thread.pick(ns, args["to"])) is not None:
                channels = _CHANNELS[args["channels"]]
                writes = [(name, args["value"] if i == 0 else i) for i, name in enumerate(channels)]
                return [
                    Call(op, key, {"ns": ns, "id": number, "task": args["task"], "writes": writes})
                ]
            case "put_writes":
                return []
            case "get_tuple":
                return [Call(op, key, {"ns": ns, "id": thread.pick(ns, args["id"])})]
            case "list":
                limit = None if ns is None else args["limit"]  # which ones is open, as order is
                query = {
                    "filter": args["filter"],
                    "before": thread.pick(ns, args["before"]),
                    "limit": limit,
                }
                query = {name: value for name, value in query.items() if value is not None}
                return [Call(op, key, {"ns": ns, **query}, paged=bool(query))]
        return [Call(op, key)]

    def apply(self, state: Threads, call: Call) -> tuple[Threads, Any]:
        key, args = call.key, call.args
        thread = state.get(key, Thread())
        match call.op:
            case "put":
                saved = {name: value for name, value in args.items() if name != "changed"}
                thread = Thread(
                    {**thread.checkpoints, (args["ns"], args["id"]): saved}, thread.writes
                )
                return {**state, key: thread}, [key, args["ns"], args["id"]]
            case "put_writes":
                writes = dict(thread.writes)
                for index, write in enumerate(args["writes"]):
                    slot = (args["ns"], args["id"]), args["task"], _SPECIAL.get(write[0], index)
                    if write[0] in _SPECIAL or slot not in writes:
                        writes[slot] = write
                return {**state, key: Thread(thread.checkpoints, writes)}, None
            case "delete_thread":
                return {other: kept for other, kept in state.items() if other != key}, None
            case "get_tuple":
                place = args["ns"], args["id"] or thread.pick(args["ns"], "latest") or 0
                return state, thread.view(key, place) if place in thread.checkpoints else None
        wanted = args.get("filter", {}).items()
        found = [
            thread.view(key, (ns, number))
            for ns, number in sorted(thread.checkpoints, key=lambda place: -place[1])
            if args["ns"] in (ns, None)
            and number < args.get("before", number + 1)
            and wanted <= thread.checkpoints[ns, number]["metadata"].items()
        ]
        return state, found[: args.get("limit")]

    def looks(self, state: Threads, key: str) -> list[Call]:
        return [Call("list", key, {"ns": None})]

    def comparable(self, call: Call, got: Any, wanted: Any) -> tuple[Any, Any]:
        if call.op == "list":
            if call.args["ns"] is None:
                got, wanted = (sorted(each, key=lambda t: str(t["ns"])) for each in (got, wanted))
            ids = [[each["id"] for each in answer] for answer in (got, wanted)]
            if ids[0] != ids[1]:
                return f"checkpoints {ids[0]}", f"checkpoints {ids[1]}"
        return got, wanted if same(got, wanted) else _without_surrogates(wanted, got)

    def describe(self, call: Call) -> str:
        hidden = ("versions", "changed")
        args = {
            k: v
            for k, v in call.args.items()
            if k not in hidden and v not in ("", None, _METADATA[0])
        }
        return source(("" if self.sync_only else "a") + call.op, call.key, **args)

    async def perform(self, subject: Any, call: Call, caller: Caller) -> Any:
        key, args = call.key, call.args
        config = _config(key, args.get("ns"), args.get("id"))
        match call.op:
            case "put":
                checkpoint = caller.owns(self._native(args))
                changed = {name: checkpoint["channel_versions"][name] for name in args["changed"]}
                parent, metadata = (
                    _config(key, args["ns"], args["parent"]),
                    caller.owns(args["metadata"]),
                )
                return _place(
                    await self._call(subject, "put", parent, checkpoint, metadata, changed)
                )
            case "put_writes":
                await self._call(
                    subject, call.op, config, caller.owns(args["writes"]), args["task"]
                )
            case "delete_thread":
                await self._call(subject, call.op, key)
            case "get_tuple":
                found = caller.owns(await self._call(subject, call.op, config))
                return found and self._view(found)
            case "list":
                query = {name: args[name] for name in ("filter", "limit") if name in args}
                if "before" in args:
                    query["before"] = _config(key, args["ns"], args["before"])
                return [
                    self._view(caller.owns(each))
                    for each in await self._list(subject, config, query, caller)
                ]
        return None

    async def _call(self, subject: Any, method: str, *args: Any) -> Any:
        if self.sync_only:  # LangGraph calls these from worker threads too
            return await anyio.to_thread.run_sync(getattr(subject, method), *args)
        return await getattr(subject, f"a{method}")(*args)

    async def _list(self, subject: Any, config: Any, query: Any, caller: Caller) -> list[Any]:
        if self.sync_only:
            return await anyio.to_thread.run_sync(lambda: list(subject.list(config, **query)))
        found = []
        async for each in subject.alist(config, **query):
            found.append(each)
            await caller.meanwhile()
        return found

    def _native(self, saved: Mapping[str, Any]) -> dict[str, Any]:
        versions = {name: self._version(number) for name, number in saved["versions"].items()}
        return {
            "v": 4,
            "id": _uuid(saved["id"]),
            "ts": "2026-01-02T03:04:05.678901+00:00",
            "channel_values": saved["values"],
            "channel_versions": versions,
            "versions_seen": {"node": dict(versions)},
            "updated_channels": ["x"],
        }

    def _version(self, number: int) -> Any:
        return {"str": f"{number:032}.{0.5:016}", "float": float(number)}.get(
            self.version_type, number
        )

    def _view(self, found: Any) -> dict[str, Any]:
        thread, ns, number = _place(found.config)
        checkpoint = found.checkpoint
        versions = {
            name: int(str(v).split(".")[0]) for name, v in checkpoint["channel_versions"].items()
        }
        view = {
            "thread": thread,
            "ns": ns,
            "id": number,
            "parent": found.parent_config and _place(found.parent_config)[2],
            "values": checkpoint["channel_values"],
            "versions": versions,
            "metadata": found.metadata,
            "writes": [list(write) for write in found.pending_writes or ()],
        }
        # The remaining fields follow from these, so they show only where they differ.
        rest = {
            k: checkpoint.get(k)
            for k, v in self._native(view).items()
            if not same(checkpoint.get(k), v)
        }
        if found.parent_config and _place(found.parent_config)[:2] != [thread, ns]:
            rest["parent_config"] = found.parent_config
        return view | rest


def _checkpoint(thread: Thread, args: Mapping[str, Any], serials: Serials) -> dict[str, Any]:
    key, ns = args["key"], args["ns"]
    parent = thread.pick(ns, args["parent"])
    before = thread.checkpoints.get((ns, parent or 0), {"values": {}, "versions": {}})
    version = serials.next("version", key, ns)
    changes = {"all": ["x", "y"], "x": ["x"], "nothing": [], "empties-y": ["y"]}[args["changes"]]
    values = {name: value for name, value in before["values"].items() if name not in changes}
    if args["changes"] != "empties-y":
        values |= {name: args["value"] if name == "x" else version for name in changes}
    return {
        "ns": ns,
        "id": serials.next("checkpoint", key),
        "parent": parent,
        "values": values,
        "versions": before["versions"] | dict.fromkeys(changes, version),
        "changed": changes,
        "metadata": _METADATA[args["metadata"]],
    }


def _uuid(number: int) -> str:
    return f"1f000000-0000-6000-8000-{number:012x}"


def _config(thread: str, ns: str | None, number: int | None = None) -> dict[str, Any]:
    place = {"thread_id": thread, "checkpoint_ns": ns, "checkpoint_id": number and _uuid(number)}
    return {"configurable": {name: value for name, value in place.items() if value is not None}}


def _place(config: Any) -> list[Any]:
    place = config["configurable"]
    return [place["thread_id"], place["checkpoint_ns"], int(str(place["checkpoint_id"])[-12:], 16)]


def _without_surrogates(wanted: Any, got: Any) -> Any:
    if isinstance(wanted, str):
        return wanted if wanted == got else wanted.encode(errors="replace").decode()
    if isinstance(wanted, dict) and isinstance(got, dict):
        return {key: _without_surrogates(value, got.get(key)) for key, value in wanted.items()}
    if isinstance(wanted, list) and isinstance(got, list) and len(got) == len(wanted):
        return list(map(_without_surrogates, wanted, got))
    return wanted
