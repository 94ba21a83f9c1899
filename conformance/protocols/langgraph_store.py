"""LangGraph's `BaseStore`, its long-term memory.

Left open: the order of results, whether an emptied namespace is still listed, and what a filter
does with a missing, nested or mixed field. Times, `ttl`, `query` and batches are not checked.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import anyio

from conformance.protocols.like.freedoms import AnyOrder, any_order, assume
from conformance.protocols.like.spec import FrameworkSpec
from conformance.seams import Json

type Namespace = tuple[str, ...]
type Kind = Literal["fact", "rule", "Fact"]

_ALL = 10_000


class Store:
    def __init__(self) -> None:
        self.items: dict[tuple[Namespace, str], dict[str, Json]] = {}

    def put(self, namespace: Namespace, key: str, kind: Kind, data: Json) -> None:
        assume(namespace)
        self.items[namespace, key] = {"kind": kind, "data": data}

    def get(self, namespace: Namespace, key: str) -> Json:
        assume(namespace)
        return self.items.get((namespace, key))

    def delete(self, namespace: Namespace, key: str) -> None:
        assume(namespace)
        self.items.pop((namespace, key), None)

    def search(self, namespace: Namespace, kind: Kind | None = None) -> Any:
        return any_order(
            (*place, value)
            for place, value in self.items.items()
            if place[0][: len(namespace)] == namespace and kind in (None, value["kind"])
        )

    def count_page(self, namespace: Namespace, limit: Literal[1, 2, 10], offset: int) -> int:
        return len(list(self.search(namespace))[offset : offset + limit])

    def list_namespaces(self, prefix: Namespace, max_depth: Literal[1, 2] | None = None) -> Any:
        assume("*" not in prefix)
        found = {each[:max_depth] for each, _, _ in self.search(prefix)}
        return AnyOrder(sorted(found), or_more=True)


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

    async def put(self, namespace: Namespace, key: str, kind: Kind, data: Json) -> None:
        await self._call("put", namespace, key, {"kind": kind, "data": data})

    async def get(self, namespace: Namespace, key: str) -> Any:
        item = await self._call("get", namespace, key)
        return item and item.value

    async def delete(self, namespace: Namespace, key: str) -> None:
        await self._call("delete", namespace, key)

    async def search(self, namespace: Namespace, kind: Kind | None = None) -> Any:
        items = await self._call("search", namespace, filter=kind and {"kind": kind}, limit=_ALL)
        return [(item.namespace, item.key, item.value) for item in items]

    async def count_page(self, namespace: Namespace, limit: int, offset: int) -> int:
        return len(await self._call("search", namespace, limit=limit, offset=offset))

    async def list_namespaces(self, prefix: Namespace, max_depth: int | None = None) -> Any:
        options = {"prefix": prefix or None, "max_depth": max_depth, "limit": _ALL}
        listed = await self._call("list_namespaces", **options)
        # Those that are empty may be listed too, but only if they were asked for.
        strays = [each for each in listed if each[: len(prefix)] != prefix[:max_depth]]
        return {"unasked for": strays} if strays else listed


@dataclass(frozen=True)
class LangGraphStoreSpec(FrameworkSpec):
    like, interface = Store, "langgraph.store.base.BaseStore"

    only_sync: bool = False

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
