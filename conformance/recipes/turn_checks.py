"""The run rules, as far as tokens can show them: pure functions of an `Episode`."""

from collections import Counter

from conformance.core.violations import Breaches, breach
from conformance.episodes import checks as shared
from conformance.episodes.checks import Judgement, apply_checks, bad_ending
from conformance.episodes.history import NEVER
from conformance.recipes.history import SEAMS, SETTINGS, Episode, Fact
from conformance.recipes.tokens import Token, listed


def judge(episode: Episode) -> Judgement:
    if episode.of("cancel"):
        checks = [cancel_passes_through]
    elif _may_have_ended(episode):
        return [], {"no-hang"}
    elif episode.order.change:
        checks = [refuses_changed_settings]
    elif episode.earlier and _refused(episode.earlier[-1]):
        checks = [refusal_does_no_harm]
    else:
        ends_well = sink_failure_contained if episode.failed_deliveries else resume_completes
        checks = [write_before_emit, no_reemit_on_resume, contiguous_seq, ends_well]
        checks.append(shared.per_run_failure_count)
    return apply_checks(episode, checks, _chances(episode))


def _may_have_ended(episode: Episode) -> bool:
    """A runtime may end a run for good at a cancel, or when its model or its tool fails."""
    return any(each.failures or each.of("cancel") for each in episode.all)


def _chances(episode: Episode) -> dict[str, object]:
    plain = not episode.of("cancel") and not episode.order.change
    last = episode.earlier[-1] if episode.earlier else None
    killed_at_delivery = last and last.struck and last.struck.seam == "observer"
    delivered = {token.kind for token in episode.delivered_before}
    shows_what_is_stored = episode.of("model") or ("answer" in delivered and episode.completed)
    return {
        "no-hang": True,
        "cancel-passes-through": episode.of("cancel"),
        "write-before-emit": plain and killed_at_delivery and shows_what_is_stored,
        "no-reemit-on-resume": plain and delivered - {"call"} and episode.completed,
        "contiguous-seq": plain and any(turn.shown for turn in episode.of("model")),
        "resume-completes": plain and last and last.of("kill") and episode.completed,
        "sink-failure-contained": plain and episode.failed_deliveries,
        "per-run-failure-count": plain and episode.failed_deliveries and episode.counts_failures,
        # A refusal means something only if the same run is then accepted, unchanged.
        "snapshot-mismatch": plain and last and _refused(last) and episode.completed,
    }


def write_before_emit(episode: Episode) -> Breaches:
    message = "the observer was shown a step that the crash erased"
    for turn in episode.of("model")[:1]:
        if lost := [token for token in episode.delivered_before if not _knows_of(turn, token)]:
            again = ", and the work was done again" if _done_again(episode, lost) else ""
            wanted = f"a history with {listed(lost)} as the observer saw it"
            yield breach("write-before-emit", message, f"after the restart {turn}{again}", wanted)
    # Under a key the tool gives the same result again, so the history does not show the loss.
    seen = {token.place: token for token in episode.delivered_before if token.kind == "result"}
    for call in episode.of("tool"):
        if result := seen.get(call.shown[0].place):
            got, wanted = f"after the restart {call} again", f"{result} from what was stored"
            yield breach("write-before-emit", message, got, wanted)


def _knows_of(turn: Fact, token: Token) -> bool:
    """A history may hold a result and leave out the call that led to it."""
    return token in turn.shown or (token.kind == "call" and token.place in _settled(turn))


def _settled(turn: Fact) -> set[tuple[int, str]]:
    return {token.place for token in turn.shown if token.kind == "result"}


def _done_again(episode: Episode, lost: list[Token]) -> bool:
    made = {str(token) for fact in episode.of("model", "tool") for token in fact.made}
    return any(str(token) in made for token in lost)


def no_reemit_on_resume(episode: Episode) -> Breaches:
    """An event with any news in it is new, as it may be a snapshot of the whole run. So is a bare
    call, which may stand for a step that is only now being settled."""
    old = set(episode.delivered_before)
    repeats = [
        token
        for event in episode.of("observer")
        if old.issuperset(event.shown)
        for token in event.shown
        if token.kind != "call"
    ]
    if repeats:
        message = "the observer was shown a finished step again"
        yield breach("no-reemit-on-resume", message, listed(repeats), "events for new steps only")


def contiguous_seq(episode: Episode) -> Breaches:
    rule, first = "contiguous-seq", Token.task(episode.order.turn).step + 1
    mentions = Counter[Token]()  # how often a result comes in a history is the runtime's habit
    for turn in episode.before("model"):
        mentions |= Counter(token for token in turn.shown if token.kind == "result")
    for turn in episode.of("model"):
        distinct = list(dict.fromkeys(turn.shown))
        steps = list(dict.fromkeys(token.step for token in distinct))
        twice = [name for name, times in Counter(map(str, distinct)).items() if times > 1]
        twice += [str(t) for t, times in mentions.items() if turn.shown.count(t) > times]
        if twice:
            yield breach(rule, "the model's history repeats a step", f"{twice[0]} twice", "once")
        elif steps != list(range(first, first + len(steps))):
            message = "the model's history has a gap, or is out of order"
            yield breach(rule, message, listed(distinct), "steps 1, 2, 3")


