"""The entries of a recipe's history: what each means to the rules, and how it is told."""

from dataclasses import dataclass

from conformance.core.history import Checker, Entry, Narrator
from conformance.core.results import Span
from conformance.core.violations import Breaches
from conformance.recipes import checks
from conformance.recipes.history import SEAMS, Episode, Fact

_NEED_AN_OBSERVER = (
    "write-before-emit",
    "no-reemit-on-resume",
    "sink-failure-contained",
    "per-run-failure-count",
)
_LEAVE_THE_RUN_SOUND = ("write-before-emit", "no-reemit-on-resume")
_MARKS = {"kill": "crash", "cancel": "cancel"}


class RecipeChecker(Checker):
    was_cancelled = False  # the latest call

    def blame_for_hang(self) -> tuple[str, ...]:
        return ("cancel-passes-through", "no-hang") if self.was_cancelled else ("no-hang",)


@dataclass(frozen=True)
class Called(Entry):
    episode: Episode
    hung: bool  # so there is nothing to judge but that

    def check(self, checker: RecipeChecker) -> Breaches:
        checker.was_cancelled = bool(self.episode.of("cancel"))
        if not self.hung:
            breaches, held = checks.judge(self.episode)
            checker.exercised(*held)
            checker.tally.excuses |= _excuses(self.episode)
            # What followed would only show the same fault again.
            checker.has_lost_track = any(b.rules[0] not in _LEAVE_THE_RUN_SOUND for b in breaches)
            yield from breaches

    def tell(self, narrator: Narrator) -> None:
        narrator.lines.append(_line(self.episode, narrator.backend))
        offset = max((span.end for span in narrator.spans), default=0)
        narrator.spans += [_span(fact, offset) for fact in self.episode.of(*SEAMS, *_MARKS)]


def _excuses(episode: Episode) -> dict[str, str]:
    """Why a rule that this recipe cannot show is skipped."""
    excuses = {}
    if episode.ending and not checks.counts_failures(episode):
        excuses["per-run-failure-count"] = "the recipe returns no event_delivery_failures"
    if episode.order.change and (reason := checks.why_change_shows_nothing(episode)):
        excuses["snapshot-mismatch"] = reason
    if episode.completed and episode.order.op == "start" and not episode.of("observer"):
        excuses |= dict.fromkeys(_NEED_AN_OBSERVER, "world.observe() is never shown a step")
    return excuses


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
