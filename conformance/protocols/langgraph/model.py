"""What a saver holds, and what each call should answer. Checkpoints and tasks are small numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from conformance.stores.spec import Call

Place = tuple[str, int]  # a namespace, and a checkpoint
Slot = tuple[str, int, int]  # a task's path, the task, and an index: the documented sort key

# A write to one of these replaces the task's last. Any other write is kept as it was first put.
SPECIAL = {"__error__": -1, "__interrupt__": -3, "__resume__": -4}


@dataclass(frozen=True)
class Thread:
    checkpoints: Mapping[Place, Mapping[str, Any]] = field(default_factory=dict)
    writes: Mapping[Place, Mapping[Slot, tuple[str, Any]]] = field(default_factory=dict)
    removed: frozenset[Place] = frozenset()  # their children may go on naming them, or not
    copy_of: str | None = None

    def ids(self, ns: str | None) -> list[int]:
        return sorted(number for space, number in self.checkpoints if ns in (space, None))

    def without(self, doomed: Callable[[Place], bool]) -> Thread:
        gone = set(filter(doomed, self.checkpoints))
        return replace(
            self,
            checkpoints={p: saved for p, saved in self.checkpoints.items() if p not in gone},
            writes={p: writes for p, writes in self.writes.items() if p not in gone},
            removed=self.removed | gone,
        )


Threads = Mapping[str, Thread]


def apply(state: Threads, call: Call) -> tuple[Threads, Any]:
    key, args = call.key, call.args
    thread = state.get(key, Thread())
    match call.op:
        case "put":
            place = args["ns"], args["id"]
            saved = {name: args[name] for name in ("parent", "values", "versions", "metadata")}
            saved["metadata"] = args.get("config_metadata", {}) | args["metadata"]
            thread = replace(thread, checkpoints={**thread.checkpoints, place: saved})
            return {**state, key: thread}, {"thread": key, "ns": args["ns"], "id": args["id"]}
        case "put_writes":
            return {**state, key: _with_writes(thread, args)}, None
        case "delete_thread":
            return _emptied(state, key), None
        case "delete_for_runs":
            return {name: _without_runs(each, args["runs"]) for name, each in state.items()}, None
        case "copy_thread":
            return {**state, args["to"]: replace(thread, copy_of=key)}, None
        case "prune":
            for name in state.keys() & args["threads"]:
                keeping = args["strategy"] == "keep_latest"
                state = {**state, name: _pruned(state[name])} if keeping else _emptied(state, name)
            return state, None
        case "get_tuple":
            ns = args["ns"] or ""
            place = ns, args["id"] or max(thread.ids(ns), default=0)
            return state, _view(key, thread, place) if place in thread.checkpoints else None
        case "list":
            return state, _listed(state, args)
    return state, "increasing"  # get_next_version


def _with_writes(thread: Thread, args: Mapping[str, Any]) -> Thread:
    place = args["ns"], args["id"]
    writes = dict(thread.writes.get(place, {}))
    for index, (channel, value) in enumerate(args["writes"]):
        slot = args["task_path"], args["task"], SPECIAL.get(channel, index)
        if channel in SPECIAL or slot not in writes:
            writes[slot] = channel, value
    return replace(thread, writes={**thread.writes, place: writes})


def _emptied(state: Threads, key: str) -> Threads:
    return {name: thread for name, thread in state.items() if name != key}


def _without_runs(thread: Thread, runs: list[str]) -> Thread:
    return thread.without(lambda place: thread.checkpoints[place]["metadata"].get("run_id") in runs)


def prunings(state: Threads, names: Sequence[str]) -> list[Threads]:
    """What `keep_latest` may leave. LangGraph advises keeping the ancestors that a checkpoint's
    channels are rebuilt from, and how many those are is the saver's to say."""
    threads = {name: state[name] for name in names if name in state}
    deepest = max((len(thread.checkpoints) for thread in threads.values()), default=0)
    return [
        {**state, **{name: _pruned(thread, ancestors) for name, thread in threads.items()}}
        for ancestors in (*range(min(deepest, 3)), deepest)
    ]


def _pruned(thread: Thread, ancestors: int = 0) -> Thread:
    kept = {(ns, thread.ids(ns)[-1]) for ns, _ in thread.checkpoints}
    for _ in range(ancestors):
        kept |= {(p[0], thread.checkpoints[p]["parent"]) for p in kept if p in thread.checkpoints}
    return thread.without(lambda place: place not in kept)


def _listed(state: Threads, args: Mapping[str, Any]) -> list[dict[str, Any]]:
    found = [
        (name, thread, (ns, number))
        for name, thread in state.items()
        for (ns, number), saved in thread.checkpoints.items()
        if args["thread"] in (name, None)
        and args["ns"] in (ns, None)
        and number < args.get("before", number + 1)
        and args.get("filter", {}).items() <= saved["metadata"].items()
    ]
    found.sort(
        key=lambda each: (each[0], each[2][0], -each[2][1])
    )  # newest first in each namespace
    return [_view(*each) for each in found[: args.get("limit")]]


def _view(name: str, thread: Thread, place: Place) -> dict[str, Any]:
    saved, writes = thread.checkpoints[place], thread.writes.get(place, {})
    view = {"thread": name, "ns": place[0], "id": place[1], **saved}
    view["writes"] = [[slot[1], *writes[slot]] for slot in sorted(writes)]
    if (place[0], saved["parent"]) in thread.removed:
        del view["parent"]
    return view