def resume_completes(episode: Episode) -> Breaches:
    rule, op = "resume-completes", episode.order.op
    if episode.error and not _decides_again(episode):
        yield bad_ending(rule, f"{op}() raised", episode, "the run to reach its answer")
    elif episode.returned and not (episode.answered or episode.undecided):
        yield bad_ending(rule, f"{op}() returned before the model answered", episode, "an answer")
    for turn in episode.of("model"):
        if any(token.kind == "answer" for token in turn.shown):
            yield breach(rule, "the model was asked again after its answer", turn, "no more turns")
        elif skipped := _skipped_calls(episode, turn):
            message = "the run went on without the result of a call"
            yield breach(rule, message, turn, f"a result for {listed(skipped)}")


def _decides_again(episode: Episode) -> bool:
    """A decision that has already been acted on may be turned away."""
    decision, last = episode.order.decision, episode.earlier[-1] if episode.earlier else None
    return bool(decision and last and (last.answered or decision.call not in last.undecided))


def _skipped_calls(episode: Episode, turn: Fact) -> list[Token]:
    """Calls with no result, but for those that were refused or that a crash left in doubt: a
    runtime may rightly tell the model so instead of making them, and may count a batch as one."""
    settled = _settled(turn)
    begun = {call.shown[0].place for call in episode.before("tool")}
    batches_in_doubt = {step for step, _ in begun} - {step for step, _ in settled}
    refused = {decision.call for decision in episode.decisions if not decision.approved}
    return [
        token
        for token in turn.shown
        if token.kind == "call"
        and token.place not in settled | begun
        and token.step not in batches_in_doubt
        and token not in refused
        and not _reported_unknown(episode, turn, token)
    ]


def _reported_unknown(episode: Episode, turn: Fact, call: Token) -> bool:
    """A runtime cannot always know that a call never reached the tool before the crash."""
    crashes = [each.struck for each in episode.earlier if each.interrupted and each.struck]
    is_new = any(call in reply.made for reply in episode.of("model"))
    # A kill may part the record of an intent from its call, and a `repr` may hide the notice.
    taken_on_trust = not turn.request.over_http and any(each.seam == "write" for each in crashes)
    return bool(crashes) and not is_new and (call in turn.request.closed or taken_on_trust)


def sink_failure_contained(episode: Episode) -> Breaches:
    rule, failed = "sink-failure-contained", episode.failed_deliveries[-1]
    if episode.ending is None:
        return
    if not episode.completed:
        yield bad_ending(rule, "a raising observer ends the run", episode, "the run to go on")
    elif failed is episode.of("observer")[-1]:
        kinds = {token.kind for token in failed.shown}  # what this channel is known to carry
        later = [f for f in episode.of("model", "tool") if f.began > failed.began]
        if unseen := [token for fact in later for token in fact.made if token.kind in kinds]:
            message = "a raising observer is shown nothing more"
            yield breach(rule, message, "no later event", listed(unseen))


def cancel_passes_through(episode: Episode) -> Breaches:
    if not (episode.ending and (struck := episode.struck)):
        return
    # A scope's cancel need not arrive at all, if the rest of the run is shielded and then over.
    arrived = struck.failure == "cancel" or bool(episode.error)
    # The run may be ahead of its observer, so then only the caller's leaving is too late.
    deadline = min(episode.time_of("return"), NEVER if struck.seam == "observer" else struck.ended)
    late = (each for each in episode.of("model", "tool") if each.began > deadline)
    yield from shared.cancel_passes_through(episode, arrived, (str(f) for f in late if f.succeeded))


def refuses_changed_settings(episode: Episode) -> Breaches:
    if episode.ending and not _refused(episode) and not why_change_shows_nothing(episode):
        outcome, got = _outcome_of_change(episode)
        message = f"{_change_in(episode)} {outcome}"
        yield breach("snapshot-mismatch", message, got, "a refusal", episode.error)


def refusal_does_no_harm(episode: Episode) -> Breaches:
    if episode.ending and not episode.completed:
        message = f"{_change_in(episode.earlier[-1])} is rejected, and the run stays failed"
        yield bad_ending("snapshot-mismatch", message, episode, "a resume under the old setting")


def _change_in(episode: Episode) -> str:
    return f"a changed {episode.order.change}".replace("_", " ")


def why_change_shows_nothing(episode: Episode) -> str | None:
    prompted = any(turn.request.prompts for turn in episode.before("model"))
    if not (prompted if episode.order.change == "prompt" else episode.before("tool_name")):
        return "the recipe uses neither world.prompt nor world.tool_name"
    stored = any(each.carried_on for each in (*episode.earlier, episode))
    if episode.earlier[-1].answered or not stored:
        return "no unfinished run was stored"
    return None


def _refused(episode: Episode) -> bool:
    return bool(episode.order.change and episode.error) and not episode.of(*SEAMS)


def _outcome_of_change(episode: Episode) -> tuple[str, str]:
    turns = episode.of("model")
    if episode.error:
        return "fails the run midway", repr(episode.error)
    if not episode.answered:
        return "silently drops work", "a normal return, before the model had answered"
    if skipped := [call for turn in turns for call in _skipped_calls(episode, turn)]:
        return "silently drops work", f"no result for {listed(skipped)}"
    if not episode.carried_on:
        return "silently drops work", "the run started over"
    old, _ = SETTINGS["prompt"]
    if episode.order.change == "prompt" and all(each.request.prompts == (old,) for each in turns):
        return "is pinned to the old one", "the run went on under the old prompt"
    return "is silently adopted", "the run went on under the new setting"
