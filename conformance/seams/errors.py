"""The errors that seams and runtimes raise on purpose."""

from collections.abc import Mapping


class SeqConflict(Exception):
    """An append named a `seq` other than the run's length + 1. Nothing was changed."""


class RunExists(Exception):
    """`run` was given an id that already has a log."""


class UnknownRun(Exception):
    """`resume` was given an id that has no log."""


class UnsupportedSchema(Exception):
    """A record was written by a newer version than the one reading it."""


class ParameterMismatch(Exception):
    """A run was resumed under other settings than it started with.

    `differences` maps each key to `(stored, current)`, with `None` for an absent side.
    """

    def __init__(self, differences: Mapping[str, tuple[str | None, str | None]]) -> None:
        self.differences = dict(differences)
        super().__init__(self.differences)

    def __str__(self) -> str:
        changes = "; ".join(
            f"{key} was {stored!r}, is {current!r}"
            for key, (stored, current) in sorted(self.differences.items())
        )
        return f"settings changed since the run began ({changes}): restore them, or start a new run"
