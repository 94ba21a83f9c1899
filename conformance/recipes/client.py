"""The client for recipes.

A step is a call of the recipe, or `kill` or `cancel` round one, or `together` round a resume. Each
`start` begins a new conversation on a new path, and each call is made in a new process.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from conformance.core.scenario import Scenario, Step
from conformance.episodes.history import Ending, facts_in
from conformance.recipes import commands
from conformance.recipes.checker import Called, CalledTogether, RecipeChecker
from conformance.recipes.commands import Conversation, Methods
from conformance.recipes.endpoint.server import reserve_port
from conformance.recipes.history import OPTIONAL_METHODS, Decision, Episode, Fact, Order
from conformance.recipes.programs.command import Command
from conformance.recipes.shared_state import SharedState
from conformance.running.client import Abandoned, Client, Concluded
from conformance.running.setup import Setup
from conformance.sandbox import guest as guests
from conformance.sandbox.sandbox import Died, Halted

NEED_A_KILL = (
    "write-before-emit",
    "no-reemit-on-resume",
    "snapshot-mismatch",
    "resume-completes",
    "effect-happens-once",
)


def is_program(setup: Setup) -> bool:
    return isinstance(setup.subject.factory, Command)


class RecipeClient(Client):
    name = "recipe"
    racy_ops = frozenset({"kill", "cancel", "together"})  # with the runtime's background writes
    ops = ("start", "resume", *OPTIONAL_METHODS, "kill", "cancel", "together")
    most_replays = 8  # each call takes a process

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.checker = RecipeChecker(self.setup.rules)
        self.methods: frozenset[str] = frozenset()  # the optional ones, once a call has shown them
        self.episodes: list[Episode] = []  # of the latest conversation
        self._conversation: Conversation
        self._ports = ExitStack()

    def perform(self, step: Step) -> None:
        order = self._order(step)
        if order is None:
            return
        if order.op == "start":
            port = self._ports.enter_context(reserve_port()).getsockname()[1]
            state = SharedState(self.new_path(cleaned=False))
            self._conversation, self.episodes = Conversation(self.new_path(), state, port), []
        self._restart()
        self.in_progress = f"{order.op}()"
        if step.op == "together":
            self._carry_out_twice(order)
        else:
            self._carry_out(order)

    def simpler_than(self, step: Step) -> Iterator[Scenario]:
        """Each try takes processes, so go straight for the plainest run, where most faults show."""
        call = step.inner[0] if step.inner else step
        if call.args.get("calls"):
            plainest = Step(call.op, {"calls": [1]})
            first = {name: value for name, value in step.args.items() if name != "nth"}
            for args in (first, step.args):
                yield [Step(step.op, args, (plainest,)) if step.inner else plainest]

    def close(self) -> None:
        self._ports.close()
        super().close()

    def _order(self, step: Step) -> Order | None:
        """`None` if the conversation so far gives no occasion for the step."""
        call, fault = (step.inner[0], step) if step.inner else (step, None)
        if step.op in ("kill", "together") and self.setup.cannot_fork:
            reason = f"there is no process to kill: {self.setup.cannot_fork}"
            self.tally.doubts |= dict.fromkeys(NEED_A_KILL, reason)
            raise Abandoned
        script = call.args.get("calls", ())
        if call.op == "start":
            return Order("start", call.args, fault, [script], call.args.get("gated", ()))
        if not self.episodes:
            raise Abandoned
        if call.op in OPTIONAL_METHODS and call.op not in self.methods:
            if self.is_replay:
                raise Abandoned
            return None
        last = self.episodes[-1]
        known = [token for fact in last.so_far("model", "tool") for token in fact.made]
        order = Order(call.op, call.args, fault, last.order.scripts, last.order.gated, known=known)
        if call.op == "decide":
            decision = _decision(last, call)
            return replace(order, decision=decision) if decision else None
        if call.op == "follow_up":
            waits = last.undecided and not last.answered
            return None if waits else replace(order, scripts=[*order.scripts, script])
        if order.turn > 1 and not last.answered:
            return None  # a resume cannot be expected to know that a next turn was begun
        return order

    def _restart(self) -> None:
        """Frameworks keep state in modules and threads, which only a new process is free of."""
        if self.sandbox.running:
            self.sandbox.run(guests.close_handle, commands.HANDLE)
        self.sandbox.stop()

    def _carry_out(self, order: Order) -> None:
        halt = None
        try:
            self.sandbox.run(commands.carry_out, self._conversation, order)
        except Halted as error:
            halt = error
        episode = self._episode(order, self.sandbox.news)
        if episode.of("kill") and isinstance(halt, Died):
            halt = None
        self.episodes.append(episode)
        self.faults_landed += bool(episode.struck)
        self.record(Called(episode, self.methods, hung=halt is not None))
        if halt:
            raise halt

    def _carry_out_twice(self, order: Order) -> None:
        """Either may wait for the other, so neither has to end, and nothing can follow."""
        order = replace(order, args={**order.args, "rival": True}, fault=None)
        with self.sandbox.in_haste():
            ports = {self.sandbox: self._conversation.port, self.sandbox.second_process: 0}
            for sandbox, port in ports.items():
                sandbox.send(commands.carry_out, replace(self._conversation, port=port), order)
            for sandbox in reversed(ports):  # the second stops when the first does
                with suppress(Halted):
                    sandbox.wait()
        first, second = (self._episode(order, sandbox.news) for sandbox in ports)
        self.sandbox.stop()
        self.record(CalledTogether(first, second))
        raise Concluded

    def _episode(self, order: Order, news: Sequence[object]) -> Episode:
        self.methods = next((n.names for n in news if isinstance(n, Methods)), self.methods)
        order = order if "decide" in self.methods else replace(order, gated=())
        ending = next((each for each in news if isinstance(each, Ending)), None)
        return Episode(order, facts_in(news, Fact), ending, tuple(self.episodes))


def _decision(last: Episode, step: Step) -> Decision | None:
    """On the first call that waits, or the latest decision `again`. A person is consistent."""
    if step.args.get("again"):
        return last.decisions[-1] if last.decisions else None
    if not last.undecided:
        return None
    call = last.undecided[0]
    earlier = (each.approved for each in last.decisions if each.call.place == call.place)
    return Decision(call, next(earlier, not step.args.get("refused")))
