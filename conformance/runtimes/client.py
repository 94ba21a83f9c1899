"""The client for run scenarios.

A step is `run`, `resume` or `restart`; `crash`, `fail`, `rival` or `cancel` round one of the first
two; or `together` round several of those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from conformance.core.history import Restarted
from conformance.core.scenario import Scenario, Step
from conformance.core.signatures import Signature
from conformance.core.tracebacks import Raised
from conformance.core.violations import Violation
from conformance.running import blocking, leaks
from conformance.running.client import Abandoned, Client
from conformance.runtimes import commands
from conformance.runtimes.checker import Called, Ended, RunChecker
from conformance.runtimes.history import Episode, Fact, Order
from conformance.runtimes.narration import RunNarrator
from conformance.runtimes.settings import Settings
from conformance.sandbox import guest as guests
from conformance.sandbox.sandbox import Died, KitError
from conformance.seams import Record, ReplayPolicy


class RunClient(Client):
    name = "run"
    ops = (
        *("run", "resume", "restart", "elsewhere", "together", "repeat", "leaks", "unblocked"),
        *("crash", "kill", "fail", "rival", "cancel"),
    )
    in_place = True  # false puts the kit's own seam where the subject would be

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        setup = self.setup
        hosted = setup.kind != "runtime"
        path = self.new_path()
        self.layout = commands.Layout(
            seam=setup.kind if hosted and self.in_place else None,
            hosted=hosted,
            path=path,
            host_path=self.new_path(cleaned=False) if hosted else path,
            durable=setup.durable,
            shares=setup.shares,
        )
        self.path = path
        self.checker = RunChecker(setup.kind, own_store=self.layout.seam == "store")
        self.in_progress = "starting"
        self._alive = self._killed = False
        self._starts: dict[str, Order] = {}
        self._logs: dict[str, Sequence[Record]] = {}
        self._parses: dict[str, Any] = {}
        self._orders = self._starts_made = 0
        self._now = 0  # the time of the latest fact, which a new process goes on from

    def perform(self, step: Step) -> None:
        match step.op:
            case "restart":
                self._stop()
                self.record(Restarted())
            case "elsewhere":
                self._stop()
                self.sandbox.move_elsewhere(self.setup.target, step.args.get("hash_seed", 1))
                self._restore()
                self._killed = True  # as good as: whatever the process remembered is gone
                self.record(Restarted(elsewhere=True))
            case "repeat":
                self.repeat(step)
            case "leaks":
                leaks.repeat_and_count(self, step)
            case "unblocked":
                blocking.watch(self, step)
            case _:
                self._call(step)

    def _call(self, step: Step) -> None:
        orders = {}
        for call in step.inner if step.op == "together" else [step]:
            order = self._order(call)
            orders[order.settings.run_id] = order
        self._start()
        self._carry_out(list(orders.values()))

    def simpler_than(self, step: Step) -> Iterator[Scenario]:
        if step.op == "elsewhere":
            yield [Step("restart")]
        if step.op == "kill" and "resume-completes" in self.setup.rules:
            yield [replace(step, op="crash")]

    def detours(self, scenario: Scenario, fault: Signature) -> Iterator[Scenario]:
        yield from super().detours(scenario, fault)
        if (plainer := [_without_awkward_turns(step) for step in scenario]) != list(scenario):
            yield plainer

    def finish(self) -> None:
        self._stop()

    def narrator(self, violation: Violation) -> RunNarrator:
        return RunNarrator(self.sandbox.backend, violation)

    def perform_round(self, steps: Scenario, turn: int) -> None:
        """A run cannot be started twice, so each round has ids of its own."""
        super().perform_round([_with_own_ids(step, turn) for step in steps], turn)

    def _order(self, step: Step) -> Order:
        call, fault = (step.inner[0], step) if step.inner else (step, None)
        args, key = call.args, call.args.get("key", "a")
        self._orders += 1
        if call.op == "resume" and key in self._starts:
            start = self._starts[key]
            settings, script = start.settings.changed(args.get("change")), start.script
        else:
            replay = ReplayPolicy(args.get("replay", "never"))
            settings = Settings(key, args.get("max_steps", 9), replay, args.get("sink", True))
            script = args.get("script", ())
        if self.layout.seam in ("model", "executor") and "sample" not in args:
            raise Abandoned  # the shrinker has taken the sample away
        order = Order(self._orders, call.op, settings, script, args, fault)
        if call.op == "run" and not self._logs.get(key):
            self._starts[key] = order
        return order

    def _start(self) -> None:
        if not self._alive and (error := self.sandbox.run(commands.start, self.layout)):
            raise KitError(f"could not start again: {error!r}\n{error.traceback}")
        self._starts_made += not self._alive
        self._alive = True

    def _restore(self) -> None:
        self.sandbox.run(commands.restore, self._logs, self._now + 2)

    def _stop(self) -> None:
        if self._alive:
            self.sandbox.run(guests.close_handle, "runtime")
        self._alive = False

    def _carry_out(self, orders: list[Order]) -> None:
        self.in_progress = orders[-1].op
        run_ids = [order.settings.run_id for order in orders]
        before = [self._logs.get(run_id, []) for run_id in run_ids]
        if any(order.fault and order.fault.op == "kill" for order in orders):
            self.sandbox.expect_death()
        try:
            self.sandbox.run(commands.carry_out, orders, before)
        except Died:
            if not any(getattr(each, "seam", None) == "kill" for each in self.sandbox.news):
                raise
        finally:
            news = self.sandbox.news
            facts = self._record_calls(orders, news)
        struck = {fact.seam for fact in facts} & {"cancel", "crash", "kill", "fail", "rival"}
        self.faults_landed += bool(struck)
        if "kill" in struck:
            self._killed = True
            for order, log in zip(orders, before, strict=True):
                landed = [f.argument for f in facts if f.landed and f.order == order.number]
                self._logs[order.settings.run_id] = [*log, *landed]
            self._restore()
        if struck & {"crash", "kill"}:
            self._alive = False
            self._start()
        after = self.sandbox.run(commands.read_logs, run_ids)
        endings = {each.order: each for each in news if isinstance(each, commands.Ending)}
        self._parses |= {
            f.argument.content: f.result for f in facts if f.seam == "parse" and f.result
        }
        for position, order in enumerate(orders):
            ending = endings.get(order.number, commands.Ending(order.number, None))
            start = self._starts.get(order.settings.run_id, order)
            episode = Episode(
                order,
                before[position],
                [] if isinstance(after, Raised) else after[position],
                [fact for fact in facts if fact.order == order.number],
                ending.outcome,
                ending.cancel,
                start.settings.differences(order.settings) if order.op == "resume" else {},
                self._parses if self.layout.seam == "parser" else None,
                own_executor=self.layout.seam != "executor",
            )
            self._logs[order.settings.run_id] = episode.after
            self.record(Ended(episode, len(orders) > 1, self._killed, self._starts_made > 1))

    def _record_calls(self, orders: list[Order], news: list[Any]) -> list[Fact]:
        facts = list({each.began: each for each in news if isinstance(each, Fact)}.values())
        self._now = max([self._now, *(fact.began for fact in facts)])
        for order in orders:
            own = [fact for fact in facts if fact.order == order.number]
            self.record(Called(order, own, together=len(orders) > 1))
        return facts


class HostClient(RunClient):
    """The control: what fails here too is the host's fault."""

    name = "host"
    in_place = False


RunClient.control = HostClient


def _with_own_ids(step: Step, turn: int) -> Step:
    if step.op in ("run", "resume"):
        return step.but(key=f"{step.args.get('key', 'a')}{turn}")
    return replace(step, inner=tuple(_with_own_ids(inner, turn) for inner in step.inner))


def _without_awkward_turns(step: Step) -> Step:
    if turns := step.args.get("script"):
        return step.but(script=["tool" if turn == "awkward" else turn for turn in turns])
    return replace(step, inner=tuple(map(_without_awkward_turns, step.inner)))
