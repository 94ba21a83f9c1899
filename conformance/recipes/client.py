"""The client for recipes.

A step is `start` or `resume`, or `kill` or `cancel` round one. Each `start` begins a new run on a
new path, and each call is made in a new process.
"""

from pathlib import Path
from typing import Any

from conformance.core.scenario import Step
from conformance.recipes import commands
from conformance.recipes.checker import Called, RecipeChecker
from conformance.recipes.history import Episode, Order
from conformance.running.client import Abandoned, Client
from conformance.sandbox import guest as guests
from conformance.sandbox.sandbox import Died, Halted

NEED_A_KILL = ("write-before-emit", "no-reemit-on-resume", "snapshot-mismatch", "resume-completes")


class RecipeClient(Client):
    name = "recipe"
    racy_ops = frozenset({"kill", "cancel"})  # both race with the runtime's background writes
    ops = ("start", "resume", "kill", "cancel")
    most_replays = 8  # each call takes a process

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.checker = RecipeChecker()
        self.path = Path()
        self._run: list[Episode] = []

    def perform(self, step: Step) -> None:
        order = self._order(step)
        if order.op == "start":
            self.path, self._run = self.new_path(), []
        self._restart()
        self._carry_out(order)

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
        if self.sandbox.running:
            self.sandbox.run(guests.close_handle, commands.HANDLE)
        self.sandbox.stop()

    def _carry_out(self, order: Order) -> None:
        self.in_progress, ending, halt = f"{order.op}()", None, None
        try:
            ending = self.sandbox.run(commands.carry_out, self.path, order)
        except Halted as error:
            was_killed = any(fact.what == "kill" for fact in self.sandbox.news)
            halt = None if was_killed and isinstance(error, Died) else error
        facts = {fact.began: fact for fact in self.sandbox.news}  # the last word on each
        self._run.append(Episode(order, list(facts.values()), ending, tuple(self._run)))
        self.faults_landed += bool(self._run[-1].struck)
        self.record(Called(self._run[-1], hung=halt is not None))
        if halt:
            raise halt
