"""The player for a seam on its own."""

from collections import Counter
from typing import Any, NoReturn

from conformance.engine import site
from conformance.engine.player import Abandoned, Player, Violation
from conformance.engine.scenario import Step
from conformance.engine.stage import KitError
from conformance.engine.tracebacks import Raised
from conformance.engine.values import same, show
from conformance.faults import blocking, leaks
from conformance.faults.cancel import Cancel
from conformance.kinds import KINDS
from conformance.lone import checks, client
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

SAMPLE_TYPES: dict[str, type] = {"model": ModelRequest, "executor": Action, "parser": ModelReply}


class LonePlayer(Player):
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
        self._open = self._delivered = False
        self._first_parameters: Any = None
        self._parses: dict[str, Any] = {}
        self._sent: list[Event] = []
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
                leaks.cancel_opening(self, step, self.new_path())
            case "unblocked":
                blocking.watch(self, step)
            case "cancel":
                self._cancel(step)
            case "parameters":
                self._compare_parameters(self._parameters())
            case "reopen":
                self._shut()
                self.say(f"{self._kind} = reopen()")
            case "elsewhere":
                self._go_elsewhere(step.args.get("hash_seed", 1))
            case "variant":
                self._compare_variant(step.args.get("number", 0))

    def finish(self) -> None:
        self._shut()
        if self._sent and self.setup.subject.read_back:
            self._read_back()

    def open(self, variant: int | None = None) -> None:
        if not self._open and (error := self.stage.run(client.open_seam, self.path, variant)):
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
        self._sent.append(Event(kind=kind, run_id=key, model_binding={"team": "x"}, step=record))
        return self._sent[-1]

    def source_of(self, argument: Any) -> str:
        text = show(argument)
        if isinstance(argument, Event):
            text = f"Event({show(argument.kind)}, {argument.run_id!r}, step {argument.step.index})"
        return f"{self._kind}.{KINDS[self._kind].methods[0]}({text})"

    def _shut(self) -> None:
        was_open, self._open = self._open, False
        error = was_open and self.stage.run(site.close_handle, client.SEAM)
        provoked = any(step.inner or "kind" in step.args for step in self.played)
        if error and not provoked:
            raise KitError(f"closing the {self._kind} raised {error!r}\n{error.traceback}")

    def _read_back(self) -> None:
        self.say("sink.close(); read_back(path)")
        arrived = self.stage.run(client.read_back, self.path)
        if isinstance(arrived, Raised):
            if arrived.type == "FileNotFoundError" or not self._delivered:
                return  # it has had no reason to create anything yet
            raise KitError(f"read_back raised {arrived!r}\n{arrived.traceback}")
        if not all(map(checks.is_delivery, arrived)):
            raise KitError("read_back must return Events, or (run_id, step index) pairs")
        if arrived:
            self._require("sink-delivers", checks.delivery(self._sent, arrived))

    def _call(self, steps: list[Step]) -> None:
        arguments = [self.argument_for(step) for step in steps]
        for argument in arguments:
            self.say(("task: " if len(steps) > 1 else "") + self.source_of(argument))
        outcomes = self.stage.run(client.call, self._kind, arguments)
        for argument, outcome in zip(arguments, outcomes, strict=True):
            self._judge(argument, outcome)

    def _judge(self, argument: Any, outcome: client.Answered) -> None:
        rule, answer = "answers-in-contract", outcome.answer
        self.exercised("no-hang")
        if changed := checks.change("the call changed its argument", outcome.argument, argument):
            self._require(rule, changed)
        if isinstance(answer, Raised):
            if self._kind in ("parser", "executor") or not answer.is_exception:
                self._reject_error(rule, f"the {self._kind} raised", answer)
            self.tally.notes[rule] = f"every call raised, such as {answer!r}"
            if self._kind == "sink":  # it owes no answer, and has left its argument alone
                self.exercised(rule)
            return
        self._delivered = True
        problem = checks.answer(self._kind, answer)
        if self._kind == "parser":
            first = self._parses.setdefault(argument.content, answer)
            message = "the same reply was parsed in two ways"
            problem = checks.change(message, answer, first) or problem
        self._require(rule, problem)

    def _cancel(self, step: Step) -> None:
        how, argument = Cancel.from_args(step.args), self.argument_for(step.inner[0])
        self.say(f"{self.source_of(argument)}  # {how.describe(self.stage.backend)}", mark="cancel")
        ending = self.stage.run(client.cancel, self._kind, argument, how)
        self.faults_landed += ending.sent
        if isinstance(ending.outcome, Raised) and ending.problem:
            self._reject_error("cancel-passes-through", ending.problem, ending.outcome, "a cancel")
        if ending.sent:
            swallowed = (ending.problem, "a normal return", "a cancel") if ending.problem else None
            self._require("cancel-passes-through", swallowed)

    def _parameters(self) -> Any:
        given = self.stage.run(client.parameters)
        self.say(f"{self._kind}.parameters()")
        if isinstance(given, Raised):
            self._reject_error("parameters-are-plain", "parameters() raised", given)
        self._require("parameters-are-plain", checks.parameters(given))
        return given

    def _compare_parameters(self, given: Any) -> None:
        first = self._first_parameters
        if first is None:
            self._first_parameters = given
        else:
            message = "parameters() changed, so no run could resume"
            self._require("snapshot-mismatch", checks.change(message, given, first))

    def _go_elsewhere(self, hash_seed: int) -> None:
        self._compare_parameters(self._parameters())
        self._shut()
        self.stage.move_elsewhere(self.setup.target, hash_seed)
        self.open()
        given = self._parameters()
        self.lines[-1] += "  # in another process"
        self._compare_parameters(given)

    def _compare_variant(self, number: int) -> None:
        if number >= len(self.setup.subject.variants):
            raise KitError(f"there is no variant {number}: give the same variants as before")
        own = self._parameters()
        self._shut()
        self.open(number)  # at the same path, or the path alone could tell them apart
        self.say(f"{self._kind} = variants[{number}](path)")
        theirs = self._parameters()
        self._shut()
        alike = "a variant has the same parameters(), so a resume would not notice it"
        problem = (alike, show(theirs), "a difference") if same(own, theirs) else None
        self._require("snapshot-mismatch", problem)

    def _require(self, rule: str, problem: checks.Problem | None) -> None:
        if problem is None:
            self.exercised(rule)
        else:
            self.object_to(Violation((rule,), problem[0], *problem))

    def _reject_error(
        self, rule: str, message: str, error: Raised, wanted: str = "an answer"
    ) -> NoReturn:
        self.fail(Violation((rule,), message, message, repr(error), wanted, error.traceback))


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
