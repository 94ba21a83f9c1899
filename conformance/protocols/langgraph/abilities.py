"""Finding out which optional parts of the protocol a saver has."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any, Self

import anyio

from conformance.protocols import frameworks
from conformance.protocols.langgraph import choices
from conformance.protocols.langgraph.driver import Driver, config_for
from conformance.stores.commands import LentCaller
from conformance.stores.spec import Call, Serials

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
    is_subclass: bool = True  # of `BaseCheckpointSaver`, without which no graph takes it
    has_transcripts: bool = False
    latest_only: bool = False  # by design, it keeps no history

    @classmethod
    async def of(cls, saver: Any) -> Self:
        frameworks.require_version("langgraph-checkpoint", "2")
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
        style = "dotted" if dotted else type(version).__name__
        return cls(
            sync_only=sync_only,
            also_sync=frozenset(twins if both else ()),
            lacks=frozenset(lacks),
            lists_all_threads=not isinstance(refusal, NotImplementedError | ValueError),
            sorts_writes=hasattr(base, "writes_sort_key"),
            version_style=style,
            latest_only=await _keeps_only_the_latest(driver, style),
            is_subclass=isinstance(saver, base.BaseCheckpointSaver),
            has_transcripts=_has_transcripts(saver, sync_only),
        )


async def _keeps_only_the_latest(driver: Driver, version_style: str) -> bool:
    """Whether, of three checkpoints, every read gives the last or nothing. A saver that loses
    history in one kind of read and not in another has a fault, and not a design."""
    plan = choices.Plan({}, "fitting", Serials(), version_style)
    for _ in range(3):
        plan.put(ns="", parent="latest", changes="all", metadata=0, value=0, arrives="in order")
    with frameworks.trying():
        for call in plan.calls:
            await driver.perform(call, LentCaller())
        reads = (Call("get_tuple", "fitting", {"ns": "", "id": each}) for each in (None, 1, 2))
        latest, *older = [await driver.perform(read, LentCaller()) for read in reads]
        listed = await driver.list(config_for("fitting", ""), {}, LentCaller())
        return latest["id"] == 3 and len(listed) == 1 and not any(e and e["id"] < 3 for e in older)
    return False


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


def _has_transcripts(saver: Any, sync_only: bool) -> bool:
    """A subclass of `InMemorySaver` inherits the method, though it may keep its data elsewhere."""
    name = "get_transcript" if sync_only else "aget_transcript"
    owners = (cls for cls in type(saver).__mro__ if name in vars(cls))
    owner = next(owners, None)
    inherited = owner is None or owner.__name__ in ("BaseCheckpointSaver", "InMemorySaver")
    return owner is type(saver) or not inherited


def _has_twin(saver: Any, name: str) -> bool:
    """Whether the sync method is the saver's own, and not one that its async twin left behind."""
    for cls in type(saver).__mro__:
        if name in vars(cls) or f"a{name}" in vars(cls):
            return name in vars(cls) and cls.__name__ != "BaseCheckpointSaver"
    return False
