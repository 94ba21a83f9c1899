"""A first look at a subject: what it is, where it runs, and whether it can be checked at all."""

import importlib
import inspect
import pkgutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from conformance.engine.player import Player, Setup
from conformance.engine.scenario import Step, step
from conformance.engine.site import Handle, Site, opened
from conformance.engine.stage import Halted, KitError, Stage, Stuck
from conformance.engine.tracebacks import Raised, needs_asyncio
from conformance.kinds import KINDS, closest_kind, missing_methods
from conformance.lone.player import SAMPLE_TYPES
from conformance.planning import first_scenario, main_player
from conformance.seams.codec import to_json
from conformance.storage import client
from conformance.storage.ledger import MAIN
from conformance.storage.oracle import Seen
from conformance.storage.player import StoragePlayer
from conformance.storage.spec import Spec
from conformance.subject import BACKENDS, UsageError

_OPENING_SECONDS = 20.0
_TRIAL_SECONDS = {"model": 60, "executor": 60, "recipe": 20}  # for kinds that may be slow
_DRAWN_SAMPLES = 12


def survey(setup: Setup, *, replaying: bool = False) -> tuple[Setup, dict[str, str | None]]:
    """The finished setup, and for each back end the reason to skip it, if any."""
    named = setup.subject.backends
    backends = [backend for backend in BACKENDS if not named or backend in named]
    try:
        setup = _identify(setup, backends[0])
    except Stuck as stuck:
        if setup.cannot_fork or threading.active_count() == 1:
            raise UsageError(f"the factory never returned: {stuck}\n{stuck.where}") from None
        reason = "it relies on a thread that was started before the check, which a fork would lose"
        return survey(replace(setup, cannot_fork=reason), replaying=replaying)
    if replaying and setup.kind in SAMPLE_TYPES:  # the steps hold the samples that they use
        return replace(_with_host(setup), slowest_call=0.5), dict.fromkeys(backends)
    setup = _with_host(replace(setup, samples=_samples(setup)))
    setup, trial = _try_out(setup, backends[0])
    if (
        trial.violation
        and trial.violation.is_hang
        and not setup.cannot_fork
        and threading.active_count() > 1
    ):
        unforked, again = _try_out(
            replace(setup, cannot_fork="it relies on a thread of this process"), backends[0]
        )
        setup = setup if again.violation else unforked
    skips: dict[str, str | None] = dict.fromkeys(backends)
    for backend in backends[1:]:
        if named:
            with _as_usage_error():
                _identify(setup, backend)
        else:
            skips[backend] = _why_not_on_trio(setup, trial)
    return setup, skips


class _Opener(Player):
    def perform(self, step: Step) -> None:
        raise NotImplementedError("it only lends a path and cleans up")


def _identify(setup: Setup, backend: str) -> Setup:
    stage = Stage(setup.subject, backend, forked=not setup.cannot_fork, patience=_OPENING_SECONDS)
    stage.virtual_time = False
    opener = _Opener(setup, stage)
    kind = setup.subject.kind or _kind_by_signature(setup.subject.factory)
    try:
        found = stage.run(_inspect, opener.new_path(), kind)
        _preload(stage.run(_loaded_modules))
    except Stuck:
        raise
    except Halted as halt:
        raise UsageError(f"while the factory ran, {halt}\n{halt.where}") from None
    finally:
        with _as_usage_error():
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
    spec = await site.attempt(spec_class.fit(subject))
    if isinstance(spec, Raised):
        return (
            spec.text
            if spec.type == "UsageError"
            else f"{name} raised {spec!r} when first used\n{spec.traceback}"
        )
    return kind.name, spec


def _samples(setup: Setup) -> tuple[Any, ...]:
    given, wanted = setup.subject.samples, SAMPLE_TYPES.get(setup.kind)
    if wanted is None:
        return ()
    if given is not None and hasattr(given, "example"):
        from conformance.engine import machines

        given = machines.draw(given, _DRAWN_SAMPLES, setup.seed)
    if not given and setup.kind != "parser":
        raise UsageError(
            f"this {setup.kind} may cost money or do harm, so it is given only your samples: "
            f"pass samples=[{wanted.__name__}(...)], or point at a Subject that has them"
        )
    if not isinstance(given or (), Sequence) or not all(isinstance(s, wanted) for s in given or ()):
        raise UsageError(
            f"samples for this {setup.kind} are a list or a strategy of {wanted.__name__}"
        )
    try:
        return tuple(map(to_json, given or ()))
    except ValueError as error:
        raise UsageError(f"a sample is not a valid {wanted.__name__}: {error}") from None


