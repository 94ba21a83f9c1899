"""The one graph that programs run. Its input picks a route, and every node writes every channel."""

import operator
from collections import deque
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache, partial
from typing import Annotated, Any, TypedDict
from uuid import UUID

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph import channels
from langgraph.channels.named_barrier_value import NamedBarrierValue
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.types import Command, RetryPolicy, Send, interrupt

ROUTES = {
    "chain": "two nodes in a row",
    "parallel": "three nodes at once, then a join",
    "send": "a Send to each of three tasks",
    "subgraph": "a subgraph",
    "command": "a node that returns a Command",
    "interrupt": "a node that interrupts twice",
    "parallel-interrupt": "three tasks at once, of which two interrupt",
    "subgraph-interrupt": "a subgraph that interrupts",
    "breakpoint": "it stops before its second node",
    "error": "its second node raises, the first time",
    "retry": "a node that succeeds when it is retried",
}
LONG = "long"  # one node, round and round
LONG_STEPS = 1100

# What a node stores. LangGraph's serializer takes each of these.
VALUES: dict[str, Any] = {
    "text": "né",
    "json": {"a": [1, 0.5, None, True, ""], "b.c": {}, "$d": []},
    "bytes": b"\x00\xff",
    "dates": [datetime(2026, 1, 2, 3, 4, 5, 6, UTC), date(2026, 1, 2), timedelta(seconds=1.5)],
    "set": {1, 2},
    "objects": [Decimal("1.10"), UUID(int=7), deque([1]), {1: "one"}],
    "messages": [
        AIMessage("", id="m1", tool_calls=[{"name": "tool", "args": {"v": 1}, "id": "c1"}]),
        ToolMessage([{"type": "text", "text": "done"}], id="m2", tool_call_id="c1", artifact=[1]),
    ],
}


class _Inner(TypedDict, total=False):
    holding: str
    value: Any
    messages: Annotated[list[Any], add_messages]


class NodeFailed(Exception):
    pass


class Trace:
    """What the nodes have done. It reaches them in the config, as an application's clients do."""

    def __init__(self, progress: Callable[[], None]) -> None:
        self.ran: list[str] = []
        self.failed: set[str] = set()
        self.progress = progress
        self.turn = 0


class _Barrier(NamedBarrierValue[str]):
    """LangGraph's own goes on changing the set that it has put in a checkpoint. A save in the
    background races with that, which no saver can mend."""

    def checkpoint(self) -> set[str]:
        return set(self.seen)


def compiled(saver: Any, *, delta: bool, transcript: bool, ordered: bool) -> Any:
    graph = _builder(delta, transcript, ordered).compile(saver, interrupt_before=["guarded"])
    for name, channel in graph.channels.items():
        if type(channel) is NamedBarrierValue:
            graph.channels[name] = _Barrier(str, channel.names)
    return graph


@cache
def _builder(delta: bool, transcript: bool, ordered: bool) -> Any:
    """`ordered` is whether this LangGraph says in which order parallel writes are replayed."""

    def extend(log: list[str], batches: Sequence[list[str]]) -> list[str]:
        whole = [*log, *(name for batch in batches for name in batch)]
        return whole if ordered else sorted(whole)

    kinds: dict[str, Any] = {
        "route": str,
        "holding": str,
        "laps": int,
        "value": Annotated[Any, _latest],
        "log": Annotated[list[str], operator.add],
        "messages": Annotated[list[Any], add_messages],
        "topic": Annotated[
            list[str], channels.Topic(str)
        ],  # one that accumulates races with its own saves
        "ephemeral": Annotated[str, channels.EphemeralValue(str, guard=False)],
        "untracked": Annotated[str, channels.UntrackedValue(str, guard=False)],
    }
    if delta:
        kinds["delta"] = Annotated[list[str], channels.DeltaChannel(extend, snapshot_frequency=5)]
        rarely: Any = channels.DeltaChannel(extend, snapshot_frequency=2 * LONG_STEPS)
        kinds["long_delta"] = Annotated[list[str], rarely]
    if transcript:
        from langgraph.channels.transcript import TranscriptChannel

        kinds["transcript"] = Annotated[list[Any], TranscriptChannel]
    return _wired(TypedDict("State", kinds, total=False), frozenset(kinds))  # type: ignore[operator]


