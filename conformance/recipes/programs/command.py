"""`conformance.command`: a program as a subject."""

import os
import shlex
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.core import targets
from conformance.core.subject import Subject, UsageError, require_choice
from conformance.recipes.history import OPTIONAL_METHODS


@dataclass(frozen=True)
class Command:
    """Its own factory: all that a program's calls share is the folder, which each is told."""

    argv: tuple[str, ...]
    actions: tuple[str, ...]

    def __call__(self, path: Path) -> Command:
        return self

    @property
    def conformance_target(self) -> str:
        return targets.command_target(shlex.join(self.argv), self.actions)

    def start(self) -> None:
        """Marks it as a recipe. The kit runs the program in place of this."""

    resume = start


def command(
    argv: Sequence[str | os.PathLike[str]] | str, *, actions: Collection[str] = (), **options: Any
) -> Subject:
    """An agent in any language, which is run once for each start or resume.

    A string is split as a shell would, but no shell runs it. `actions` names those of "decide" and
    "follow_up" that the program also takes. The other options are those of `Subject`.

    Raises `UsageError` if there is no such program.
    """
    try:
        words = shlex.split(argv) if isinstance(argv, str) else [os.fspath(a) for a in argv]
    except (TypeError, ValueError) as error:
        raise UsageError(f"cannot read the command {argv!r}: {error}") from None
    if not words:
        raise UsageError("the command is empty: give a program, such as 'node agent.js'")
    if not shutil.which(words[0]):
        raise UsageError(f"there is no program {words[0]!r} to run: install it, or give its path")
    actions = [actions] if isinstance(actions, str) else actions
    for action in actions:
        require_choice("action", action, OPTIONAL_METHODS)
    factory = Command(tuple(words), tuple(sorted(set(actions))))
    return Subject(factory, **{"kind": "recipe", "backends": ["asyncio"], **options})
