"""Playing the plainest scenario, to learn how a subject behaves and where it runs."""

import re
from dataclasses import replace

from conformance.checking.inspection.identifying import as_usage_error
from conformance.checking.inspection.preloading import prebuild_schemas, preload_imports
from conformance.checking.planning import first_scenario, main_client
from conformance.core.kinds import KINDS
from conformance.core.scenario import step
from conformance.core.subject import UsageError
from conformance.core.tracebacks import Raised, needs_asyncio
from conformance.running.client import Client
from conformance.running.setup import Setup
from conformance.sandbox.sandbox import KitError, Sandbox
from conformance.stores import commands
from conformance.stores.client import StoreClient
from conformance.stores.history import MAIN
from conformance.stores.plans import reads

_TRIAL_SECONDS = {"model": 60, "executor": 60}  # for kinds that may be slow
# A whole traceback, so one with no frame of the subject's.
_NOT_AWAITABLE = re.compile(r"TypeError: .* can't be (used in 'await' expression|awaited)\n")


def try_out(setup: Setup, backend: str) -> tuple[Setup, Client]:
    """Play the plainest scenario, and learn from it. The searches will find any violation."""
    patience = _TRIAL_SECONDS.get(setup.kind, 20)
    sandbox = Sandbox(setup.subject, backend, forked=not setup.cannot_fork, patience=patience)
    try:
        with as_usage_error():
            if setup.spec:
                _require_empty(setup, sandbox)
            trial = main_client(setup)(setup, sandbox).play(first_scenario(setup))
            _require_async(setup, trial)
            if trial.violation:
                if setup.spec and not trial.violation.is_hang:
                    _require_empty(setup, sandbox)  # its handles may share what the trial wrote
                return setup, trial
            preload_imports(sandbox)
            if setup.kind == "recipe":
                prebuild_schemas(sandbox)
            sandbox.slowest = 0.0  # the first scenario also paid for imports
            if setup.spec:
                setup = _inspect_storage(setup, sandbox)
            else:
                main_client(setup)(setup, sandbox).play(first_scenario(setup))
        return replace(setup, slowest_call=sandbox.slowest), trial
    finally:
        sandbox.stop()


def _require_async(setup: Setup, trial: Client) -> None:
    """Only a call shows it: a plain `def` that returns an awaitable is as good as `async def`."""
    found = trial.violation
    if found and found.traceback and _NOT_AWAITABLE.fullmatch(found.traceback):
        methods = " and ".join(f"{name}()" for name in KINDS[setup.kind].methods)
        raise UsageError(f"a {setup.kind}'s {methods} must be `async def` ({found.got})")


def _inspect_storage(setup: Setup, sandbox: Sandbox) -> Setup:
    class Inspector(StoreClient):
        keeps_files = reveals_at_the_end = False

        def finish(self) -> None:
            super().finish()
            self.keeps_files = any(each.is_file() for each in self.path.rglob("*"))
            _require_empty(setup, sandbox)  # before `cleanup`, which could hide shared data

    inspector = Inspector(setup, sandbox)
    if inspector.play(setup.spec.warm_up).violation:
        _require_empty(setup, sandbox)
    write = setup.spec.warm_up[0]
    sandbox.patience, slowest = max(1.0, 20 * sandbox.slowest), sandbox.slowest
    # A store may lock each run for the handle that first wrote or read it.
    elsewhere = step("second", write.but(key="b"), write)
    sharing = [
        write,
        elsewhere,
        write.but(key="b"),
        step("second", step(reads(setup.spec)[0].name)),
    ]
    found = setup.durable and StoreClient(setup, sandbox).play(sharing).violation
    refused = found and found.symptom != "wrong answer"  # by an error, or by waiting its turn
    if found and not refused:  # one that forgets at a restart has nothing to share
        refused = StoreClient(setup, sandbox).play([write, step("reopen")]).violation
    sandbox.slowest = slowest
    return replace(setup, keeps_files=inspector.keeps_files, shares=setup.durable and not refused)


def _require_empty(setup: Setup, sandbox: Sandbox) -> None:
    class Looker(StoreClient):
        def finish(self) -> None:
            self.open()
            looks = setup.spec.looks(setup.spec.empty(), "a")
            sandbox.run(commands.call_each, setup.spec, MAIN, looks)
            for look, got in zip(looks, sandbox.news, strict=True):
                if got and not isinstance(got, Raised) and not self.checker.fits(look, got):
                    raise UsageError(
                        "the subject is not empty on a new `path`: keep its data under `path`, or "
                        "in a table or schema named after `path.name`, and not in a class attribute"
                    )

    Looker(setup, sandbox).play([])


def why_not_on_trio(setup: Setup, on_asyncio: Client) -> str | None:
    if setup.spec and setup.spec.is_sync:
        return "it does not run on an event loop, so one back end is enough"
    sandbox = Sandbox(
        setup.subject, "trio", forked=not setup.cannot_fork, patience=5 + 20 * setup.slowest_call
    )
    try:
        found = main_client(setup)(setup, sandbox).play(first_scenario(setup))
    except KitError as error:
        return f"it does not run on trio ({str(error).splitlines()[0]})"
    finally:
        sandbox.stop()
    failure, usual = found.violation, on_asyncio.violation
    excuse = next(filter(needs_asyncio, found.tally.notes.values()), None)
    if failure and usual:  # it fails on asyncio too, so only a call of asyncio's is an excuse
        texts = [f"{each.got} {each.traceback}" for each in (failure, usual)]
        excuse = failure.got if needs_asyncio(texts[0]) and not needs_asyncio(texts[1]) else None
    elif failure and (failure.is_hang or failure.traceback):
        excuse = failure.got or failure.message
    # A seam may wrap or swallow the error that it meets, and so just achieve nothing.
    idle = on_asyncio.tally.exercised.keys() - found.tally.exercised.keys()
    if setup.kind in ("model", "sink") and idle and not failure:
        excuse = excuse or found.tally.notes.get("answers-in-contract", "it delivered nothing")
    return excuse and f"it does not run on trio ({excuse})"
