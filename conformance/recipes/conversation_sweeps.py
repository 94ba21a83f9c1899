"""The sweeps for the rules about a whole conversation, and for kills inside an agent's writes."""

from collections.abc import Iterator
from itertools import product
from typing import cast

from conformance.core.scenario import Scenario, Step, spread, step
from conformance.recipes.client import RecipeClient, is_program
from conformance.search.searching import Searcher

_RESUME = step("resume")
_ONE_CALL = step("start", calls=[1])
_PARALLEL = step("start", calls=[2], slow=True)
_GATED = _ONE_CALL.but(gated=["1"])
_APPROVE, _REFUSE = step("decide"), step("decide", refused=True)
_AGAIN = step("decide", again=True)
_NEXT = step("follow_up", calls=[1])
_LAST = step("follow_up")
_ODD = _ONE_CALL.but(odd_text=True)
_NEVER = 10**6  # a write that no call gets to
_MOST_RETRIES = 8  # of a request, after which a client has surely given up
_LONGEST_STREAM = 14  # chunks, for two parallel calls


def _kill(call: Step, seam: str, nth: int = 1) -> Step:
    return step("kill", call, seam=seam, nth=nth)


def _play(searcher: Searcher, *scenario: Step) -> RecipeClient:
    return cast("RecipeClient", searcher.play(*scenario))


def _has(searcher: Searcher, method: str) -> bool:
    return method in _play(searcher, step("start")).methods


def _cancels(searcher: Searcher, call: Step, seam: str, nth: int = 1) -> list[Step]:
    """None for a program, which cannot be cancelled."""
    cancel = step("cancel", call, seam=seam, nth=nth, how="task")
    return [] if is_program(searcher.setup) else [cancel]


def _kill_in_writes(
    searcher: Searcher, before: Scenario, call: Step, *after: Step, most: int
) -> None:
    """A first play lists the writes. Most of those before any call of the world only set up."""
    rehearsal = _play(searcher, *before, _kill(call, "write", _NEVER))
    if not rehearsal.episodes or rehearsal.episodes[-1].order.op != call.op:
        return
    facts = rehearsal.episodes[-1].of("write", "model", "tool")
    early = next((at for at, fact in enumerate(facts) if fact.seam != "write"), 0)
    numbers = range(1, 1 + sum(fact.seam == "write" for fact in facts))
    for nth in (*spread(numbers[:early], 2 + most // 10), *spread(numbers[early:], most)):
        searcher.play(*before, _kill(call, "write", nth), *after)


def kills_in_writes(searcher: Searcher) -> None:
    """What the resume adds to a torn record may be lost only when the next turn reads it."""
    most = 7 + searcher.budget.points // 10
    _kill_in_writes(
        searcher, [], _ONE_CALL, _RESUME, *[_LAST] * searcher.budget.thorough, most=most
    )


def interruptions(searcher: Searcher) -> None:
    """Whatever leaves a call open other than a kill, and then a resume."""
    first = [
        *_cancels(searcher, _ONE_CALL, "tool"),
        _PARALLEL.but(tool_fails=[2]),
        _ONE_CALL.but(model_fails=[2]),
        _ONE_CALL.but(model_fails=[*range(2, 2 + _MOST_RETRIES)]),
    ]
    if searcher.budget.thorough:
        first += [*_cancels(searcher, _PARALLEL, "tool", 2), _ONE_CALL.but(tool_fails=[1])]
    for each in first:
        searcher.play(each, _RESUME)


def odd_replies(searcher: Searcher) -> None:
    searcher.play(_kill(_ODD, "model", 2), _RESUME)
    searcher.play(step("start", calls=[2], interleaved=True))


def provider_failures(searcher: Searcher) -> None:
    first = _play(searcher, _ONE_CALL.but(model_fails=[2], status=429), _RESUME)
    if not any(episode.failures for episode in first.episodes):
        return  # it does not use `world.url`
    searcher.play(_ONE_CALL.but(model_fails=[2], cut_after=2), _RESUME)
    for chunks in spread(range(_LONGEST_STREAM), 1 + searcher.budget.points // 15):
        searcher.play(step("start", calls=[2], model_fails=[1], cut_after=chunks), _RESUME)


def rival_resumes(searcher: Searcher) -> None:
    searcher.play(_kill(step("start", calls=[1]), "model"), step("together", _RESUME))


def next_turns(searcher: Searcher) -> None:
    if not _has(searcher, "follow_up"):
        return
    for scenario in _turns(searcher):
        searcher.play(*scenario)


def _turns(searcher: Searcher) -> Iterator[Scenario]:
    yield _kill(_ONE_CALL, "return"), _kill(_NEXT, "return"), _LAST
    yield _kill(_PARALLEL.but(slow_observer=True), "return"), _LAST
    yield _kill(_ONE_CALL, "tool"), _kill(_RESUME, "return"), _LAST
    for unfinished in (_kill(_ONE_CALL, "tool"), *_cancels(searcher, _ONE_CALL, "tool")):
        yield unfinished, _NEXT
    yield _PARALLEL.but(tool_fails=[2]), _LAST
    yield _ODD, _LAST
    yield step("start", model_fails=[1], cut_after=2), _LAST
    if searcher.budget.thorough:
        yield _kill(_PARALLEL, "tool"), _LAST
        for unfinished in (_kill(_PARALLEL, "tool", 2), *_cancels(searcher, _PARALLEL, "tool", 2)):
            yield unfinished, _LAST, _LAST
        yield _ONE_CALL, _kill(_NEXT, "tool"), _LAST
        yield _kill(step("start", calls=[2]), "observer", 2), _LAST
        yield _ONE_CALL.but(model_fails=[1], cut_after=4), _LAST


def approvals(searcher: Searcher) -> None:
    if not _has(searcher, "decide"):
        return
    for scenario in _decisions(searcher):
        searcher.play(*scenario)
    if searcher.budget.thorough:
        _kill_in_writes(searcher, [_GATED], _REFUSE, _RESUME, most=searcher.budget.points // 15)


def _decisions(searcher: Searcher) -> Iterator[Scenario]:
    """A decision with no call waiting is passed over, so a scenario may have some to spare."""
    both = step("start", calls=[2], gated=["1a", "1b"])
    yield _GATED, _RESUME, _APPROVE, _AGAIN
    yield _kill(_GATED, "ask"), _REFUSE, _AGAIN
    yield step("start", calls=[1, 1], gated=["1", "2"]), _APPROVE, _AGAIN, _REFUSE
    yield both, _APPROVE, _REFUSE
    yield step("start", calls=[2], gated=["1b"]), _APPROVE
    yield _GATED, _kill(_APPROVE, "tool"), _APPROVE
    yield _GATED, _kill(_REFUSE, "model"), _RESUME, _REFUSE
    if searcher.budget.thorough:
        yield both, _REFUSE, _RESUME, _APPROVE
        yield _kill(_GATED, "ask"), _RESUME, _APPROVE, _LAST
        kills = [_kill(_APPROVE, seam) for seam in ("tool", "observer", "model")]
        cases = product([*kills, *_cancels(searcher, _APPROVE, "tool")], ([_RESUME], []))
        for interrupted, then in searcher.sample(cases, searcher.budget.examples // 18):
            yield _GATED, interrupted, *then, _APPROVE
