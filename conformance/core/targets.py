"""Between `module:name` or `file.py:name` and the object that it names."""

import importlib
import os
import re
import sys
import traceback
from collections.abc import Sequence
from functools import reduce
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.core.subject import Subject, UsageError, as_subject, require_choice

LOADING = "CONFORMANCE_LOADING"  # set in an interpreter that the kit starts

_COMMAND = re.compile(r"command(?:\((.*?)\))?: (.*)", re.DOTALL)  # no module's name is followed so


def load_subject(target: str, **options: Any) -> Subject:
    loaded = load(target)
    return as_subject(getattr(loaded, "conformance_subject", loaded), **options)


def command_target(command: str, actions: Sequence[str] = ()) -> str:
    """The target for a program, such as `command(decide): node agent.js`."""
    return f"command({','.join(actions)}): {command}" if actions else f"command: {command}"


def load(target: str) -> Any:
    if program := _COMMAND.fullmatch(target):
        actions = program[1].split(",") if program[1] else ()
        return load("conformance:command")(program[2], actions=actions)
    source, colon, name = target.rpartition(":")
    if not (source and colon and name):
        raise UsageError(f"{target!r} is not a target: write module:factory or file.py:factory")
    return reduce(_attribute, name.split("."), load_module(source))


def load_module(source: str) -> ModuleType:
    try:
        return _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {source}: {_explain(error, source)}") from None


def name_of(factory: object) -> str | None:
    """A target that loads this very object, if there is one."""
    if isinstance(target := getattr(factory, "conformance_target", None), str):
        return target
    module = sys.modules.get(getattr(factory, "__module__", ""))
    name = getattr(factory, "__qualname__", "")
    if module is None or getattr(module, name, None) is not factory:
        return None
    file = getattr(module, "__file__", None)
    if "." in module.__name__ or file is None or file.endswith("__init__.py"):
        return None if module.__name__ == "__main__" else f"{module.__name__}:{name}"
    return f"{os.path.relpath(file)}:{name}"


def is_in_the_project(target: str) -> bool:
    """Whether it names a file of the working folder, not an installed one. It imports nothing."""
    source = target.rpartition(":")[0]
    file = Path(source)
    if not source.endswith(".py"):
        top = source.partition(".")[0]
        spec = PathFinder.find_spec(top, [os.getcwd(), *sys.path]) if top else None
        file = (
            Path(spec.origin or next(iter(spec.submodule_search_locations or "/")))
            if spec
            else Path("/")
        )
    return file.resolve().is_relative_to(Path.cwd().resolve()) and "site-packages" not in file.parts


def label_of(factory: object) -> str:
    """What to call a factory that no target loads."""
    return f"{getattr(factory, '__module__', '')}:{getattr(factory, '__qualname__', 'factory')}"


def _import_module(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    return importlib.import_module(name)


def _import_file(file: Path) -> ModuleType:
    if not file.is_file():
        raise UsageError(f"there is no file {file}: give its path from {os.getcwd()}")
    file = file.resolve()
    loaded = sys.modules.get(file.stem)
    if getattr(loaded, "__file__", None) == str(file):
        return sys.modules[file.stem]
    name = file.stem if loaded is None else f"{file.stem}_target"
    spec = spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    sys.path[:0] = [str(file.parent), os.getcwd()]
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _attribute(holder: Any, name: str) -> Any:
    if not hasattr(holder, name):
        public = [each for each in dir(holder) if not each.startswith("_")]
        require_choice("name", name, public, within=getattr(holder, "__name__", str(holder)))
    return getattr(holder, name)


def _explain(error: BaseException, source: str) -> str:
    if isinstance(error, ModuleNotFoundError) and source.startswith(error.name or "?"):
        return f"{error}. Install it, run from its parent folder, or write file.py:factory"
    last = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if isinstance(error, SyntaxError) else f" (at {last.filename}, line {last.lineno})"
    return f"{type(error).__name__}: {error}{place}"
