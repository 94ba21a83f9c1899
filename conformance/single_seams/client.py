"""The client for a seam on its own."""

from collections import Counter
from typing import Any

from conformance.core.history import Restarted
from conformance.core.scenario import Step
from conformance.core.tracebacks import Raised
from conformance.injection.cancel import Cancel
from conformance.running import blocking, leaks
from conformance.running.client import Abandoned, Client
from conformance.sandbox import guest as guests
from conformance.sandbox.sandbox import KitError
from conformance.seams import (
    Action,
    ActionStatus,
    Event,
    EventKind,
    ModelReply,
    ModelRequest,
    StepCompleted,
    StepRecord,
)
from conformance.seams.codec import from_json
from conformance.single_seams import checks, commands
from conformance.single_seams.checker import (
    Answered,
    Asked,
    CancelEnded,
    ParametersRead,
    ReadBack,
    SeamChecker,
)

SAMPLE_TYPES: dict[str, type] = {"model": ModelRequest, "executor": Action, "parser": ModelReply}


class SeamClient(Client):
    name = "lone"
    ops = (
        *("call", "together", "repeat", "cancel", "reopen", "elsewhere", "parameters", "variant"),
        *("leaks", "cancel_opening", "unblocked"),
    )
    fresh_start = (Step("reopen"),)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.path = self.new_path()
        self._kind = self.setup.kind
        self.checker: SeamChecker = SeamChecker(self._kind)
        self._open = False
        self._indexes: Counter[str] = Counter()

    def perform(self, step: Step) -> None:
        if step.op not in ("leaks", "unblocked", "cancel_opening"):
            self.open()
        match step.op:
            case "call":
                self._call([step])
            case "together":
                self._call(list({each.args.get("key", "a"): each for each in step.inner}.values()))
            case "repeat":
                self.repeat(step)
            case "leaks":
                leaks.repeat_and_count(self, step)
            case "cancel_opening":
                leaks.cancel_opening(self, step)
            case "unblocked":
                blocking.watch(self, step)
            case "cancel":
                self._cancel(step)
            case "parameters":
                self._read_parameters()
            case "reopen":
                self._shut()
                self.record(Restarted())
            case "elsewhere":
                self._go_elsewhere(step.args.get("hash_seed", 1))
            case "variant":
                self._compare_variant(step.args.get("number", 0))

    def finish(self) -> None:
        self._shut()
        if self.checker.sent and self.setup.subject.read_back:
            self._read_back()

    def open(self, variant: int | None = None) -> None:
        if not self._open and (error := self.sandbox.run(commands.open_seam, self.path, variant)):
            raise KitError(f"a factory raised {error!r}\n{error.traceback}")
        self._open = True

    def argument_for(self, step: Step) -> Any:
        if self._kind in SAMPLE_TYPES:
            if "sample" not in step.args:
                raise Abandoned  # the shrinker has taken it away
            return from_json(SAMPLE_TYPES[self._kind], step.args["sample"])
        key = step.args.get("key", "a")
        self._indexes[key] += 1
        record = _step_record(key, self._indexes[key], step.args.get("shape", "tool"))
        if self._kind == "store":
            return StepCompleted(step=record)
        kind = step.args.get("kind", EventKind.STEP_FINISHED)
        return Event(kind=kind, run_id=key, model_binding={"team": "x"}, step=record)

    def _shut(self) -> None:
        was_open, self._open = self._open, False
        error = was_open and self.sandbox.run(guests.close_handle, commands.SEAM)
        provoked = any(step.inner or "kind" in step.args for step in self.played)
        if error and not provoked:
            raise KitError(f"closing the {self._kind} raised {error!r}\n{error.traceback}")

    def _read_back(self) -> None:
        arrived = self.sandbox.run(commands.read_back, self.path)
        if isinstance(arrived, Raised):
            if arrived.type == "FileNotFoundError" or not self.checker.has_answered:
                return  # it has had no reason to create anything yet
            raise KitError(f"read_back raised {arrived!r}\n{arrived.traceback}")
        if not all(map(checks.is_delivery, arrived)):
            raise KitError("read_back must return Events, or (run_id, step index) pairs")
        self.record(ReadBack(arrived))

    def _call(self, steps: list[Step]) -> None:
        arguments = [self.argument_for(step) for step in steps]
        for argument in arguments:
            self.record(Asked(self._kind, argument, together=len(steps) > 1))
        outcomes = self.sandbox.run(commands.call, self._kind, arguments)
        for argument, (afterwards, answer) in zip(arguments, outcomes, strict=True):
            self.record(Answered(argument, afterwards, answer))

    def _cancel(self, step: Step) -> None:
        how, argument = Cancel.from_args(step.args), self.argument_for(step.inner[0])
        self.record(Asked(self._kind, argument, cancel=how))
        ending = self.sandbox.run(commands.cancel, self._kind, argument, how)
        self.faults_landed += ending.sent
        self.record(CancelEnded(ending))

    def _read_parameters(self, variant: int | None = None) -> None:
        self.record(ParametersRead(self._kind, self.sandbox.run(commands.parameters), variant))

    def _go_elsewhere(self, hash_seed: int) -> None:
        self._read_parameters()
        self._shut()
        self.sandbox.move_elsewhere(self.setup.target, hash_seed)
        self.record(Restarted(elsewhere=True))
        self.open()
        self._read_parameters()

    def _compare_variant(self, number: int) -> None:
        if number >= len(self.setup.subject.variants):
            raise KitError(f"there is no variant {number}: give the same variants as before")
        self._read_parameters()
        self._shut()
        self.open(number)  # at the same path, or the path alone could tell them apart
        self._read_parameters(number)
        self._shut()


def _step_record(key: str, index: int, shape: str) -> StepRecord:
    text = f"step {index} of {key}"
    if shape != "tool":
        error = "unreadable" if shape == "garbled" else None
        return StepRecord(index=index, raw_output=text, parse_ok=not error, parse_error=error)
    return StepRecord(
        index=index,
        raw_output=text,
        parse_ok=True,
        tool_name="tool",
        tool_arguments={"of": [index], "password": "x", "api_key": "y"},
        observation="fine",
        action_status=ActionStatus.OK,
    )
