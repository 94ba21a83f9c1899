"""Finding out which optional parts of the protocol a saver has."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any, Self

import anyio

from conformance.protocols import frameworks
from conformance.protocols.langgraph.driver import Driver, config_for
from conformance.stores.commands import LentCaller

_NOBODY = "00000000-0000-4000-8000-000000000000"  # neither a thread nor a run that exists
_REQUIRED = ("put", "put_writes", "get_tuple", "list")
_OPTIONAL: dict[str, tuple[Any, ...]] = {  # with arguments that change nothing
    "delete_thread": (_NOBODY,),
    "delete_for_runs": ([_NOBODY],),
    "copy_thread": (_NOBODY, f"{_NOBODY}-copy"),
    "prune": ([_NOBODY],),
}
_PATIENCE = 2.0  # a method that hangs is there, and the check will report it


@dataclass(frozen=True)
class Abilities:
    sync_only: bool = False
    also_sync: frozenset[str] = frozenset()  # the methods that have a sync twin as well
    lacks: frozenset[str] = frozenset()
    lists_all_threads: bool = True
    sorts_writes: bool = True
    version_style: str = "int"

    @classmethod
    async def of(cls, saver: Any) -> Self:
        frameworks.require_version("langgraph-checkpoint", "3", "5")
        from langgraph.checkpoint import base

        read = config_for(_NOBODY, "")
        sync_only = _is_missing(await _error_of(Driver(saver, False).call("get_tuple", read)))
        driver = Driver(saver, sync_only)
        lacks = {
            name
            for name, args in _OPTIONAL.items()
            if not hasattr(saver, name if sync_only else f"a{name}")
            or _is_missing(await _error_of(driver.call(name, *args)))
        }
        twins = {name for name in (*_REQUIRED, *_OPTIONAL) if _has_twin(saver, name)} - lacks
        both = (
            not sync_only
            and twins.issuperset(_REQUIRED)
            and not await _error_of(Driver(saver, True).call("get_tuple", read))
        )
        refusal = await _error_of(driver.list(None, {"limit": 1}, LentCaller()))
        version: Any = 1
        with frameworks.trying():
            version = saver.get_next_version(None, None)
        dotted = isinstance(version, str) and "." in version
        return cls(
            sync_only=sync_only,
            also_sync=frozenset(twins if both else ()),
            lacks=frozenset(lacks),
            lists_all_threads=not isinstance(refusal, NotImplementedError | ValueError),
            sorts_writes=hasattr(base, "writes_sort_key"),
            version_style="dotted" if dotted else type(version).__name__,
        )


async def _error_of(call: Awaitable[Any]) -> Exception | None:
    try:
        with anyio.move_on_after(_PATIENCE):
            await call
    except Exception as error:
        return error
    return None


def _is_missing(error: Exception | None) -> bool:
    # The second is a saver that has no async methods and does not inherit the base's.
    absent = isinstance(error, AttributeError) and error.name == "aget_tuple"
    return isinstance(error, NotImplementedError) or absent


def _has_twin(saver: Any, name: str) -> bool:
    """Whether the sync method is the saver's own, and not one that its async twin left behind."""
    for cls in type(saver).__mro__:
        if name in vars(cls) or f"a{name}" in vars(cls):
            return name in vars(cls) and cls.__name__ != "BaseCheckpointSaver"
    return False
