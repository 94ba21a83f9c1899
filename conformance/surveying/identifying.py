"""Opening a subject once, to learn its kind or to say what the user must fix."""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from conformance.engine.player import Player, Setup
from conformance.engine.scenario import Step
from conformance.engine.site import Handle, Site, close_handle, opened
from conformance.engine.stage import Halted, KitError, Stage, Stuck
from conformance.engine.tracebacks import Raised
from conformance.kinds import KINDS, closest_kind, missing_methods
from conformance.storage.spec import Spec
from conformance.subject import UsageError
from conformance.surveying.looking import why_unsafe

_OPENING_SECONDS = 20.0


class _Opener(Player):
    def perform(self, step: Step) -> None:
        raise NotImplementedError("it only lends a path and cleans up")


class _Unsafe(str):
    """Why the kit will not write to this subject."""


def identify(setup: Setup, backend: str) -> Setup:
    stage = Stage(setup.subject, backend, forked=not setup.cannot_fork, patience=_OPENING_SECONDS)
    stage.virtual_time = False
    opener = _Opener(setup, stage)
    kind = setup.subject.kind or _kind_by_signature(setup.subject.factory)
    try:
        found = stage.run(_inspect, path := opener.new_path(), kind)
        if isinstance(found, _Unsafe):
            opener.keep_from_cleanup(path)  # which would be given somebody's data too
        preload_imports(stage)
    except Stuck:
        raise
    except Halted as halt:
        raise UsageError(f"while the factory ran, {halt}\n{halt.where}") from None
    finally:
        with as_usage_error():
            try:
                opener.close()
            finally:
                stage.stop()
    if isinstance(found, str):
        raise UsageError(found)
    return replace(setup, kind=found[0], spec=found[1])


def _kind_by_signature(factory: Any) -> str | None:
    """Checks that the factory takes `path`, and names the kind if it needs more than that."""
    try:
        signature = inspect.signature(factory)
    except ValueError:
        return None
    for kind in (None, *(each for each in KINDS.values() if each.factory_also_takes)):
        with suppress(TypeError):
            signature.bind("path", **dict.fromkeys(kind.factory_also_takes if kind else ()))
            return kind.name if kind else None
    name = getattr(factory, "__name__", "the factory")
    raise UsageError(
        f"{name}{signature} cannot be called with one argument, `path`: "
        f"wrap it, as in `def factory(path): return {name}(...)`"
    )


async def _inspect(site: Site, path: Path, kind_name: str | None) -> tuple[str, Any] | str:
    """The kind and its fitted spec, or what the user must fix."""
    open_subject = partial(opened, site.subject.factory, path)
    named = KINDS[kind_name] if kind_name else None
    extra = dict.fromkeys(named.factory_also_takes if named else (), "a")
    handle = site.handles["first"] = Handle(site, open_subject(**extra))
    if error := await handle.ready():
        hint = "name --backend trio if it needs trio" if "async context" in error.text else "fix it"
        problem = f"the factory raised {error!r} on {site.backend}, given a new empty folder"
        return f"{problem}: {hint}\n{error.traceback}"
    subject, name = handle.subject, type(handle.subject).__name__
    if subject is None:
        return "the factory returned None: `return` the subject, or `yield` it"
    kind = named or closest_kind(subject)
    if kind is None:
        methods = "; ".join(f"{each.name}: {', '.join(each.methods)}" for each in KINDS.values())
        return f"the factory returned a {name}: return an object with one of these sets ({methods})"
    if missing := missing_methods(kind, subject):
        lacked = ", ".join(f"{method}()" for method in missing)
        return f"{name} lacks {lacked}, which a {kind.name} needs: add that, or name the right kind"
    if kind.spec is None:
        return kind.name, None
    spec_class: type[Spec[Any]] = pkgutil.resolve_name(kind.spec)
    await close_handle(site, "first")
    if danger := await why_unsafe(site, spec_class(), path):
        return _Unsafe(danger)
    handle = site.handles["first"] = Handle(site, open_subject(**extra))
    failure = await handle.ready()
    spec = failure if failure else await site.attempt(spec_class.fit(handle.subject))
    if isinstance(spec, Raised):
        return (
            spec.text
            if spec.type == "UsageError"
            else f"{name} raised {spec!r} when first used\n{spec.traceback}"
        )
    return kind.name, spec


def preload_imports(stage: Stage) -> None:
    """Import here what the subject imported late, so that no fork pays for it again."""
    for name in stage.run(_loaded_modules):
        if name not in sys.modules:
            with suppress(Exception):
                importlib.import_module(name)


async def _loaded_modules(site: Site) -> list[str]:
    return list(sys.modules)


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except (KitError, Stuck) as error:
        raise UsageError(str(error)) from None
