"""The rules about a whole conversation: pure functions of an `Episode`, across its turns."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from conformance.core.violations import Breaches, breach
from conformance.episodes.checks import Judgement, apply_checks
from conformance.recipes.history import Episode, Fact
from conformance.recipes.tokens import Token, listed
from conformance.recipes.wording import ODD_TEXT

RULES = ("effect-happens-once", "calls-have-results", "turns-are-kept", "approval-gates-effect")


def judge(episode: Episode) -> Judgement:
    if any(each.order.change for each in episode.all):
        return [], set()  # whatever goes wrong after that is `snapshot-mismatch`
    checks = [effect_happens_once, calls_have_results, approval_gates_effect]
    checks += [turns_are_kept, answers_come_back_unchanged, broken_replies_are_no_answers]
    requests = episode.of("model")
    chances = {
        "effect-happens-once": episode.ending and _work(episode.before("tool")),
        "calls-have-results": any(r.request.over_http and r.request.closed for r in requests),
        "turns-are-kept": requests and _finished_turns(episode),
        "approval-gates-effect": episode.ending and episode.order.decision,
    }
    return apply_checks(episode, checks, chances)


def _work(calls: Sequence[Fact]) -> list[Token]:
    return [call.shown[0] for call in calls if call.worked]


def effect_happens_once(episode: Episode) -> Breaches:
    """It has one message, so that one `known` reason accepts an at-least-once runtime."""
    done = {call.place: call for call in _work(episode.before("tool"))}
    for call in _work(episode.of("tool")):
        if call.place in done:
            how = "again" if call == done[call.place] else "again, as the model was asked anew"
            wanted = "an unknown outcome for the model, or a retry under the same key"
            got = f"the work of {call} was done {how}"
            yield breach("effect-happens-once", "a tool did its work twice", got, wanted)
        done[call.place] = call


def rivals_work_once(first: Episode, second: Episode) -> Breaches:
    places = {call.place for call in _work(first.of("tool"))}
    if both := [call for call in _work(second.of("tool")) if call.place in places]:
        message = "two resumes at once both did a tool's work"
        found = breach("effect-happens-once", message, f"{listed(both)} done by each", "once")
        found.advice = "a runtime may leave it to its caller that a run has one owner at a time"
        yield found


def calls_have_results(episode: Episode) -> Breaches:
    for each in episode.of("model"):
        if problem := each.request.unpaired:
            message = "the model was sent a history that a provider would reject"
            wanted = "each call directly followed by one result"
            yield breach("calls-have-results", message, problem, wanted)


def turns_are_kept(episode: Episode) -> Breaches:
    for last_request in _finished_turns(episode):
        [answer] = last_request.made
        kept = Counter(token for token in last_request.shown if token.turn == answer.turn)
        # How often a `repr` names each is the runtime's habit, which its own turn has shown.
        kept[answer] = max([1, *(times for token, times in kept.items() if token.kind != "call")])
        for request in episode.of("model"):
            yield from _compare(kept, answer.turn, request.shown)


def answers_come_back_unchanged(episode: Episode) -> Breaches:
    odd = (each for each in episode.earlier if each.order.args.get("odd_text"))
    made = [token for each in odd for reply in each.of("model") for token in reply.made]
    for each in episode.of("model"):
        changed = set(each.shown).intersection(made).difference(each.request.with_odd_text)
        if each.request.over_http and (answers := [t for t in changed if t.kind == "answer"]):
            message, got = "an answer comes back changed", f"{listed(answers)} with another ending"
            yield breach("turns-are-kept", message, got, f"it to end in {ODD_TEXT!r}")


def broken_replies_are_no_answers(episode: Episode) -> Breaches:
    """A runtime may keep the start of a reply that broke off, if it tells someone so."""
    rule = "turns-are-kept"
    passed_off = any(e.failures and e.returned and not e.answered for e in episode.earlier)
    for scrap in (each.request.scrap for each in episode.of("model")):
        if scrap == "joined":
            message = "a reply that broke off is joined to the next"
            yield breach(rule, message, "its start, and then the whole answer", "only the answer")
        elif scrap and passed_off:
            got = "a normal return, and its start in the next turn"
            yield breach(rule, "a reply that broke off is kept as the answer", got, "an error")


def _finished_turns(episode: Episode) -> list[Fact]:
    """For each earlier turn that returned with its answer, the request that brought the answer."""
    finished = {each.order.turn for each in episode.earlier if each.completed}
    answers = {
        token.turn: request
        for request in episode.before("model")
        for token in request.made
        if token.kind == "answer"
    }
    return [answers[turn] for turn in sorted(finished - {episode.order.turn})]


def _compare(kept: Counter[Token], turn: int, shown: Sequence[Token]) -> Breaches:
    rule, got, times = "turns-are-kept", f"the model is shown {listed(shown)}", Counter(shown)
    if lost := [token for token in kept if token not in times]:
        yield breach(rule, "a finished turn is missing from the next", got, f"also {listed(lost)}")
    elif repeated := [token for token in kept if times[token] > kept[token]]:
        message = "a finished turn is repeated in the next"
        yield breach(rule, message, f"{listed(repeated)} more than once", "each once")
    elif not _in_order([token for token in times if token in kept or token.turn > turn], turn):
        message = "a finished turn is out of order in the next"
        yield breach(rule, message, got, f"{listed(kept)}, and then the new task")


def _in_order(tokens: Sequence[Token], turn: int) -> bool:
    """Parallel calls and their results may mingle, if no result comes before its own call."""
    steps = [min(token.step, Token.task(turn + 1).step) for token in tokens]
    calls = {token.place: at for at, token in enumerate(tokens) if token.kind == "call"}
    results = {token.place: at for at, token in enumerate(tokens) if token.kind == "result"}
    follow = all(calls[place] < results[place] for place in calls.keys() & results.keys())
    return follow and all(earlier <= later for earlier, later in pairwise(steps))


def approval_gates_effect(episode: Episode) -> Breaches:
    rule = "approval-gates-effect"
    approved = {decision.call: decision.approved for decision in episode.decisions}
    for call in filter(episode.order.needs_approval, _work(episode.of("tool"))):
        got = f"the tool did the work of {call}"
        if call not in approved:
            yield breach(rule, "a call was made before it was approved", got, "a wait for decide()")
        elif not approved[call]:
            yield breach(rule, "a refused call was made", got, "no work")
