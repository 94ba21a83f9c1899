"""What the specs of other people's protocols have in common."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from typing import Any

import anyio

from conformance.core.subject import UsageError

_WHOLE = "implied: a run goes on from whatever is stored, so half a write is taken for a whole"
IMPLIED = {
    "values-round-trip": "implied: a run must go on from the values that it saved",
    "ids-stay-apart": "implied: the id is all that tells one history from another",
    "no-aliasing": "implied: callers go on changing their objects, which a database would not see",
    "survives-reopen": "implied: by a durability other than 'none'",
    "failed-write-is-atomic": _WHOLE,
    "cancel-is-atomic": "implied: a cancelled run cancels its calls, and later runs go on from it",
    "cancel-passes-through": "implied: asyncio's own contract for a cancel",
    "concurrent-calls-serialize": "implied: the tasks of a server share one store",
    "handles-agree": "implied: workers share one database",
    "survives-kill": _WHOLE,
    "survives-full-disk": _WHOLE,
    "survives-power-loss": "implied: by durability='power'",
    "damage-stays-local": "implied: a run takes what it reads for the whole history",
    "cost-stays-flat": "implied: a run writes at every step, however long its history",
    "no-hang": "implied: a run waits for each call",
    "no-leaks": "implied: a server makes these calls for as long as it lives",
    "loop-stays-free": "implied: the methods are async so that other runs can go on",
}


def installed_version(distribution: str) -> str | None:
    return next((each.version for each in metadata.distributions(name=distribution)), None)


def require_version(distribution: str, since: str) -> None:
    installed = installed_version(distribution)
    if installed is None or _release(installed) < _release(since):
        wanted = f"{distribution}>={since}"
        found = f"{installed} is installed" if installed else "it is not installed"
        raise UsageError(f"this kind is checked against {wanted}, but {found}: install '{wanted}'")


def if_newer(distribution: str, major: int) -> list[str]:
    """A warning, if the installed release is past the last major version that the kit knows."""
    installed = installed_version(distribution)
    if installed is None or _release(installed)[0] <= major:
        return []
    return [
        f"{distribution} {installed} is newer than the {major}.x that this kit knows: "
        "a violation may come from a change in its protocol"
    ]


def why_no_programs(distribution: str, since: str) -> dict[str, str]:
    """For `Spec.not_applicable`, as an adapter need not depend on the whole of its framework."""
    installed = installed_version(distribution)
    if installed and _release(installed) >= _release(since):
        return {}
    return {"framework-agrees": f"install '{distribution}>={since}' to run programs over it"}


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


@contextmanager
def trying() -> Iterator[None]:
    """For calls that find out what a subject does. A hang or an error is the check's to report."""
    with suppress(Exception), anyio.move_on_after(5):
        yield


def allowing(change: Callable[[Any], Any], got: Any, wanted: Any) -> Any:
    """`wanted`, with `change` made to each leaf that `got` does not have as it is."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        return {key: allowing(change, got.get(key), value) for key, value in wanted.items()}
    if isinstance(wanted, list) and isinstance(got, list) and len(got) == len(wanted):
        return [allowing(change, *pair) for pair in zip(got, wanted, strict=True)]
    changed = change(wanted)
    return changed if changed is not wanted and changed == got else wanted


def as_pydantic_writes(leaf: Any) -> Any:
    """pydantic, which is these frameworks' serializer, writes NaN and infinity as null."""
    return None if isinstance(leaf, float) and not math.isfinite(leaf) else leaf
