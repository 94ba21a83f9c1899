"""What the world saw of one call of a recipe. The rules read nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from conformance.episodes.history import BaseEpisode, BaseFact, BaseOrder, Ending
from conformance.recipes.tokens import Token, listed

SEAMS = ("observer", "model", "tool")
OPTIONAL_METHODS = ("decide", "follow_up")
SETTINGS = {  # as a run starts, and after a change
    "prompt": ("You are a careful assistant.", "You are a hasty assistant."),
    "tool_name": ("look_up", "search"),
}


@dataclass(frozen=True)
class Decision:
    call: Token
    approved: bool


@dataclass(frozen=True)
class Order(BaseOrder):
    default_seam = SEAMS[0]

    scripts: Sequence[Sequence[int]]  # for each turn so far, how many calls each reply makes
    gated: Sequence[str] = ()  # the labels of the first turn's calls that need approval
    decision: Decision | None = None
    known: Sequence[Token] = ()  # what the world made in earlier processes

    @property
    def turn(self) -> int:
        return len(self.scripts)

    @property
    def change(self) -> str | None:
        return self.args.get("change")

    def setting(self, name: str) -> str:
        return SETTINGS[name][self.change == name]

    def needs_approval(self, call: Token) -> bool:
        return call.turn == 1 and call.label in self.gated

    def cancels_the_task(self, backend: str) -> bool:
        """With `Task.cancel()`, and not with a cancel scope."""
        return backend == "asyncio" and self.fault_args.get("how") == "task"


@dataclass(frozen=True)
class Request:
    """What the model can tell of a request, besides the tokens in it."""

    prompts: tuple[str, ...] = ()
    closed: tuple[Token, ...] = ()  # calls that have a result, or some notice in its place
    over_http: bool = False
    unpaired: str | None = None  # why a provider would reject it
    with_odd_text: tuple[Token, ...] = ()  # see `wording`
    scrap: str | None = None


@dataclass(kw_only=True)
class Fact(BaseFact):
    """A call of one of the `SEAMS`; an "ask", "write", "kill", "cancel" or "return"; or a setting
    being read."""

    shown: tuple[Token, ...] = ()
    made: tuple[Token, ...] = ()
    struck: bool = False  # the order's kill or cancel was aimed at this
    request: Request = Request()  # of the model
    worked: bool = False  # the tool did the call's work, as its key was new or it had none
    detail: str = ""  # what a write changed

    def __str__(self) -> str:
        shown = listed(token for token in self.shown if token.kind != "task")
        return {
            "observer": f"the observer is shown {shown}",
            "model": f"the model is shown {shown}",
            "tool": f"the tool is given {shown}",
            "ask": f"it asks about {shown}",
            "write": f"it writes ({self.detail})",
            "return": "it returns",
        }.get(self.seam, self.seam)


@dataclass(frozen=True)
class Episode(BaseEpisode[Order, Fact, Ending]):
    sink = "observer"

    earlier: Sequence[Episode]  # of the same conversation

    def before(self, *seams: str) -> list[Fact]:
        return [fact for episode in self.earlier for fact in episode.of(*seams)]

    def so_far(self, *seams: str) -> list[Fact]:
        return [*self.before(*seams), *self.of(*seams)]

    @property
    def all(self) -> list[Episode]:
        return [*self.earlier, self]

    def within_its_turn(self) -> Episode:
        """The same, as if the conversation had no other turn, and no task were shown."""
        turn = self.order.turn
        episodes: list[Episode] = []
        for each in (each for each in self.all if each.order.turn == turn):
            facts = [kept for fact in each.facts if (kept := _within(turn, fact))]
            episodes.append(Episode(each.order, facts, each.ending, tuple(episodes)))
        return episodes[-1]

    @property
    def returned(self) -> bool:
        return self.ending is not None and not self.ending.error and not self.ending.cancelled

    @property
    def answered(self) -> bool:
        """The model has given this turn's answer, in this call or an earlier one."""
        made = (token for reply in self.so_far("model") for token in reply.made)
        return any(token.kind == "answer" and token.turn == self.order.turn for token in made)

    @property
    def completed(self) -> bool:
        return self.returned and self.answered

    @property
    def interrupted(self) -> bool:
        return self.ending is None or bool(self.of("cancel"))

    @property
    def carried_on(self) -> bool:
        """It had something of an earlier call's, so the run had been stored."""
        made = {token for fact in self.before("model", "tool") for token in fact.made}
        return any(token in made for fact in self.of(*SEAMS) for token in fact.shown)

    @property
    def delivered_before(self) -> list[Token]:
        events = (event for event in self.before("observer") if event.failure != "error")
        return list(dict.fromkeys(token for event in events for token in event.shown))

    @property
    def failures(self) -> list[Fact]:
        """The calls of the model and the tool that the kit made fail."""
        return [fact for fact in self.of("model", "tool") if fact.failure == "error"]

    @property
    def struck(self) -> Fact | None:
        """What was happening when the kill or the cancel came."""
        aimed_at = (fact for fact in self.facts if fact.struck)
        return next(aimed_at, None) if self.of("kill", "cancel") else None

    @property
    def decisions(self) -> list[Decision]:
        return [each.order.decision for each in self.all if each.order.decision]

    @property
    def undecided(self) -> list[Token]:
        """The calls that wait for a person. A decision that was interrupted may have been lost."""
        asked = {fact.shown[0].place: fact.shown[0] for fact in self.so_far("ask")}
        sure = (each.order.decision for each in self.all if not each.interrupted)
        decided = {decision.call for decision in sure if decision}
        return [call for call in asked.values() if call not in decided]


def _within(turn: int, fact: Fact) -> Fact | None:
    shown = tuple(token for token in fact.shown if token.turn == turn and token.kind != "task")
    is_anothers = fact.shown and all(token.turn != turn for token in (*fact.shown, *fact.made))
    return None if is_anothers else replace(fact, shown=shown)
