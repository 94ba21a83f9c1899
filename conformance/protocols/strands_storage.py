"""Strands' `Storage`: bytes under keys.

Left open: whether a key is opaque or tidied like a path, and whether one key may be a folder of
another, even of one that has been deleted. `search` and `namespace` are not called, and `list` is
always given its argument.
"""

import builtins
from collections.abc import Iterator
from dataclasses import replace

from conformance.core.scenario import Scenario, step
from conformance.protocols.like.freedoms import assume, one_of
from conformance.protocols.like.model import Snapshot, State
from conformance.protocols.like.spec import FrameworkSpec
from conformance.stores.spec import UNKNOWN, Call


class Storage:
    def __init__(self) -> None:
        self.data: dict[str, bytes] = {}
        self.folders: set[str] = set()

    def write(self, key: str, data: bytes) -> None:
        self._assume_plain(key)
        self.data[key] = data
        self.folders |= {key[:at] for at, letter in enumerate(key) if letter == "/"}

    def read(self, key: str) -> bytes | None:
        self._assume_plain(key)
        return self.data.get(key)

    def delete(self, key: str) -> None:
        if not any(each.startswith(f"{key}/") for each in self.data):
            self._assume_plain(key)
        elif one_of([False, True]):  # it may refuse a folder, but not empty it
            raise Exception(key)
        self.data.pop(key, None)

    def list(self, query: str, /) -> builtins.list[str]:
        assume(not query or _is_tidy(query.removesuffix("/")))
        return sorted(key for key in self.data if key.startswith(query))

    def _assume_plain(self, key: str) -> None:
        is_in_a_file = any(key.startswith(f"{each}/") for each in self.data)
        assume(_is_tidy(key) and not is_in_a_file and key not in self.folders)


def _is_tidy(key: str) -> bool:
    return {"", ".", ".."}.isdisjoint(key.split("/"))


class _ByPosition:
    """Strands names no argument when it calls a storage, so a storage may call them anything."""

    def __init__(self, storage: object) -> None:
        self._storage = storage

    def __getattr__(self, name: str) -> object:
        method = getattr(self._storage, name)

        async def call(*args: object, **named: object) -> object:
            return await method(*args, *named.values())

        return call


class StrandsStorageSpec(FrameworkSpec):
    noun, like, interface = "storage", Storage, "strands.storage.Storage"

    def adapt(self, subject: object) -> object:
        return _ByPosition(subject)

    def explain(self, state: State, call: Call, answer: object) -> Iterator[State]:
        """A write that was cut short may have made the key's folders, and no more."""
        for after in super().explain(state, call, answer):
            yield after
            if answer is UNKNOWN and call.op == "write()":
                partly = state.snapshot.copy()
                partly.folders = after.snapshot.copy().folders
                yield replace(state, snapshot=Snapshot(partly))

    @property
    def hard_cases(self) -> dict[str, list[Scenario]]:
        return {"ids-stay-apart": [[step("write()", key="a/b"), step("delete()", key_="a")]]}
