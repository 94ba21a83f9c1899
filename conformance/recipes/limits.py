"""A long run may meet a limit that the runtime has on purpose: on its steps, or on its history."""

from collections.abc import Sequence

from conformance.recipes.history import Episode, Fact

_SHORT = 4  # requests to the model, which every recipe must allow for in one turn


def met_a_limit(episode: Episode, completed: Sequence[Sequence[int]]) -> bool:
    """`completed` are the scripts that other conversations got through, and so are within it."""
    script = episode.order.scripts[-1]
    if len(script) < _SHORT or len(episode.so_far("model")) < _SHORT:
        return False
    if not episode.earlier and script in completed:
        return False
    # A resume is not excused for giving up, as it goes no further than the call before it did.
    gave_up = episode.ending and not episode.completed and not episode.earlier
    return bool(gave_up) or any(_is_trimmed(each, episode) for each in episode.of("model"))


def _is_trimmed(request: Fact, episode: Episode) -> bool:
    """It has the latest results, in order, and not the oldest."""
    calls = [*episode.before("tool"), *(c for c in episode.of("tool") if c.ended < request.began)]
    made = list(dict.fromkeys(result for call in calls for result in call.made))
    shown = list(dict.fromkeys(token for token in request.shown if token in made))
    return _SHORT - 1 <= len(shown) < len(made) and shown == made[-len(shown) :]