def _with_host(setup: Setup) -> Setup:
    if setup.subject.host or not KINDS[setup.kind].is_seam:
        return setup
    from importlib.metadata import entry_points

    for host in entry_points(group="conformance.hosts", name="default"):
        return replace(setup, subject=replace(setup.subject, host=host.load()))
    raise UsageError("no host runtime was found: install seam-conformance, or pass host=")


def _try_out(setup: Setup, backend: str) -> tuple[Setup, Player]:
    """Play the plainest scenario, and learn from it. A violation is left for the probes to find."""
    patience = _TRIAL_SECONDS.get(setup.kind, 4)
    stage = Stage(setup.subject, backend, forked=not setup.cannot_fork, patience=patience)
    try:
        with _as_usage_error():
            trial = main_player(setup)(setup, stage).play(first_scenario(setup))
            if trial.violation:
                if setup.spec and not trial.violation.is_hang:
                    _require_empty(setup, stage)
                return setup, trial
            _preload(stage.run(_loaded_modules))
            stage.slowest = 0.0  # the first scenario also paid for imports
            if setup.spec:
                setup = _survey_storage(setup, stage)
            else:
                main_player(setup)(setup, stage).play(first_scenario(setup))
        return replace(setup, slowest_call=stage.slowest), trial
    finally:
        stage.stop()


def _survey_storage(setup: Setup, stage: Stage) -> Setup:
    class Surveyor(StoragePlayer):
        keeps_files = False

        def finish(self) -> None:
            super().finish()
            self.keeps_files = any(each.is_file() for each in self.path.rglob("*"))
            _require_empty(setup, stage)  # before `cleanup`, which could hide shared data

    surveyor = Surveyor(setup, stage)
    if surveyor.play(setup.spec.warm_up).violation:
        _require_empty(setup, stage)
    write = setup.spec.warm_up[0]
    stage.patience, slowest = max(1.0, 20 * stage.slowest), stage.slowest
    found = (
        setup.durable
        and StoragePlayer(setup, stage).play([write, step("second", write.but(key="b"))]).violation
    )
    refused = found and found.symptom != "wrong answer"  # by an error, or by waiting its turn
    stage.slowest = slowest
    return replace(setup, keeps_files=surveyor.keeps_files, shares=setup.durable and not refused)


def _require_empty(setup: Setup, stage: Stage) -> None:
    player = StoragePlayer(setup, stage)
    try:
        with player.judging():
            player.open()
            looks = setup.spec.looks(setup.spec.empty(), "a")
            stage.run(client.call_each, setup.spec, MAIN, looks)
            for look, got in zip(looks, stage.news, strict=True):
                if got and not isinstance(got, Raised) and not player.oracle.admit(Seen(look, got)):
                    raise UsageError(
                        "the subject is not empty on a new `path`: keep its data under `path`, or "
                        "in a table or schema named after `path.name`, and not in a class attribute"
                    )
    finally:
        player.close()


def _why_not_on_trio(setup: Setup, on_asyncio: Player) -> str | None:
    stage = Stage(
        setup.subject, "trio", forked=not setup.cannot_fork, patience=2 + 20 * setup.slowest_call
    )
    importlib.import_module("trio")
    try:
        found = main_player(setup)(setup, stage).play(first_scenario(setup))
    except KitError as error:
        return f"it does not run on trio ({str(error).splitlines()[0]})"
    finally:
        stage.stop()
    failure, usual = found.violation, on_asyncio.violation
    excuse = next(filter(needs_asyncio, found.tally.notes.values()), None)
    if (
        failure
        and (failure.is_hang or failure.traceback)
        and not (usual and usual.symptom == failure.symptom)
    ):
        excuse = failure.got or failure.message
    # A seam may wrap or swallow the error that it meets, and so just achieve nothing.
    idle = on_asyncio.tally.exercised.keys() - found.tally.exercised.keys()
    if setup.kind in ("model", "sink") and idle and not failure:
        excuse = excuse or found.tally.notes.get("answers-in-contract", "it delivered nothing")
    return excuse and f"it does not run on trio ({excuse})"


async def _loaded_modules(site: Site) -> list[str]:
    return list(sys.modules)


def _preload(modules: list[str]) -> None:
    """Import here what the subject imported late, so that no fork pays for it again."""
    for name in modules:
        if name not in sys.modules:
            with suppress(Exception):
                importlib.import_module(name)


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except (KitError, Stuck) as error:
        raise UsageError(str(error)) from None
