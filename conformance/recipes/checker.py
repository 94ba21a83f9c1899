"""The entries of a recipe's history: what each means to the rules, and how it is told."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

from conformance.core.history import Entry, Narrator
from conformance.core.results import Span
from conformance.core.violations import Breaches
from conformance.episodes.checks import EpisodeChecker
from conformance.episodes.history import NEVER
from conformance.recipes import conversation_checks, turn_checks
from conformance.recipes.history import SEAMS, Episode, Fact, Order
from conformance.recipes.limits import met_a_limit
from conformance.recipes.wording import ODD_TEXT

_NEED_AN_OBSERVER = (
    "write-before-emit",
    "no-reemit-on-resume",
    "sink-failure-contained",
    "per-run-failure-count",
)
_NEED_A_METHOD = {"approval-gates-effect": "decide", "turns-are-kept": "follow_up"}
_LEAVE_THE_RUN_SOUND = ("write-before-emit", "no-reemit-on-resume")
_MARKS = {"kill": "crash", "cancel": "cancel"}


class RecipeChecker(EpisodeChecker):
    """Breaches of the agent rules are looked into only if they are among `rules`, or that is empty.
    They cut no scenario short, so the other rules can do without them."""

    def __init__(self, rules: Set[str] = frozenset()) -> None:
        super().__init__()
        self.rules = rules or set(conversation_checks.RULES)
        self.completed_scripts: list[Sequence[int]] = []


@dataclass(frozen=True)
class Called(Entry):
    episode: Episode
    methods: Set[str]  # the optional ones that the recipe has
    hung: bool  # so there is nothing to judge but that

    def check(self, checker: RecipeChecker) -> Breaches:
        checker.was_cancelled = bool(self.episode.of("cancel"))
        if met_a_limit(self.episode, checker.completed_scripts):
            checker.has_lost_track = True
        elif not self.hung:
            if self.episode.completed and not self.episode.earlier:
                checker.completed_scripts.append(self.episode.order.scripts[-1])
            turn = self.episode.within_its_turn()
            of_the_run, held = turn_checks.judge(turn)
            of_the_agent, also_held = conversation_checks.judge(self.episode)
            checker.exercised(*held, *also_held)
            checker.tally.excuses |= _excuses(turn, self.methods)
            # What followed would only show the same fault again.
            checker.has_lost_track = any(b.rules[0] not in _LEAVE_THE_RUN_SOUND for b in of_the_run)
            yield from (each for each in of_the_agent if each.rules[0] in checker.rules)
            yield from of_the_run

    def tell(self, narrator: Narrator) -> None:
        narrator.lines.append(_line(self.episode, narrator.backend))
        offset = max((span.end for span in narrator.spans), default=0)
        narrator.spans += [_span(fact, offset) for fact in self.episode.of(*SEAMS, "ask", *_MARKS)]


@dataclass(frozen=True)
class CalledTogether(Entry):
    """Two processes were given one call at the same time."""

    first: Episode
    second: Episode

    def check(self, checker: RecipeChecker) -> Breaches:
        return conversation_checks.rivals_work_once(self.first, self.second)

    def tell(self, narrator: Narrator) -> None:
        narrator.say(f"{_call(self.first.order)} in two processes at once")


def _excuses(episode: Episode, methods: Set[str]) -> dict[str, str]:
    """Why a rule that this recipe cannot show is skipped."""
    excuses = {}
    if episode.ending and not episode.counts_failures:
        excuses["per-run-failure-count"] = "the recipe returns no event_delivery_failures"
    if episode.order.change and (reason := turn_checks.why_change_shows_nothing(episode)):
        excuses["snapshot-mismatch"] = reason
    if not (episode.completed and episode.order.op == "start"):
        return excuses
    if episode.of("tool") and not episode.of("observer"):
        excuses |= dict.fromkeys(_NEED_AN_OBSERVER, "the observer is never shown a step")
    if not any(each.request.over_http for each in episode.of("model")):
        excuses["calls-have-results"] = "the recipe does not ask the model at world.url"
    elif episode.of("tool") and not any(each.request.closed for each in episode.of("model")):
        excuses["calls-have-results"] = "the recipe's requests hold no tool calls"
    for rule, method in _NEED_A_METHOD.items():
        if method not in methods:
            excuses[rule] = f"the recipe has no {method}()"
    return excuses


def _call(order: Order) -> str:
    if order.decision:
        return f"decide({order.decision.call}, approved={order.decision.approved})"
    parts = [f"{order.op}()"]
    if order.op in ("start", "follow_up"):
        replies = ["a tool call" if n == 1 else f"{n} parallel calls" for n in order.scripts[-1]]
        parts.append(f"with a model that gives {', then '.join([*replies, 'the answer'])}")
    if order.change:
        parts.append(f"with a new world.{order.change}")
    return " ".join(parts)


def _line(episode: Episode, backend: str) -> str:
    order = episode.order
    clauses = [_call(order)]
    if order.op == "start":
        clauses += [f"call {label} needs approval" for label in order.gated]
    if order.args.get("slow"):
        clauses.append("the model and the tool are slow")
    if order.args.get("odd_text"):
        clauses.append(f"each result and answer ends in {ODD_TEXT!r}")
    if order.args.get("interleaved"):
        clauses.append("the pieces of parallel calls are streamed in turn")
    if order.args.get("slow_observer"):
        clauses.append("the observer is slow")
    clauses += [f"{event}, and raises" for event in episode.failed_deliveries]
    failures = Counter(f"{fact}, and {_failure(fact, order)}" for fact in episode.failures)
    clauses += [text + f" ({times} times)" * (times > 1) for text, times in failures.items()]
    if episode.struck:
        cancel = "Task.cancel()" if order.cancels_the_task(backend) else "scope.cancel()"
        clauses.append(f"{'SIGKILL' if episode.of('kill') else cancel} as {episode.struck}")
    return "; ".join(clauses)


def _failure(fact: Fact, order: Order) -> str:
    if fact.seam == "tool":
        return "fails"
    if "cut_after" in order.args:
        return f"its reply breaks off (a stream, after {order.args['cut_after']} chunks)"
    return f"answers HTTP {order.args.get('status', 500)}"


def _span(fact: Fact, offset: int) -> Span:
    lane = fact.seam if fact.seam in SEAMS else "caller"
    mark = "failure" if fact.failure == "error" else _MARKS.get(fact.seam)
    end = fact.began + 1 if fact.ended == NEVER else fact.ended
    return Span(str(fact), lane, offset + fact.began, offset + end, mark)
