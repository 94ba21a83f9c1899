"""The player for run scenarios.

A step is `run`, `resume` or `restart`; `crash`, `fail`, `rival` or `cancel` round one of the first
two; or `together` round several of those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from conformance.engine import site
from conformance.engine.player import Abandoned, Player, Violation
from conformance.engine.scenario import Scenario, Step
from conformance.engine.signatures import Signature
from conformance.engine.stage import Died, Halted, KitError
from conformance.engine.tracebacks import Raised
from conformance.engine.values import contrast, same
from conformance.faults import blocking, leaks
from conformance.results import Span
from conformance.rules import rules_for
from conformance.runs import checks, narration, world
from conformance.runs.history import Episode, Fact, Order, ends_in, steps_in
from conformance.runs.settings import Settings
from conformance.seams import Record, ReplayPolicy, RunStarted

# Concurrency is no excuse for these: they are broken however it came about.
_ALSO_WHEN_TOGETHER = ("per-run-failure-count", "contiguous-seq")
_CALLS_PICTURED = 8


class RunPlayer(Player):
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
        self.layout = world.Layout(
            seam=setup.kind if hosted and self.in_place else None,
            hosted=hosted,
            path=path,
            host_path=self.new_path(cleaned=False) if hosted else path,
            durable=setup.durable,
            shares=setup.shares,
        )
        self.episodes: list[Episode] = []
        self._alive = self._killed = False
        self._starts: dict[str, Order] = {}
        self._logs: dict[str, Sequence[Record]] = {}
        self._parses: dict[str, Any] = {}
        self._orders = self._starts_made = 0
        self._seen: list[tuple[Order, list[Fact]]] = []

    def perform(self, step: Step) -> None:
        match step.op:
            case "restart":
                self._stop()
                self.say("restart()")
            case "elsewhere":
                self._stop()
                self.stage.move_elsewhere(self.setup.target, step.args.get("hash_seed", 1))
                self._restore()
                self._killed = True  # as good as: whatever the process remembered is gone
                self.say("restart()  # in another process")
            case "repeat":
                self.repeat(step, _with_own_ids)
            case "leaks":
                leaks.repeat_and_count(self, step, _with_own_ids)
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

    def milder(self, step: Step) -> Iterator[Scenario]:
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

    def picture(self) -> list[Span]:
        found = self.violation
        offence = f"{found.got} {found.wanted}" if found else ""
        return [
            span
            for order, facts in self._seen[-_CALLS_PICTURED:]
            for span in narration.spans(order, facts, 0, offence)
        ]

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
        if not self._alive and (error := self.stage.run(world.start, self.layout)):
            raise KitError(f"could not start again: {error!r}\n{error.traceback}")
        self._starts_made += not self._alive
        self._alive = True

    def _restore(self) -> None:
        now = max((fact.began for _, facts in self._seen for fact in facts), default=0) + 2
        self.stage.run(world.restore, self._logs, now)

    def _stop(self) -> None:
        if self._alive:
            self.stage.run(site.close_handle, "runtime")
        self._alive = False

    def _carry_out(self, orders: list[Order]) -> None:
        run_ids = [order.settings.run_id for order in orders]
        before = [self._logs.get(run_id, []) for run_id in run_ids]
        if any(order.fault and order.fault.op == "kill" for order in orders):
            self.stage.expect_death()
        try:
            self.stage.run(world.carry_out, orders, before)
        except Died:
            if not any(getattr(each, "seam", None) == "kill" for each in self.stage.news):
                raise
        finally:
            news = self.stage.news
            facts = self._narrate(orders, news)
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
        after = self.stage.run(world.read_logs, run_ids)
        endings = {each.order: each for each in news if isinstance(each, world.Ending)}
        self._parses |= {
            f.argument.content: f.result for f in facts if f.seam == "parse" and f.result
        }
        for position, order in enumerate(orders):
            ending = endings.get(order.number, world.Ending(order.number, None))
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
            self._judge(episode, together=len(orders) > 1)

    def _narrate(self, orders: list[Order], news: list[Any]) -> list[Fact]:
        facts = list({each.began: each for each in news if isinstance(each, Fact)}.values())
        for order in orders:
            own = [fact for fact in facts if fact.order == order.number]
            line = narration.line(order, own, self.stage.backend)
            self.lines.append(f"task: {line}" if len(orders) > 1 else line)
            self._seen.append((order, own))
        return facts

    def _judge(self, episode: Episode, *, together: bool) -> None:
        self.episodes.append(episode)
        self._logs[episode.order.settings.run_id] = episode.after
        breaches, held = checks.judge(episode)
        if together and not breaches:
            held.add("runs-stay-apart")
        if self._killed and episode.result and not breaches:
            held.add("survives-kill")
        applicable = rules_for(self.setup.kind)
        if self.layout.seam == "store" and (lost := _lost_by_store(episode, self._starts_made)):
            breaches = [each for each in breaches if each.rules == ("write-before-emit",)] + [lost]
            held = set()
        self.exercised(*held)
        for breach in breaches:
            rule = breach.rules[0]
            if together:
                rules = ("runs-stay-apart",) + ((rule,) if rule in _ALSO_WHEN_TOGETHER else ())
                breach = replace(
                    breach, rules=rules[1:] if rule == "per-run-failure-count" else rules
                )
            if self._killed:
                breach = replace(
                    breach, rules=tuple(dict.fromkeys([breach.rules[0], "survives-kill"]))
                )
            if breach.rules[0] in applicable:
                self.object_to(breach)
        if not _well_formed(episode.after) or (breaches and not held):
            raise Abandoned

    def blame_halt(self, halt: Halted, call: str = "") -> Violation:
        order, facts = self._seen[-1] if self._seen else (None, [])
        found = super().blame_halt(halt, order.op if order else "starting")
        cancelled = any(fact.seam == "cancel" for fact in facts)
        return replace(found, rules=("cancel-passes-through", "no-hang")) if cancelled else found


class HostPlayer(RunPlayer):
    """The control: what fails here too is the host's fault."""

    name = "host"
    in_place = False


