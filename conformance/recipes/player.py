"""The player for recipes.

A step is `start` or `resume`, or `kill` or `cancel` round one. Each `start` begins a new run on a
new path, and each call is made in a new process.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from conformance.engine import site
from conformance.engine.player import Abandoned, Player, Violation
from conformance.engine.scenario import Step
from conformance.engine.stage import Died, Halted
from conformance.recipes import calling, checks
from conformance.recipes.history import SEAMS, Episode, Fact, Order
from conformance.results import Span

NEED_A_KILL = ("write-before-emit", "no-reemit-on-resume", "snapshot-mismatch", "resume-completes")

_NEED_AN_OBSERVER = (
    "write-before-emit",
    "no-reemit-on-resume",
    "sink-failure-contained",
    "per-run-failure-count",
)
_LEAVE_THE_RUN_SOUND = ("write-before-emit", "no-reemit-on-resume")
_MARKS = {"kill": "crash", "cancel": "cancel"}


class RecipePlayer(Player):
    name = "recipe"
    racy_ops = frozenset({"kill", "cancel"})  # both race with the runtime's background writes
    ops = ("start", "resume", "kill", "cancel")
    most_replays = 8  # each call takes a process

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._path = Path()
        self._run: list[Episode] = []

    def perform(self, step: Step) -> None:
        order = self._order(step)
        if order.op == "start":
            self._path, self._run = self.new_path(), []
        self._restart()
        episode = self._carry_out(order)
        self.faults_landed += bool(episode.struck)
        breaches, held = checks.judge(episode)
        self.exercised(*held)
        self._excuse(episode)
        for breach in breaches:
            self.object_to(breach)
        if any(breach.rules[0] not in _LEAVE_THE_RUN_SOUND for breach in breaches):
            raise Abandoned  # what follows would only show the same fault again

    def blame_halt(self, halt: Halted, call: str = "") -> Violation:
        last = self._run[-1] if self._run else None
        found = super().blame_halt(halt, f"{last.order.op}()" if last else "closing")
        cancelled = last and last.of("cancel")
        return replace(found, rules=("cancel-passes-through", "no-hang")) if cancelled else found

    def _order(self, step: Step) -> Order:
        call, fault = (step.inner[0], step) if step.inner else (step, None)
        if step.op == "kill" and self.setup.cannot_fork:
            reason = f"there is no process to kill: {self.setup.cannot_fork}"
            self.tally.notes |= dict.fromkeys(NEED_A_KILL, reason)
            raise Abandoned
        if call.op == "start":
            return Order("start", call.args.get("calls", ()), call.args, fault)
        if not self._run or self._run[-1].of("cancel"):
            raise Abandoned  # there is nothing to resume, or no saying what a resume should do
        return Order("resume", self._run[0].order.calls, call.args, fault)

    def _restart(self) -> None:
        """Frameworks keep state in modules and threads, which only a new process is free of."""
        if self.stage.running:
            self.stage.run(site.close_handle, calling.HANDLE)
        self.stage.stop()

    def _carry_out(self, order: Order) -> Episode:
        ending = None
        try:
            ending = self.stage.run(calling.carry_out, self._path, order)
        except Died:
            if not any(fact.what == "kill" for fact in self.stage.news):
                raise
        finally:
            facts = {fact.began: fact for fact in self.stage.news}  # the last word on each
            episode = Episode(order, list(facts.values()), ending, tuple(self._run))
            self._run.append(episode)
            self._narrate(episode)
        return episode

    def _excuse(self, episode: Episode) -> None:
        """Say why a rule that this recipe cannot show is skipped."""
        excuses = self.tally.excuses
        if episode.ending and not checks.counts_failures(episode):
            excuses["per-run-failure-count"] = "the recipe returns no event_delivery_failures"
        if episode.order.change and (reason := checks.why_change_shows_nothing(episode)):
            excuses["snapshot-mismatch"] = reason
        if episode.completed and episode.order.op == "start" and not episode.of("observer"):
            excuses |= dict.fromkeys(_NEED_AN_OBSERVER, "world.observe() is never shown a step")

    def _narrate(self, episode: Episode) -> None:
        self.lines.append(_line(episode, self.stage.backend))
        offset = max((span.end for span in self.spans), default=0)
        self.spans += [_span(fact, offset) for fact in episode.of(*SEAMS, *_MARKS)]


def _line(episode: Episode, backend: str) -> str:
    order = episode.order
    parts = [f"{order.op}()"]
    if order.op == "start":
        turns = ["a tool call" if n == 1 else f"{n} parallel calls" for n in order.calls]
        parts.append(f"with a model that gives {', then '.join([*turns, 'the answer'])}")
    if order.change:
        parts.append(f"with a new world.{order.change}")
    clauses = [" ".join(parts)]
    if order.args.get("slow"):
        clauses.append("the model and the tool are slow")
    clauses += [f"{event}, and raises" for event in episode.failed_deliveries]
    if episode.struck:
        cancel = "Task.cancel()" if order.cancels_the_task(backend) else "scope.cancel()"
        clauses.append(f"{'SIGKILL' if episode.of('kill') else cancel} as {episode.struck}")
    return "; ".join(clauses)


def _span(fact: Fact, offset: int) -> Span:
    lane = fact.what if fact.what in SEAMS else "caller"
    mark = "failure" if fact.ending == "raised" else _MARKS.get(fact.what)
    return Span(str(fact), lane, offset + fact.began, offset + (fact.ended or fact.began + 1), mark)
