"""Playing a saved failure. It holds only if every step ran and nothing broke, under any rule."""

from conformance import planning
from conformance.engine.findings import Finding, finding_in, play_again, under
from conformance.engine.player import Player, Setup
from conformance.engine.replays import Replay
from conformance.engine.stage import KitError
from conformance.results import Result, Verdict
from conformance.subject import UsageError

_GET_ANOTHER = "run the check again for a new one"


def results_of(setup: Setup, saved: Replay, *, silent: bool) -> list[Result]:
    """The result for the saved rule, then for any other that the steps break."""
    if problem := planning.why_unplayable(setup, saved):
        raise UsageError(f"the replay does not fit, as {problem}: {_GET_ANOTHER}")
    try:
        return _play(setup, saved, silent)
    except KitError as error:
        return [Result(saved.rule, saved.backend, Verdict.INCONCLUSIVE, message=str(error))]
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"the replay's steps are damaged ({error!r}): {_GET_ANOTHER}") from None


def _play(setup: Setup, saved: Replay, silent: bool) -> list[Result]:
    player, stage = planning.PLAYERS[saved.player], setup.stage(saved.backend, real_time=True)
    stage.silent = silent

    # A fault of another rule that ends the steps ends the replaying too: it may be a long wait.
    plays = play_again(setup, stage, player, saved.steps, under(saved.rule), most=1)
    if plays[0].finished:
        plays += play_again(setup, stage, player, saved.steps, under(saved.rule))
    if found := finding_in(plays):
        return [_violated(saved.rule, saved.backend, found)]
    results = [_not_broken(saved, plays)]
    if any(each.ignored for each in plays):
        other = finding_in(play_again(setup, stage, player, saved.steps, lambda _: True))
        results += [_violated(other.rules[0], saved.backend, other)] if other else []
    return results


def _not_broken(saved: Replay, plays: list[Player]) -> Result:
    others = [violation for each in plays for violation in each.ignored]
    if others:
        message = f"the steps break {others[0].rules[0]} instead: {others[0].message}"
    elif not all(each.finished for each in plays):
        message = "not every step could be made on this subject"
    else:
        return Result(saved.rule, saved.backend, Verdict.HOLDS, 1, "the saved steps no longer fail")
    return Result(saved.rule, saved.backend, Verdict.INCONCLUSIVE, message=message)


def _violated(rule: str, backend: str, found: Finding) -> Result:
    example = found.counterexample
    return Result(rule, backend, Verdict.VIOLATED, 1, example.message, (example,))
