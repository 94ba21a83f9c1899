"""Playing a saved failure. It holds only if every step ran and nothing broke, under any rule."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial

from conformance.checking import planning
from conformance.core.results import Advice, Result, Verdict
from conformance.core.subject import UsageError
from conformance.injection import debugging
from conformance.running.client import Client
from conformance.running.setup import Setup
from conformance.sandbox import debugger
from conformance.sandbox.sandbox import KitError, Sandbox
from conformance.search.findings import Finding, finding_in, play_again, under
from conformance.search.replays import Replay
from conformance.stores.history import calls_in_last_process

_GET_ANOTHER = "run the check again for a new one"


def results_of(
    setup: Setup, saved: Replay, *, silent: bool, debug: bool
) -> tuple[list[Result], tuple[Advice, ...]]:
    """The result for the saved rule, then for any other that the steps break, and any advice."""
    if problem := planning.why_unplayable(setup, saved):
        raise UsageError(f"the replay does not fit, as {problem}: {_GET_ANOTHER}")
    try:
        with debugger.keeping_the_terminal(), _debugging(setup, saved) if debug else nullcontext():
            return _play(setup, saved, silent)
    except KitError as error:
        return [Result(saved.rule, saved.backend, Verdict.INCONCLUSIVE, message=str(error))], ()
    except UsageError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"the replay's steps are damaged ({error!r}): {_GET_ANOTHER}") from None


def _play(setup: Setup, saved: Replay, silent: bool) -> tuple[list[Result], tuple[Advice, ...]]:
    client, sandbox = _client_and_sandbox(setup, saved)
    sandbox.silent = silent
    play = partial(play_again, setup, sandbox, client)
    its_rule, no_advice = under(saved.rule), under(saved.rule, or_advice=False)

    # A fault of another rule that ends the steps ends the replaying too: it may be a long wait.
    plays = play(saved.steps, its_rule, most=1)
    if plays[0].finished and not sandbox.was_debugged:
        plays += play(saved.steps, its_rule)
    if (found := finding_in(plays)) and found.advice:  # which must not hide a later violation
        found = finding_in(play(saved.steps, no_advice, most=1)) or found
    if not (found or sandbox.was_debugged) and all(each.finished for each in plays):
        moved = client.at_other_points(saved.steps, lambda steps: play(steps, its_rule, most=1)[0])
        findings = (finding_in(play(steps, no_advice, most=1)) for steps in moved)
        found = next(filter(None, findings), None)
    if found and found.advice:
        advice = Advice(saved.rule, saved.backend, found.advice, found.counterexample)
        return [Result(saved.rule, saved.backend, Verdict.HOLDS, 1, "it is only advice")], (advice,)
    if found:
        return [_violated(saved.rule, saved.backend, found)], ()
    results = [_not_broken(saved, plays)]
    if any(each.ignored for each in plays):
        other = finding_in(play(saved.steps, lambda each: not each.advice))
        results += [_violated(other.rules[0], saved.backend, other)] if other else []
    return results, ()


def _client_and_sandbox(setup: Setup, saved: Replay) -> tuple[type[Client], Sandbox]:
    return planning.client_named(saved.player), setup.sandbox(saved.backend, real_time=True)


def _debugging(setup: Setup, saved: Replay) -> AbstractContextManager[None]:
    """Play the steps quietly first, to learn which call fails."""
    client, sandbox = _client_and_sandbox(setup, saved)
    plays = play_again(setup, sandbox, client, saved.steps, lambda _: True)
    history = next((each.history for each in plays if each.violation), None)
    if history is None:
        return nullcontext()
    if not (calls := calls_in_last_process(history)):
        raise UsageError(
            "--pdb can stop only at a call of a store: put breakpoint() in the subject"
        )
    return debugging.stopping_at(calls[-1], [*map(repr, calls)].count(repr(calls[-1])))


def _not_broken(saved: Replay, plays: list[Client]) -> Result:
    others = [violation for each in plays for violation in each.ignored if not violation.advice]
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
