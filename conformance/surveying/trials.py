"""Playing the plainest scenario, to learn how a subject behaves and where it runs."""

import re
from dataclasses import replace

from conformance.engine.player import Player, Setup
from conformance.engine.scenario import step
from conformance.engine.stage import KitError, Stage
from conformance.engine.tracebacks import Raised, needs_asyncio
from conformance.kinds import KINDS
from conformance.planning import first_scenario, main_player
from conformance.storage import client
from conformance.storage.ledger import MAIN
from conformance.storage.oracle import Seen
from conformance.storage.player import StoragePlayer
from conformance.storage.sweeps import reads
from conformance.subject import UsageError
from conformance.surveying.identifying import as_usage_error, preload_imports

_TRIAL_SECONDS = {"model": 60, "executor": 60}  # for kinds that may be slow
# A whole traceback, so one with no frame of the subject's.
_NOT_AWAITABLE = re.compile(r"TypeError: .* can't be (used in 'await' expression|awaited)\n")


def try_out(setup: Setup, backend: str) -> tuple[Setup, Player]:
    """Play the plainest scenario, and learn from it. A violation is left for the probes to find."""
    patience = _TRIAL_SECONDS.get(setup.kind, 20)
    stage = Stage(setup.subject, backend, forked=not setup.cannot_fork, patience=patience)
    try:
        with as_usage_error():
            if setup.spec:
                _require_empty(setup, stage)
            trial = main_player(setup)(setup, stage).play(first_scenario(setup))
            _require_async(setup, trial)
            if trial.violation:
                if setup.spec and not trial.violation.is_hang:
                    _require_empty(setup, stage)  # its handles may share what the trial wrote
                return setup, trial
            preload_imports(stage)
            stage.slowest = 0.0  # the first scenario also paid for imports
            if setup.spec:
                setup = _survey_storage(setup, stage)
            else:
                main_player(setup)(setup, stage).play(first_scenario(setup))
        return replace(setup, slowest_call=stage.slowest), trial
    finally:
        stage.stop()


def _require_async(setup: Setup, trial: Player) -> None:
    """Only a call shows it: a plain `def` that returns an awaitable is as good as `async def`."""
    found = trial.violation
    if found and found.traceback and _NOT_AWAITABLE.fullmatch(found.traceback):
        methods = " and ".join(f"{name}()" for name in KINDS[setup.kind].methods)
        raise UsageError(f"a {setup.kind}'s {methods} must be `async def` ({found.got})")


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
    # A store may lock each run for the handle that first wrote or read it.
    elsewhere = step("second", write.but(key="b"), write)
    sharing = [
        write,
        elsewhere,
        write.but(key="b"),
        step("second", step(reads(setup.spec)[0].name)),
    ]
    found = setup.durable and StoragePlayer(setup, stage).play(sharing).violation
    refused = found and found.symptom != "wrong answer"  # by an error, or by waiting its turn
    if found and not refused:  # one that forgets at a restart has nothing to share
        refused = StoragePlayer(setup, stage).play([write, step("reopen")]).violation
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


def why_not_on_trio(setup: Setup, on_asyncio: Player) -> str | None:
    stage = Stage(
        setup.subject, "trio", forked=not setup.cannot_fork, patience=5 + 20 * setup.slowest_call
    )
    try:
        found = main_player(setup)(setup, stage).play(first_scenario(setup))
    except KitError as error:
        return f"it does not run on trio ({str(error).splitlines()[0]})"
    finally:
        stage.stop()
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
