"""Doing once, in the process that forks, what the subject's libraries put off until first use.

Otherwise each new sandbox does it again, and for a recipe that is most of the time of a check.
None of the subject's calls is made here, so a fork still starts with none of their state.
"""

import importlib
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from conformance.sandbox.guest import Guest
from conformance.sandbox.sandbox import Sandbox

type Place = tuple[str, str]  # a module, and a name in it

_RESPONSE = {
    "instructions": "",
    "tool_choice": "auto",
    "tools": [{"type": "function", "name": "", "parameters": {}, "strict": True}],
    "output": [
        {"type": "function_call", "call_id": "", "name": "", "arguments": ""},
        {"type": "message", "id": "", "role": "assistant", "status": "completed", "content": []},
    ],
}


def preload_imports(sandbox: Sandbox) -> None:
    for name in sandbox.run(_loaded_modules):
        if name not in sys.modules:
            with suppress(Exception):
                importlib.import_module(name)


def prebuild_schemas(sandbox: Sandbox) -> None:
    """Build the pydantic schemas that the sandbox has built. Finding them takes a look at every
    module, which pays only for a recipe."""
    deferred = {place: schema for place, schema in _schemas() if not _is_built(schema)}
    for place in sandbox.run(_built_among, list(deferred)):
        with suppress(Exception):
            (getattr(deferred[place], "model_rebuild", None) or deferred[place].rebuild)()
    if "openai" in sys.modules:
        platform.platform()  # its client asks for this, which runs `uname` the first time
    if "openai.resources.responses" in sys.modules:
        with suppress(Exception):  # it keeps the schemas for a reply's parts in a cache of its own
            sys.modules["openai.types.responses"].Response.construct(**_RESPONSE)


async def _loaded_modules(guest: Guest) -> list[str]:
    return list(sys.modules)


async def _built_among(guest: Guest, places: list[Place]) -> list[Place]:
    """A module that only the other process has loaded has built nothing here."""
    globals_of = {name: getattr(sys.modules.get(name), "__dict__", {}) for name, _ in places}
    return [(module, name) for module, name in places if _is_built(globals_of[module].get(name))]


def _schemas() -> Iterator[tuple[Place, Any]]:
    """Each pydantic model and `TypeAdapter` that is a module's global, with where it is."""
    metaclass = _loaded_class("pydantic._internal._model_construction", "ModelMetaclass")
    adapter = _loaded_class("pydantic.type_adapter", "TypeAdapter")
    for module_name, module in list(sys.modules.items()) if metaclass else ():
        for name, value in list(getattr(module, "__dict__", {}).items()):
            if issubclass(type(value), (metaclass, adapter)):
                yield (module_name, name), value


def _loaded_class(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, ())


def _is_built(schema: Any) -> bool:
    flag = "__pydantic_complete__" if isinstance(schema, type) else "pydantic_complete"
    return bool(getattr(schema, flag, False))