def _latest(old: Any, new: Any) -> Any:
    return new


def update(name: str, value: Any, names: frozenset[str]) -> dict[str, Any]:
    """A write to each of these channels."""
    said = [AIMessage(name, id=name)]
    writes = {"value": value, "messages": said, "transcript": said}
    writes |= {each: [name] for each in ("log", "delta", "long_delta")}
    writes |= dict.fromkeys(("topic", "ephemeral", "untracked"), name)
    return {channel: each for channel, each in writes.items() if channel in names}


def _node(
    name: str, names: frozenset[str], asks: int, fails: bool, state: Any, config: RunnableConfig
) -> Any:
    trace: Trace = config["configurable"]["trace"]
    label = f"{name}{state.get('part', '')} in turn {trace.turn}"
    trace.ran.append(label)
    if fails and name not in trace.failed:
        trace.failed.add(name)
        raise NodeFailed(name)
    value = state.get("sent", VALUES[state.get("holding", "text")])
    answers = [interrupt([name, value]) for _ in range(asks)]
    return update(label, [label, value, *answers], names)


def _wired(schema: Any, names: frozenset[str]) -> Any:
    def node(name: str, *, asks: int = 0, fails: bool = False) -> Any:
        # Not a closure: LangGraph would search its bytecode for subgraphs at every restart.
        return partial(_node, name, names, asks, fails)

    def subgraph(last: Any) -> Any:
        inner: Any = StateGraph(_Inner).add_sequence([("inner", node("inner")), ("last", last)])
        return inner.add_edge(START, "inner").compile()

    def command(state: Any, config: RunnableConfig) -> Any:
        return Command(update=node("command")(state, config), goto=_sends(state))

    def lap(state: Any, config: RunnableConfig) -> Any:
        config["configurable"]["trace"].progress()
        laps = state.get("laps", 0) + 1
        return {"laps": laps} | ({"long_delta": [str(laps)]} if "long_delta" in names else {})

    graph = StateGraph(schema)
    for name in ("first", "second", "left", "middle", "right", "join", "task", "guarded"):
        graph.add_node(name, node(name))
    graph.add_node("ask", node("ask", asks=2))
    graph.add_node("ask_once", node("ask_once", asks=1))
    graph.add_node("ask_too", node("ask_too", asks=1))
    graph.add_node("fail", node("fail", fails=True))
    again = RetryPolicy(initial_interval=0, jitter=False, retry_on=NodeFailed)
    graph.add_node("flaky", node("flaky", fails=True), retry_policy=again)
    graph.add_node("child", subgraph(node("last")))
    graph.add_node("asking_child", subgraph(node("last", asks=1)))
    graph.add_node("command", command)
    graph.add_node("lap", lap)
    graph.add_edge(START, "first").add_conditional_edges("first", _route)
    graph.add_edge(["left", "middle", "right"], "join")
    graph.add_conditional_edges("lap", lambda state: "lap" if state["laps"] % LONG_STEPS else END)
    for name in ("ask", "ask_once", "fail", "child", "asking_child"):
        graph.add_edge(name, "second")
    return graph


def _route(state: Any) -> Any:
    return {
        "parallel": ["left", "middle", "right"],
        "send": _sends(state),
        "subgraph": "child",
        "command": "command",
        "interrupt": "ask",
        "parallel-interrupt": ["ask_once", "ask_too", *_sends(state)[:1]],
        "subgraph-interrupt": "asking_child",
        "breakpoint": "guarded",
        "error": "fail",
        "retry": "flaky",
        LONG: "lap",
    }.get(state.get("route"), "second")


def _sends(state: Any) -> list[Send]:
    value = VALUES[state.get("holding", "text")]
    return [Send("task", {"part": part, "sent": value}) for part in range(3)]
