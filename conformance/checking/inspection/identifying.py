"""Opening a subject once, to learn its kind or to say what the user must fix."""

import inspect
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from conformance.checking.inspection.looking import why_unsafe
from conformance.checking.inspection.preloading import preload_imports
from conformance.core.history import Checker
from conformance.core.kinds import KINDS, closest_kind, missing_methods
from conformance.core.scenario import Step
from conformance.core.subject import Factory, Subject, UsageError
from conformance.core.tracebacks import Raised
from conformance.running.client import Client
from conformance.running.setup import Setup
from conformance.sandbox.guest import Guest, Handle, close_handle, opened
from conformance.sandbox.sandbox import Halted, KitError, Sandbox, Stuck
from conformance.stores.spec import Spec

_OPENING_SECONDS = 20.0


class _Opener(Client):
    checker = Checker()

    def perform(self, step: Step) -> None:
        raise NotImplementedError("it only lends a path and cleans up")


class _Unsafe(str):
    """Why the kit will not write to this subject."""


def identify(setup: Setup, backend: str) -> Setup:
    sandbox = Sandbox(
        setup.subject, backend, forked=not setup.cannot_fork, patience=_OPENING_SECONDS
    )
    sandbox.virtual_time = False
    opener = _Opener(setup, sandbox)
    kind = setup.subject.kind or _kind_by_signature(_as_it_is_called(setup.subject))
    if setup.subject.like:
        kind = "like"
        _unfitted(kind, setup.subject)  # a mistake in the model shows before anything is opened
    try:
        found = sandbox.run(_inspect, path := opener.new_path(), kind)
        if isinstance(found, _Unsafe):
            opener.keep_from_cleanup(path)  # which would be given somebody's data too
        packages = sandbox.run(_packages)
        preload_imports(sandbox)
    except Stuck:
        raise
    except Halted as halt:
        raise UsageError(f"while the factory ran, {halt}\n{halt.where}") from None
    finally:
        with as_usage_error():
            try:
                opener.close()
            finally:
                sandbox.stop()
    if isinstance(found, str):
        raise UsageError(found)
    return replace(setup, kind=found[0], spec=found[1], packages=packages)


def _as_it_is_called(subject: Subject) -> Factory:
    return (subject.connected_to(subject.server) if subject.server else subject).factory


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


def _unfitted(kind: str, subject: Subject) -> Spec[Any]:
    spec_class: type[Spec[Any]] = pkgutil.resolve_name(KINDS[kind].spec or "")
    return spec_class.before_opening(subject.like, subject.thread_safe)


async def _inspect(guest: Guest, path: Path, kind_name: str | None) -> tuple[str, Any] | str:
    """The kind and its fitted spec, or what the user must fix."""
    open_subject = partial(opened, guest.subject.factory, path)
    named = KINDS[kind_name] if kind_name else None
    extra = dict.fromkeys(named.factory_also_takes if named else (), "a")
    handle = guest.handles["first"] = Handle(guest, open_subject(**extra))
    if error := await handle.ready():
        hint = "name --backend trio if it needs trio" if "async context" in error.text else "fix it"
        problem = f"the factory raised {error!r} on {guest.backend}, given a new empty folder"
        return f"{problem}: {hint}\n{error.traceback}"
    subject, name = handle.subject, type(handle.subject).__name__
    if subject is None:
        return "the factory returned None: `return` the subject, or `yield` it"
    kind = named or closest_kind(subject)
    if kind is None:
        known = (each for each in KINDS.values() if each.methods)
        methods = "; ".join(f"{each.name}: {', '.join(each.methods)}" for each in known)
        fix = f"pass like= a model of it, or return an object with one of these sets ({methods})"
        return f"the factory returned a {name}: {fix}"
    if missing := missing_methods(kind, subject):
        lacked = ", ".join(f"{method}()" for method in missing)
        fix = "add that, or name the right kind. For a protocol of your own, pass like="
        return f"{name} lacks {lacked}, which a {kind.name} needs: {fix}"
    if kind.spec is None:
        return kind.name, None
    try:
        shaped = _unfitted(kind.name, guest.subject).shaped_to(subject)
    except UsageError as error:
        return str(error)
    await close_handle(guest, "first")
    if danger := await why_unsafe(guest, shaped, path):
        return _Unsafe(danger)
    if shaped.is_learnt:
        return kind.name, shaped
    handle = guest.handles["first"] = Handle(guest, open_subject(**extra))
    failure = await handle.ready()
    spec = failure if failure else await guest.attempt(shaped.fit(handle.subject))
    if isinstance(spec, Raised):
        return (
            spec.text
            if spec.type == "UsageError"
            else f"{name} raised {spec!r} when first used\n{spec.traceback}"
        )
    return kind.name, spec


async def _packages(guest: Guest) -> tuple[str, ...]:
    """Those of the subject's classes and its factory, and those that their modules use."""
    subjects = [handle.subject for handle in guest.handles.values()]
    owners = [guest.subject.factory, *(cls for each in subjects for cls in type(each).__mro__)]
    modules = [sys.modules.get(getattr(each, "__module__", "")) for each in owners]
    members = [each for module in modules if module for each in (module, *vars(module).values())]
    names = (
        each.__name__ if inspect.ismodule(each) else each.__module__
        for each in members
        if inspect.ismodule(each) or inspect.isclass(each) or inspect.isfunction(each)
    )
    packages = {str(name).partition(".")[0] for name in names}
    return tuple(sorted(packages - (sys.stdlib_module_names - {"sqlite3"})))


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except (KitError, Stuck) as error:
        raise UsageError(str(error)) from None
