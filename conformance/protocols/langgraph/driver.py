"""Making a call on a real saver, and putting its answer in the model's terms."""

import inspect
from annotationlib import Format
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import anyio.to_thread

from conformance.stores.spec import Call, Caller

_PLACE = ("thread_id", "checkpoint_ns", "checkpoint_id")
_OPTIONAL = (*_PLACE, "writes")
_CHECKPOINT_ID = "1f000000-0000-6000-8000-"
_TASK_ID = "7a5c0000-0000-5000-8000-"
_LOST_TO_A_RIVAL = ("40001", "40P01")  # SQL states: a serialization failure, and a deadlock
_VERSIONS_TRIED = 12  # past the point where "10" sorts before "9"

# The body of a loop over sync results runs on the loop's own thread, which may hold an RLock.
_looping_thread: ContextVar[Executor | None] = ContextVar("looping_thread", default=None)


@dataclass(frozen=True)
class Driver:
    saver: Any
    sync: bool

    async def perform(self, call: Call, caller: Caller) -> Any:
        key, args = call.key, call.args
        config = _as_in_a_run(config_for(key, args.get("ns"), args.get("id")))
        match call.op:
            case "put":
                checkpoint = caller.owns(_checkpoint(args))
                changed = {name: args["versions"][name] for name in args["changed"]}
                parent = _as_in_a_run(config_for(key, args["ns"], args["parent"]))
                parent["metadata"] |= args.get("config_metadata", {})
                metadata = caller.owns(args["metadata"] | _old_metadata(args))
                return _place(await self.call("put", parent, checkpoint, metadata, changed))
            case "put_writes":
                has_path = args["task_path"] and self._takes_a_task_path()
                path = {"task_path": args["task_path"]} if has_path else {}
                task = _uuid(_TASK_ID, args["task"])
                await self.call(call.op, config, caller.owns(args["writes"]), task, **path)
            case "delete_thread":
                await self.call(call.op, key)
            case "delete_for_runs":
                await self.call(call.op, args["runs"])
            case "copy_thread":
                try:
                    await self.call(call.op, key, args["to"])
                except Exception:
                    if not args["absent"]:  # a saver may refuse to copy nothing
                        raise
            case "prune":
                await self._prune(args["threads"], args["strategy"])
            case "get_tuple":
                found = caller.owns(await self.call(call.op, config))
                return found and _view(found)
            case "list":
                query = {name: args[name] for name in ("filter", "limit") if name in args}
                if "before" in args:
                    query["before"] = config_for(key, args["ns"], args["before"])
                scope = None if args["thread"] is None else config_for(args["thread"], args["ns"])
                views = [_view(caller.owns(each)) for each in await self.list(scope, query, caller)]
                return sorted(views, key=lambda view: (str(view["thread"]), str(view["ns"])))
            case "get_next_version":
                return self._next_versions()
        return None

    async def call(self, method: str, *args: Any, **keywords: Any) -> Any:
        if self.sync:  # LangGraph calls these from worker threads too
            return await _in_thread(partial(getattr(self.saver, method), *args, **keywords))
        return await getattr(self.saver, f"a{method}")(*args, **keywords)

    async def list(self, config: Any, query: Mapping[str, Any], caller: Caller) -> list[Any]:
        if self.sync:
            return await _list_on_one_thread(partial(self.saver.list, config, **query), caller)
        results: AsyncIterator[Any] = self.saver.alist(config, **query)
        found = []
        async for each in results:
            found.append(each)
            await caller.meanwhile()
        return found

    def _takes_a_task_path(self) -> bool:
        """LangGraph does without it for a saver that is older than the parameter."""
        method = self.saver.put_writes if self.sync else self.saver.aput_writes
        given = inspect.signature(method, annotation_format=Format.FORWARDREF).parameters.values()
        return any(each.name == "task_path" or each.kind is each.VAR_KEYWORD for each in given)

    async def _prune(self, threads: Sequence[str], strategy: str) -> None:
        try:
            await self.call("prune", threads, strategy=strategy)
        except Exception as error:
            # LangGraph documents that a prune may lose to a rival transaction, and be sent again.
            if getattr(error, "sqlstate", None) not in _LOST_TO_A_RIVAL:
                raise
            await self.call("prune", threads, strategy=strategy)

    def _next_versions(self) -> str:
        version = self.saver.get_next_version(None, None)
        for _ in range(_VERSIONS_TRIED):
            last, version = version, self.saver.get_next_version(version, None)
            if not version > last:
                return f"{last!r}, then {version!r}"
        return "increasing"


