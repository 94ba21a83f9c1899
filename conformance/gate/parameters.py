"""A seam's `parameters()` are stored with each run, so a change strands the runs in flight."""

import re
from collections.abc import Iterator
from pathlib import Path

from conformance.gate.inspecting import Runner
from conformance.gate.notices import UPDATE, Notice, Weight, differences
from conformance.report.text import printable

_VARIES = "{varies with path}"


def portable(runner: Runner) -> dict[str, str]:
    """The parameters, without anything that depends on where the subject was opened."""
    first, second = _masked(runner), _masked(runner)
    shared = sorted(first.keys() & second.keys())
    return {key: first[key] if first[key] == second[key] else _VARIES for key in shared}


def review(name: str, approved: dict[str, str], now: dict[str, str]) -> Iterator[Notice]:
    if approved != now:
        yield Notice(
            Weight.CHANGE,
            name,
            "parameters() changed",
            differences(approved, now),
            "every run in flight: its resume will raise ParameterMismatch.",
            f"Restore them, or let those runs finish before you deploy, and approve with {UPDATE}.",
        )


def _masked(runner: Runner) -> dict[str, str]:
    """The parameters on a new `path`, with the folders of this machine named and not spelt out."""
    told = runner.introduce()
    places = {str(told.path): "{path}", str(Path.cwd()): "{project}", str(Path.home()): "{home}"}
    places.pop("/", None)
    anywhere = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))

    def mask(text: str) -> str:
        text = re.sub(rf"(?<![\w.-])(?:{anywhere})(?![\w-])", lambda found: places[found[0]], text)
        return printable(text.replace(told.path.name, "{path.name}"))

    return {mask(key): mask(value) for key, value in told.parameters.items()}
