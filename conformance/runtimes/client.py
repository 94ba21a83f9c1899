"""The client for run scenarios.

A step is `run`, `resume` or `restart`; one of `faults/` round either of the first two; or
`together` round several of those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from conformance.core.history import Restarted
from conformance.core.scenario import Scenario, Step
from conformance.core.signatures import Signature
from conformance.core.tracebacks import Raised
from conformance.core.violations import Violation
from conformance.episodes.history import facts_in
from conformance.running import blocking, leaks
from conformance.running.client import Abandoned, Client
from conformance.running.setup import Setup
from conformance.runtimes import commands
from conformance.runtimes.checker import Called, Ended, RunChecker
from conformance.runtimes.fault import Fault
from conformance.runtimes.faults import fault_of, faults
from conformance.runtimes.history import Episode, Fact, Order, RunEnding, fault_among, steps_in
from conformance.runtimes.narration import RunNarrator
from conformance.runtimes.settings import Settings
from conformance.sandbox import guest as guests
from conformance.sandbox.sandbox import Died, KitError
from conformance.seams import Record, ReplayPolicy


class RunClient(Client):
    name = "run"
    ops = ("run", "resume", "restart", "elsewhere", "together", "repeat", "leaks", "unblocked")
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

    @classmethod
    def knows(cls, setup: Setup, op: str) -> bool:
        return op in cls.ops or op in faults()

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
        yield from fault_of(step).simpler(step, self.setup)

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
        order = Order(call.op, args, fault, self._orders, settings, script)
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
        before = [self._logs.get(order.settings.run_id, []) for order in orders]
        if any(fault_of(order.fault).kills for order in orders):
            self.sandbox.expect_death()
        try:
            self.sandbox.run(commands.carry_out, orders, [len(steps_in(log)) for log in before])
        except Died:
            if not any(each.kills for each in _landed(orders, facts_in(self.sandbox.news, Fact))):
                raise
        finally:
            news = self.sandbox.news
            facts = self._record_calls(orders, news)
        struck = _landed(orders, facts)
        self.faults_landed += bool(struck)
        if any(fault.kills for fault in struck):
            self._killed = True
            for order, log in zip(orders, before, strict=True):
                landed = [f.argument for f in facts if f.landed and f.order == order.number]
                self._logs[order.settings.run_id] = [*log, *landed]
            self._restore()
        if any(fault.mark == "crash" for fault in struck):
            self._alive = False
            self._start()
        endings = {each.order: each for each in news if isinstance(each, RunEnding)}
        self._parses |= {
            f.argument.content: f.result for f in facts if f.seam == "parse" and f.result
        }
        for order, log in zip(orders, before, strict=True):
            start = self._starts.get(order.settings.run_id, order)
            episode = Episode(
                order,
                [fact for fact in facts if fact.order == order.number],
                endings.get(order.number),
                log,
                self._read_log(order.settings.run_id, log),
                start.settings.differences(order.settings) if order.op == "resume" else {},
                self._parses if self.layout.seam == "parser" else None,
                own_executor=self.layout.seam != "executor",
            )
            self._logs[order.settings.run_id] = episode.after
            self.record(Ended(episode, len(orders) > 1, self._killed, self._starts_made > 1))

    def _read_log(self, run_id: str, before: Sequence[Record]) -> Sequence[Record]:
        if self.layout.seam != "store":
            return [*before, *self.sandbox.run(commands.read_new_records, run_id, len(before))]
        log = self.sandbox.run(commands.read_log, run_id)
        return [] if isinstance(log, Raised) else log

    def _record_calls(self, orders: list[Order], news: list[Any]) -> list[Fact]:
        facts = facts_in(news, Fact)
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


def _landed(orders: Sequence[Order], facts: Sequence[Fact]) -> list[Fault]:
    return [fault_of(order.fault) for order in orders if fault_among(order, facts)]


def _with_own_ids(step: Step, turn: int) -> Step:
    if step.op in ("run", "resume"):
        return step.but(key=f"{step.args.get('key', 'a')}{turn}")
    return replace(step, inner=tuple(_with_own_ids(inner, turn) for inner in step.inner))


def _without_awkward_turns(step: Step) -> Step:
    if turns := step.args.get("script"):
        return step.but(script=["tool" if turn == "awkward" else turn for turn in turns])
    return replace(step, inner=tuple(map(_without_awkward_turns, step.inner)))
