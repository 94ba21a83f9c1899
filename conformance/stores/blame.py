"""Which rule a wrong answer breaks, given what the scenario did to provoke it."""

from collections.abc import Set

# The first that a scenario involves is blamed, and a rule that is not listed comes before all.
# Shrinking strips the faults that played no part.
_PRECEDENCE = (
    "survives-power-loss",
    "survives-full-disk",
    "survives-kill",
    "subscribe-is-gapless",
    "cancel-is-atomic",
    "failed-write-is-atomic",
    "handles-agree",
    "concurrent-calls-serialize",
    "no-aliasing",
    "ids-stay-apart",
    "values-round-trip",
    "survives-reopen",
)
_MILD = (None, "values-round-trip", "survives-reopen")


def blame(
    suspects: Set[str],
    *,
    several_keys: bool = False,
    paged: bool = False,
    misnumbered: bool = False,
    hung: bool = False,
) -> tuple[str, ...]:
    """The rule that fits best, and at most one more that the same facts break."""
    unlisted = sorted(suspects - set(_PRECEDENCE))
    cause = next((rule for rule in (*unlisted, *_PRECEDENCE) if rule in suspects), None)
    if hung:
        return ("no-hang",) if cause in _MILD else (cause or "", "no-hang")
    if misnumbered and cause != "ids-stay-apart":
        return ("contiguous-seq",) if cause in _MILD else (cause or "", "contiguous-seq")
    if paged and cause in _MILD:
        return ("paging-is-exact",)
    if cause == "failed-write-is-atomic" and "values-round-trip" in suspects:
        return cause, "values-round-trip"
    return (cause or ("ids-stay-apart" if several_keys else "reads-match-writes"),)
