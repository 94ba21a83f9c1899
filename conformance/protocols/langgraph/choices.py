"""The operations, the arguments to choose among, and the calls that each choice stands for."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from typing import Any

from conformance.core.scenario import step
from conformance.protocols.langgraph import model
from conformance.protocols.langgraph.model import Thread, Threads
from conformance.stores.spec import Call, Op, Serials

CHILD = "child:1"
USUAL_METADATA = {"source": "loop", "step": 1}

_NAMESPACES = ("", CHILD, "child:1|inner:2", "child:10")
# Four subgraphs deep, as LangGraph names them: 203 characters, which differ only in the last.
_DEEP_NAMESPACES = [
    "|".join(f"research_team:7a5c0000-0000-5000-8000-{task:012}" for task in (1, 2, 3, last))
    for last in (4, 5)
]
_RUNS = [f"00000000-0000-4000-8000-00000000000{n}" for n in (1, 2, 3)]
_METADATA: tuple[dict[str, Any], ...] = (
    USUAL_METADATA,
    {"source": "input", "step": -1, "parents": {}, "run_id": _RUNS[0]},
    {"source": "loop", "step": 0, "user": "", "draft": False, "run_id": _RUNS[1]},
    {"source": "update", "step": 1, "user": "o'né", "parents": {"": "x"}, "run_id": _RUNS[2]},
    {"source": "fork", "step": 10, "score": 0.5, "note": None, "tags": ["a"], "by": {"id": 7}},
)
_IN_THE_CONFIG = {"config_metadata": {"user": "ann"}}
_FILTERS: tuple[Any, ...] = (
    None,
    {"source": "loop"},
    {"step": 0},
    {"step": 1},
    {"source": "loop", "step": 1},
    {"source": "update", "step": 0},
    {"user": ""},
    {"user": "o'né"},
    {"draft": False},
    {"score": 0.5},
    {"by": {"id": 7}},
    {"run_id": _RUNS[0]},
    {},
)
# The channels that get a new version. One that is given no value has been emptied.
_CHANGES = {
    "all": ("x", "y"),
    "x": ("x",),
    "nothing": (),
    "empties-y": ("y",),
    "drops-y": ("x",),
    "not-json": ("x", "y", "branch:to:a.b"),
}
_NOT_JSON = {"x": b"\x00\xff", "y": [datetime(2026, 1, 2, tzinfo=UTC)], "branch:to:a.b": None}
_BATCHES = {
    "two": ("y", "x"),
    "one": ("x",),
    "twelve": ("x",) * 12,
    "error": ("__error__",),
    "interrupt": ("__interrupt__",),
    "specials": ("__error__", "__interrupt__", "__resume__"),
    "mixed": ("x", "__resume__", "branch:to:a.b"),
}
_FAN_OUT = ("x",) * 130  # a task writes once for each Send, and stores cap batches and pages at 100
# By path the tasks sort 2, 3, 4, 1, which is neither by id nor in this order.
_TASK_PATHS = {3: "", 2: "", 1: "~__pregel_pull, b", 4: "~__pregel_pull, a"}
_WHICH = ("latest", "first", "middle", "unknown")
_UNKNOWN = 0xFFFF

OPS = (
    Op(
        "put",
        {
            "ns": ("", *_NAMESPACES),
            "parent": ("latest", "latest", "first", "none"),
            "changes": tuple(_CHANGES),
            "metadata": range(len(_METADATA)),
            "arrives": ("in order", "in order", "late"),
        },
        writes=True,
        takes_value=True,
        retryable=True,
        solo=("changes",),
    ),
    Op(
        "put_writes",
        {
            "ns": ("", *_NAMESPACES[:3]),
            "to": ("latest", "first"),
            "task": tuple(_TASK_PATHS),
            "batch": tuple(_BATCHES),
            "times": (1, 2),
        },
        writes=True,
        takes_value=True,
        retryable=True,
    ),
    Op("delete_thread", writes=True, overwrites=True),
    Op("delete_for_runs", {"runs": (1, 2, 0)}, writes=True, overwrites=True),
    Op("copy_thread", writes=True),
    Op(
        "prune",
        {"strategy": ("keep_latest", "delete"), "threads": (1, 2, 0)},
        writes=True,
        overwrites=True,
    ),
    Op("get_tuple", {"ns": (*_NAMESPACES, None), "id": (None, *_WHICH)}),
    Op(
        "list",
        {
            "ns": (*_NAMESPACES[:3], None),
            "threads": ("one", "all"),
            "filter": _FILTERS,
            "before": (None, *_WHICH),
            "limit": (None, 1, 2, 11, 0),
        },
        iterates=True,
        solo=("threads",),
    ),
    Op("get_next_version"),
)
_TWO_THREADS = [
    step(op, key=key, ns=ns, **more)
    for key in "ab"
    for ns in _NAMESPACES[:3]
    for op, more in (("put", {"metadata": 1}), ("put_writes", {}), ("put", {"changes": "x"}))
]
_READS = [step("get_tuple", key=key, ns=ns, id="first") for key in "ab" for ns in ("", CHILD)]
_READS_NEXT_DOOR = [  # real ids, in the threads and namespaces either side of their own
    step("get_tuple", key=key, ns=ns, id=number)
    for key, ns, number in product("abc", _NAMESPACES[:3], (1, 2))
]
EARLY_WRITES = [step("put"), step("put", arrives="after writes")]
AT_SCALE = (
    [step("put_writes", batch="fan-out")],
    [step(op, ns=ns) for ns in _DEEP_NAMESPACES for op in ("put", "put_writes")],
)
HARD_CASES = (  # each takes several arguments at once, and sweeps vary one at a time
    EARLY_WRITES,
    *AT_SCALE,
    [step("put_writes", task=task, batch=batch) for task in _TASK_PATHS for batch in _BATCHES],
    [step("put"), step("put"), step("put", parent="first"), step("put", changes="x")],
    [step("put", key="b"), step("put", key="b", ns=CHILD), *_READS_NEXT_DOOR],
    [*_TWO_THREADS, *_READS, step("list", threads="all")],
    [*_TWO_THREADS, step("copy_thread"), step("put_writes", task=2), step("delete_thread")],
    [*_TWO_THREADS, step("delete_for_runs")],
    [*_TWO_THREADS, step("prune"), step("look"), step("prune", threads=2)],
    [*_TWO_THREADS, step("prune", threads=2, strategy="delete")],
)
HARD_PAGES = (  # the limit counts what the filter and the cursor leave
    [step("put", metadata=1), step("put"), step("list", filter={"source": "input"}, limit=1)],
    [step("put"), step("put"), step("list", before="latest", limit=1)],
)
HARD_VALUES = (
    [step("put", metadata_holds="messages")],
    [step("put", metadata_holds="the config's")],
)
_DEFAULTS = {op.name: {name: pool[0] for name, pool in op.pools.items()} for op in OPS}


@dataclass
class Plan:
    """The calls for one step, each made concrete in the state that those before it leave."""

    state: Threads
    key: str
    serials: Serials
    version_style: str

    def __post_init__(self) -> None:
        self.calls: list[Call] = []

    def put(self, ns: str, parent: str, changes: str, metadata: int, **more: Any) -> None:
        if more["arrives"] == "after writes":
            self._put_after_its_writes()
            return
        parent_id = self._pick(ns, parent)
        before = self._thread.checkpoints.get((ns, parent_id or 0), {"values": {}, "versions": {}})
        number = self.serials.next("checkpoint", self.key)
        if more["arrives"] == "late":  # a rival on the same thread saves a newer one first
            self._put_first(ns=ns)
        changed = _CHANGES[changes]
        version = self._version_after(before["versions"], self.serials.next("version", self.key))
        fresh = _NOT_JSON if changes == "not-json" else {"x": more["value"], "y": number}
        values = before["values"] | {name: fresh[name] for name in changed}
        versions = before["versions"] | dict.fromkeys(changed, version)
        if changes in ("empties-y", "drops-y"):
            values.pop("y", None)
        if changes == "drops-y":
            versions.pop("y", None)
        saved = {"values": values, "versions": versions, "metadata": _METADATA[metadata]}
        self._add("put", ns=ns, id=number, parent=parent_id, changed=changed, **saved)
        if holds := more.get("metadata_holds"):
            extra = {"metadata_holds": holds} if holds == "messages" else _IN_THE_CONFIG
            args = {**self.calls[-1].args, **extra}
            self.calls[-1] = Call("put", self.key, args, tests="values-round-trip")

    def put_writes(self, ns: str, to: str, task: int, batch: str, times: int, value: Any) -> None:
        if not self._thread.ids(ns):
            self._put_first(ns=ns)
        path = _TASK_PATHS[task]
        if batch == "mixed":  # savers differ on whether these replace, so each has its own task
            task = 10 + self.serials.next("task")
        target = {"ns": ns, "id": self._pick(ns, to), "task": task, "task_path": path}
        channels = _FAN_OUT if batch == "fan-out" else _BATCHES[batch]
        for first in ("earlier", value)[-times:]:
            writes = [(name, index or first) for index, name in enumerate(channels)]
            self._add("put_writes", **target, writes=writes)

    def delete_thread(self) -> None:
        self._add("delete_thread")

    def delete_for_runs(self, runs: int) -> None:
        if runs and not any(
            saved["metadata"].get("run_id") in _RUNS[:runs]
            for saved in self._thread.checkpoints.values()
        ):
            self._put_first(metadata=1)
            self.put_writes(**_DEFAULTS["put_writes"], value="pending")
            self._put_first(metadata=2, changes="x")  # it goes on using the doomed run's "y"
            self._put_first(metadata=runs, ns=CHILD)
        self._add("delete_for_runs", runs=_RUNS[:runs])

    def copy_thread(self) -> None:
        if len(self._thread.ids("")) == 1:
            self._put_first(changes="x")
        target = f"copy{self.serials.next('copy')}"  # copying onto data is left open
        self._add("copy_thread", to=target, absent=not self._thread.checkpoints)

    def prune(self, strategy: str, threads: int) -> None:
        names = [self.key, "b" if self.key == "a" else "a"][:threads]
        held = [self.state.get(name, Thread()) for name in names]
        if any(thread.writes.keys() - thread.checkpoints.keys() for thread in held):
            return  # what becomes of writes that await their checkpoint is left open
        if len(self._thread.ids("")) == 1:
            self._put_first(changes="x")  # a dead end, which no saver has a reason to keep
            self._put_first(changes="x", parent="first")
            self.put_writes(**_DEFAULTS["put_writes"], value="pending")
        self._add("prune", threads=names, strategy=strategy)

    def get_tuple(self, ns: str | None, id: int | str | None) -> None:
        self._add("get_tuple", ns=ns, id=id if isinstance(id, int) else self._pick(ns or "", id))

    def list(self, ns: str | None, threads: str, filter: Any, before: str, limit: int) -> None:
        query = {"filter": filter}
        if threads == "all":
            ns = None
        elif ns is not None:  # across namespaces the order is open, and so is what a page holds
            query |= {"before": self._pick(ns, before), "limit": limit}
        query = {name: value for name, value in query.items() if value is not None}
        scope = {"thread": None if threads == "all" else self.key, "ns": ns}
        self.calls.append(Call("list", self.key, scope | query, bool(query) or threads == "all"))

    def get_next_version(self) -> None:
        self._add("get_next_version")

    @property
    def _thread(self) -> Thread:
        return self.state.get(self.key, Thread())

    def _add(self, op: str, **args: Any) -> None:
        self.calls.append(Call(op, self.key, args))
        self.state, _ = model.apply(self.state, self.calls[-1])

    def _put_first(self, **choices: Any) -> None:
        self.put(**_DEFAULTS["put"] | choices, value=[self.serials.next()])

    def _put_after_its_writes(self) -> None:
        """A graph runs on while its checkpoints queue up, so writes can overtake several."""
        self._put_first()
        self._put_first()
        self.put_writes(**_DEFAULTS["put_writes"], value="early")
        writes = self.calls.pop()
        self.calls.insert(-2, writes)

    def _pick(self, ns: str, which: str | None) -> int | None:
        ids = self._thread.ids(ns)
        if which == "unknown":
            return _UNKNOWN
        if not ids or which is None or which == "none":
            return None
        return ids[{"first": 0, "middle": len(ids) // 2, "latest": -1}[which]]

    def _version_after(self, versions: Mapping[str, Any], serial: int) -> Any:
        """A new version of the saver's own type. Dotted ones on two forks share a whole part."""
        if self.version_style == "dotted":
            whole = int(max(versions.values(), default="0").split(".")[0]) + 1
            return f"{whole:032}.0.{serial:016}"
        return {"str": f"{serial:032}", "float": float(serial)}.get(self.version_style, serial)
