"""LangGraph's `BaseStore`, its long-term memory.

Left open: the order of results, whether an emptied namespace is still listed, what a filter does
with a missing, nested or mixed field, and saying that an operator or a search's `offset` is not
implemented. Times, `ttl`, `query` and batches of writes are not checked.
"""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any, Literal, Self

import anyio

from conformance.core.scenario import Scenario, step
from conformance.protocols.like.freedoms import AnyOrder, any_order, assume, one_of
from conformance.protocols.like.spec import FrameworkSpec
from conformance.seams import Json

type Namespace = tuple[str, ...]
type Kind = Literal["fact", "rule", "Fact"]
type Rank = Literal[2, 0, 10]
type Ranks = Literal["0", "$eq 2", "$ne 2", "$gt 2", "$lte 2", "$gte 2, $lt 10"]

_ALL = 10_000
_LEAST_CAP = 100  # a store may cut a larger page short, so the next one is then asked for
_NOT_IMPLEMENTED = "raises NotImplementedError"


class WrongPage(Exception):
    """What shows in one page, and would not in all of them together."""


class Store:
    def __init__(self) -> None:
        self.items: dict[tuple[Namespace, str], dict[str, Any]] = {}

    def put(self, namespace: Namespace, key: str, kind: Kind, data: Json, rank: Rank = 2) -> None:
        assume(namespace)
        self.items[namespace, key] = _value(kind, data, rank)

    def get(self, namespace: Namespace, key: str, in_a_batch: bool = False) -> Json:
        assume(namespace)
        assume(not in_a_batch or all(map(str.isalnum, namespace)))  # `batch` checks no label
        return self.items.get((namespace, key))

    def delete(self, namespace: Namespace, key: str) -> None:
        assume(namespace)
        self.items.pop((namespace, key), None)

    def search(
        self,
        namespace: Namespace,
        kind: Kind | None = None,
        rank: Ranks | None = None,
        page_size: Literal[1, 2] | None = None,
    ) -> Any:
        """The items on every page."""
        found = any_order(
            (*place, value)
            for place, value in self.items.items()
            if place[0][: len(namespace)] == namespace and kind in (None, value["kind"])
            if rank is None or _has_rank(value["rank"], _condition(rank))
        )
        return one_of([found, _NOT_IMPLEMENTED]) if page_size or "$" in (rank or "") else found

    def list_namespaces(
        self,
        prefix: Namespace,
        suffix: Literal["a", "b", "b.*"] | None = None,
        max_depth: Literal[1, 2] | None = None,
        wildcard: bool = False,
        page_size: Literal[1, 2] | None = None,
    ) -> Any:
        assume("*" not in prefix)
        start, end = _patterns(prefix, suffix, wildcard)
        found = {each[:max_depth] for each, _ in self.items if _matches(each, start, end)}
        return AnyOrder(sorted(found), or_more=True)


def _value(kind: str, data: Json, rank: int) -> dict[str, Any]:
    """One field comes and goes, since a put replaces the whole value."""
    return {
        "kind": kind,
        "rank": rank,
        "data": data,
        **({"strict": True} if kind == "rule" else {}),
    }


def _condition(ranks: str) -> Any:
    if ranks.isdecimal():
        return int(ranks)
    return {name: int(bound) for name, bound in map(str.split, ranks.split(","))}


def _has_rank(rank: int, condition: Any) -> bool:
    tests = condition if isinstance(condition, dict) else {"$eq": condition}
    names = {"$gte": "ge", "$lte": "le"}
    return all(getattr(operator, names.get(op, op[1:]))(rank, n) for op, n in tests.items())


def _patterns(prefix: Namespace, suffix: str | None, wildcard: bool) -> tuple[Namespace, Namespace]:
    return ("*", *prefix[1:]) if wildcard else prefix, tuple(suffix.split(".") if suffix else ())


def _matches(namespace: Namespace, start: Namespace, end: Namespace) -> bool:
    pairs = (*zip(start, namespace, strict=False), *zip(end[::-1], namespace[::-1], strict=False))
    is_long_enough = len(namespace) >= max(len(start), len(end))
    return is_long_enough and all(wanted in ("*", label) for wanted, label in pairs)


