"""What an application does with a graph: run it, resume it, fork it, edit it and read its past."""

import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

import anyio.to_thread
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command

from conformance.core.scenario import Scenario, step
from conformance.core.values import source
from conformance.protocols.langgraph import graph
from conformance.protocols.langgraph.driver import Driver
from conformance.protocols.langgraph.graph import ROUTES, VALUES
from conformance.stores.programs.program import Actions, Program

_HAS_DURABILITY = "durability" in inspect.signature(Pregel.invoke).parameters
_DURABILITIES = ("async", "sync", "exit") if _HAS_DURABILITY else ("async",)
_RUN, _RESUME, _LOOK = step("invoke"), step("resume"), step("look")
_FORK, _EDIT = step("fork"), step("update_state")


class _NeverPruned(InMemorySaver):
    """Pruning may change a thread's history, and nothing else."""

    def prune(self, *args: Any, **keywords: Any) -> None:
        pass

    async def aprune(self, *args: Any, **keywords: Any) -> None:
        pass


class GraphProgram(Program):
    memory = "InMemorySaver"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._trace = graph.Trace(self.progress)
        self._compiled: Any = None
        self._pruned: set[str] = set()

    @classmethod
    def actions(cls, spec: Any) -> Actions:
        can = spec.can
        syncs = (True,) if can.sync_only else (False, True) if can.also_sync else (False,)
        api: dict[str, Sequence[Any]] = {"sync": syncs}
        running = {"durability": _DURABILITIES, **api}
        past = {"back": (0,) if can.latest_only else (1, 0, 2, 3, 5)}
        return {
            "invoke": {"route": tuple(ROUTES), "holding": tuple(VALUES), **running},
            "resume": running,
            "fork": {**past, "route": (None, "chain", "parallel"), **running},
            "update_state": {**past, "holding": tuple(VALUES), **api},
            "look": api,
        }

    @classmethod
    def tours(cls, spec: Any) -> Sequence[Scenario]:
        stops = [route for route in ROUTES if "interrupt" in route] + ["breakpoint", "error"]
        tours: list[Scenario] = [
            [_RUN.but(route=route) for route in ROUTES if route not in stops],
            *([_RUN.but(route=route), _LOOK, _RESUME, _RESUME] for route in stops),
            [_RUN, _FORK, _LOOK, _EDIT, _RESUME, _FORK.but(route="chain")],
            [_RUN.but(route="subgraph-interrupt"), _FORK, _RESUME],
            [_RUN.but(route="parallel"), _FORK.but(route="parallel")],
        ]
        for holding in list(VALUES)[1:]:  # in a channel, a write, a Send and an interrupt
            tours.append([_RUN.but(route="parallel-interrupt", holding=holding), _RESUME])
        ways: list[dict[str, Any]] = [{"durability": each} for each in _DURABILITIES[1:]]
        ways += [{"sync": True}] * bool(spec.can.also_sync)
        for way in ways:
            run, resume = _RUN.but(**way), _RESUME.but(**way)
            tours.append([run.but(route="parallel-interrupt"), resume, run, _FORK.but(**way)])
        if "prune" not in spec.can.lacks and not spec.can.latest_only:
            tours.append([_RUN.but(route="subgraph-interrupt"), step("prune"), _RESUME])
        return tours

    @classmethod
    def long_tours(cls, spec: Any) -> Sequence[Scenario]:
        return [[_RUN.but(route=graph.LONG, durability="sync")]] * _has_delta(spec)

    @classmethod
    def describe(cls, op: str, args: Mapping[str, Any]) -> str:
        if op == "prune":
            return f"saver.{source('aprune', [args['key']], strategy='keep_latest')}"
        a = "" if args["sync"] else "a"
        place = {"thread": args["key"]} | ({"steps_back": args["back"]} if "back" in args else {})
        if args.get("durability", "async") != "async":
            place["durability"] = args["durability"]
        holding = f", with {args['holding']}" if args.get("holding", "text") != "text" else ""
        match op:
            case "look":
                return f"graph.{source(f'{a}get_state', **place)}  # and its history"
            case "update_state":
                return (
                    f"graph.{source(f'{a}update_state', **place)}{holding and '  #' + holding[1:]}"
                )
        call = f"graph.{source(f'{a}invoke', **place)}"
        if route := args.get("route"):
            return f"{call}  # {ROUTES.get(route, f'{graph.LONG_STEPS:,} steps')}{holding}"
        return f"{call}  # {'resumes' if op == 'resume' else 'runs again from there'}"

    def in_memory(self, subject: Any) -> Any:
        return _NeverPruned()

    async def invoke(self, key: str, route: str, holding: str, durability: str, sync: bool) -> Any:
        return await self._run({"route": route, "holding": holding}, _at(key), durability, sync)

    async def resume(self, key: str, durability: str, sync: bool) -> Any:
        """Answer each interrupt, or else go on from a breakpoint or an error."""
        state = await self._call("get_state", sync, _at(key))
        if not state.next:
            return "nothing to resume"
        answer = [self.turn, VALUES[state.values.get("holding", "text")]]
        asked = [each for task in state.tasks for each in task.interrupts]
        answers = {getattr(each, "id", None) or each.interrupt_id: answer for each in asked}
        command: Any = Command(resume=answers if len(asked) > 1 else answer) if asked else None
        return await self._run(command, _at(key), durability, sync)

    async def fork(
        self, key: str, back: int, route: str | None, durability: str, sync: bool
    ) -> Any:
        if not (config := await self._past(key, back, sync)):
            return "nothing to fork"
        return await self._run({"route": route} if route else None, config, durability, sync)

    async def update_state(self, key: str, back: int, holding: str, sync: bool) -> Any:
        config = await self._past(key, back, sync) or _at(key)
        names = frozenset(self._graph.channels)
        values = graph.update(f"edit in turn {self.turn}", VALUES[holding], names)
        config = await self._call("update_state", sync, config, values, "first")
        return _view(await self._call("get_state", sync, config))

    async def prune(self, key: str) -> None:
        self._pruned.add(key)
        with suppress(Exception):  # a saver may refuse a thread that it cannot prune safely
            driver = Driver(self.store, self.spec.can.sync_only)
            await driver.call("prune", [key], strategy="keep_latest")

    async def look(self, key: str, sync: bool) -> Any:
        latest = await self._call("get_state", sync, _at(key), subgraphs=True)
        lacks_history = self.spec.can.latest_only or key in self._pruned
        if lacks_history or latest.values.get("laps"):  # whose history is quadratic
            return {"state": _view(latest)}
        history = await self._history(key, sync)
        ids = [_id(each.config) for each in history]
        places = {each: place for place, each in enumerate(ids)}
        pages = {"filter": {"source": "loop"}, "limit": 2}
        if history:
            pages["before"] = history[0].config
        return {
            "state": _view(latest),
            "history": [*map(_view, history)],
            "parents": [places.get(_id(each.parent_config)) for each in history],
            "page": [
                places.get(_id(each.config)) for each in await self._history(key, sync, pages)
            ],
        }

    @property
    def _graph(self) -> Any:
        if self._compiled is None or self._compiled.checkpointer is not self.store:
            can = self.spec.can
            transcript = can.has_transcripts and bool(find_spec("langgraph.channels.transcript"))
            self._compiled = graph.compiled(
                self.store,
                delta=_has_delta(self.spec),
                transcript=transcript,
                ordered=can.sorts_writes,
            )
        return self._compiled

    async def _call(self, method: str, sync: bool, *args: Any, **keywords: Any) -> Any:
        if sync:
            call = partial(getattr(self._graph, method), *args, **keywords)
            return await anyio.to_thread.run_sync(call)
        return await getattr(self._graph, f"a{method}")(*args, **keywords)

    async def _run(self, given: Any, config: Any, durability: str, sync: bool) -> Any:
        trace = self._trace
        trace.turn, trace.ran = self.turn, []
        config = {
            "configurable": {**config["configurable"], "trace": trace, "user_id": "ann"},
            "metadata": {"plan": "free"},
            "recursion_limit": 2 * graph.LONG_STEPS,
        }
        options = {"durability": durability} if _HAS_DURABILITY else {}
        try:
            result = await self._call("invoke", sync, given, config, **options) or {}
        except graph.NodeFailed as error:
            result = {"raised": str(error)}
        asked = sorted((each.value for each in result.pop("__interrupt__", ())), key=repr)
        return {"nodes run": sorted(trace.ran), "result": result, "interrupts": asked}

    async def _history(self, key: str, sync: bool, query: Any = frozendict()) -> list[Any]:
        if sync:
            states = partial(self._graph.get_state_history, _at(key), **query)
            return await anyio.to_thread.run_sync(lambda: list(states()))
        return [each async for each in self._graph.aget_state_history(_at(key), **query)]

    async def _past(self, key: str, back: int, sync: bool) -> Any:
        if self.spec.can.latest_only:
            return _at(key) if (await self._call("get_state", sync, _at(key))).values else None
        history = await self._history(key, sync, {"limit": back + 1})
        return history[-1].config if history else None


def _has_delta(spec: Any) -> bool:
    """A `DeltaChannel` is rebuilt from a checkpoint's ancestors, so the saver must keep them."""
    return bool(find_spec("langgraph.channels.delta")) and not spec.can.latest_only


def _at(thread: str) -> dict[str, Any]:
    return {"configurable": {"thread_id": thread}}


def _id(config: Any) -> Any:
    return config and config["configurable"].get("checkpoint_id")


def _view(state: Any) -> dict[str, Any]:
    metadata = state.metadata or {}
    return {
        "values": state.values,
        "next": state.next,
        "metadata": {name: metadata.get(name) for name in ("source", "step")},
        "tasks": [
            {
                "name": task.name,
                "failed": task.error is not None,
                "interrupts": [each.value for each in task.interrupts],
                "result": task.result,
                "subgraph": _view(task.state) if hasattr(task.state, "tasks") else None,
            }
            for task in state.tasks
        ],
    }