def config_for(thread: str, ns: str | None = None, number: int | None = None) -> dict[str, Any]:
    place = zip(_PLACE, (thread, ns, number and _uuid(_CHECKPOINT_ID, number)), strict=True)
    return {"configurable": {name: value for name, value in place if value is not None}}


def _as_in_a_run(config: dict[str, Any]) -> dict[str, Any]:
    """A graph passes its whole config, with objects that cannot be stored."""
    configurable = config["configurable"] | {"__pregel_runtime": object()}
    return {"configurable": configurable, "tags": [], "metadata": {}, "callbacks": None}


def _old_metadata(args: Mapping[str, Any]) -> dict[str, Any]:
    """Before 0.5, LangGraph put each node's output in the metadata too."""
    if "metadata_holds" not in args:
        return {}
    from langchain_core.messages import AIMessage

    return {"writes": {"node": {"messages": [AIMessage("hello")]}}}


async def _in_thread(function: Callable[[], Any]) -> Any:
    thread = _looping_thread.get()
    return await anyio.to_thread.run_sync(thread.submit(function).result if thread else function)


async def _list_on_one_thread(start: Callable[[], Any], caller: Caller) -> list[Any]:
    def begin() -> tuple[list[Any], Any]:
        results = iter(start())
        return list(islice(results, 1)), results

    with ThreadPoolExecutor(1) as thread:
        token = _looping_thread.set(_looping_thread.get() or thread)
        try:
            first, rest = await _in_thread(begin)
            if first:
                await caller.meanwhile()
            return [*first, *await _in_thread(partial(list, rest))]
        finally:
            _looping_thread.reset(token)


def _uuid(prefix: str, number: int) -> str:
    return f"{prefix}{number:012x}"


def _number(prefix: str, uuid: Any) -> Any:
    """The reverse of `_uuid`. Anything else is left as it is, to show as a wrong answer."""
    ours = isinstance(uuid, str) and uuid.startswith(prefix) and len(uuid) == 36
    return int(uuid.removeprefix(prefix), 16) if ours else uuid


def _place(config: Any, **defaults: str) -> dict[str, Any]:
    thread, ns, checkpoint = map({**defaults, **(config or {}).get("configurable", {})}.get, _PLACE)
    return {"thread": thread, "ns": ns, "id": _number(_CHECKPOINT_ID, checkpoint)}


def _checkpoint(saved: Mapping[str, Any]) -> dict[str, Any]:
    number, versions = saved["id"], saved["versions"]
    return {
        "v": 4,
        "id": _uuid(_CHECKPOINT_ID, number) if isinstance(number, int) else number,
        "ts": "2026-01-02T03:04:05.678901+00:00",
        "channel_values": saved["values"],
        "channel_versions": versions,
        "versions_seen": {
            "__input__": {},
            "a": dict(versions),
            "b": dict(sorted(versions.items())[:1]),
        },
        "updated_channels": ["x"],
    }


def _view(found: Any) -> dict[str, Any]:
    place, parent = (_place(each, checkpoint_ns="") for each in (found.config, found.parent_config))
    checkpoint = found.checkpoint
    view = place | {
        "parent": parent["id"],
        "values": checkpoint.get("channel_values"),
        "versions": checkpoint.get("channel_versions", {}),
        # A saver may add the config's own keys to the metadata, and may drop its "writes".
        "metadata": {k: v for k, v in (found.metadata or {}).items() if k not in _OPTIONAL},
        "writes": [[_number(_TASK_ID, task), *rest] for task, *rest in found.pending_writes or ()],
    }
    # The remaining fields follow from those, so they show only where they are wrong.
    for name, wanted in _checkpoint(view).items():
        if checkpoint.get(name) is not wanted and checkpoint.get(name) != wanted:
            view[name] = checkpoint.get(name)
    if found.parent_config and (parent["id"] is None or parent | {"id": place["id"]} != place):
        view["parent_config"] = found.parent_config
    return view