RunPlayer.control = HostPlayer


def _with_own_ids(step: Step, turn: int) -> Step:
    if step.op in ("run", "resume"):
        return step.but(key=f"{step.args.get('key', 'a')}{turn}")
    return replace(step, inner=tuple(_with_own_ids(inner, turn) for inner in step.inner))


def _without_awkward_turns(step: Step) -> Step:
    if turns := step.args.get("script"):
        return step.but(script=["tool" if turn == "awkward" else turn for turn in turns])
    return replace(step, inner=tuple(map(_without_awkward_turns, step.inner)))


def _lost_by_store(episode: Episode, starts: int) -> Violation | None:
    """With a store that loses records, most run rules would fail, and all for that one reason."""
    written = [*episode.before]
    for fact in episode.of("append", "rival"):
        in_doubt = fact.failure == "cancel" and len(episode.after) > len(written)
        if (
            fact.landed
            or fact.seam == "rival"
            or (in_doubt and same(episode.after[len(written)], fact.argument))
        ):
            written.append(fact.argument)
    if episode.of("rival") or same(list(episode.after), written):
        return None
    rule = "survives-reopen" if starts > 1 else "reads-match-writes"
    rule = "survives-kill" if episode.of("kill") else rule
    rule = "cancel-is-atomic" if episode.of("cancel") else rule
    message = "the log differs from what the runtime wrote"
    return Violation((rule,), "wrong answer", message, *contrast(list(episode.after), written))


def _well_formed(log: Sequence[Record]) -> bool:
    """A later call can be judged only from a log that makes sense."""
    indexes = [step.index for step in steps_in(log)]
    started = [isinstance(record, RunStarted) for record in log]
    in_order = indexes == list(range(1, len(indexes) + 1))
    return not log or (started[0] and sum(started) == 1 and in_order and not ends_in(log[:-1]))