@dataclass(frozen=True)
class _Calls:
    store: Any
    only_sync: bool

    async def _call(self, name: str, *args: Any, **named: Any) -> Any:
        if self.only_sync:  # as a graph's sync nodes do
            return await anyio.to_thread.run_sync(
                partial(getattr(self.store, name), *args, **named)
            )
        return await getattr(self.store, f"a{name}")(*args, **named)

    async def _pages(self, name: str, size: int | None, *args: Any, **named: Any) -> list[Any]:
        found: list[Any] = []
        limit, previous = size or _ALL, None
        while len(found) < _ALL:
            try:
                page = await self._call(name, *args, **named, limit=limit, offset=len(found))
            except NotImplementedError:
                if size or not found:
                    raise
                break  # it has no offset, and was asked for everything at once
            if len(page) > limit:
                raise WrongPage(f"{name}() gave {len(page)} results for a limit of {limit}")
            found += page
            if len(page) < min(limit, _LEAST_CAP) or page == previous:
                break
            previous = page
        return found

    async def put(
        self, namespace: Namespace, key: str, kind: Kind, data: Json, rank: Rank = 2
    ) -> None:
        await self._call("put", namespace, key, _value(kind, data, rank))

    async def get(self, namespace: Namespace, key: str, in_a_batch: bool = False) -> Any:
        if in_a_batch:  # stores group a batch by sort of operation, and must undo that
            base = import_module("langgraph.store.base")
            search, other = base.SearchOp(("none",)), base.GetOp(namespace, "none")
            batch = [search, other, base.GetOp(namespace, key), search, other]
            item = (await self._call("batch", batch))[2]
        else:
            item = await self._call("get", namespace, key)
        return item and item.value

    async def delete(self, namespace: Namespace, key: str) -> None:
        await self._call("delete", namespace, key)

    async def search(
        self,
        namespace: Namespace,
        kind: Kind | None = None,
        rank: Ranks | None = None,
        page_size: int | None = None,
    ) -> Any:
        wanted = ({"kind": kind} if kind else {}) | ({"rank": _condition(rank)} if rank else {})
        try:
            items = await self._pages("search", page_size, namespace, filter=wanted or None)
        except NotImplementedError:
            return _NOT_IMPLEMENTED
        return [(item.namespace, item.key, item.value) for item in items]

    async def list_namespaces(
        self,
        prefix: Namespace,
        suffix: str | None = None,
        max_depth: int | None = None,
        wildcard: bool = False,
        page_size: int | None = None,
    ) -> Any:
        start, end = _patterns(prefix, suffix, wildcard)
        options = {"prefix": start or None, "suffix": end or None, "max_depth": max_depth}
        listed = await self._pages("list_namespaces", page_size, **options)
        # Those that are empty may be listed too, but only if they were asked for.
        shown = start[:max_depth], () if max_depth else end
        strays = [each for each in listed if each[:max_depth] != each or not _matches(each, *shown)]
        return {"unasked for": strays} if strays else listed


@dataclass(frozen=True)
class LangGraphStoreSpec(FrameworkSpec):
    like, interface = Store, "langgraph.store.base.BaseStore"
    page_walks = ("page_size",)
    address = ("key_",)

    only_sync: bool = False

    @property
    def hard_cases(self) -> Mapping[str, Sequence[Scenario]]:
        """A label that only ends like the suffix that is asked for."""
        put = step("put()", namespace=[["p", "ba"]])
        return {"reads-match-writes": [[put, step("list_namespaces()", prefix=[[]], suffix=["a"])]]}

    def shaped_to(self, subject: Any) -> Self:
        probe = subject.abatch([])
        try:
            probe.send(None)
        except NotImplementedError:
            return replace(self, only_sync=True)
        except Exception:  # it has returned, or will fail again where the check can report it
            pass
        probe.close()
        return self

    def adapt(self, subject: Any) -> _Calls:
        return _Calls(subject, self.only_sync)

    @property
    def not_applicable(self) -> dict[str, str]:
        cancels = ("cancel-is-atomic", "cancel-passes-through") * self.only_sync
        return {**super().not_applicable, **dict.fromkeys(cancels, "it has only sync methods")}
