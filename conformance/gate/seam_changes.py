"""Whom a change to a watched module breaks."""

import re
from collections.abc import Iterator

from conformance.gate.lock import Surface
from conformance.gate.notices import UPDATE, Notice, Weight, differences
from conformance.gate.surface import VERSION

_AFFECTS = {
    "protocol": "every class that implements {}, and the code that calls one.",
    "data": "code that builds or reads a {}.",
    "enum": "code that dispatches on {}.",
    "alias": "code that takes or returns a {}.",
    "error": "code that raises or catches {}.",
}


def review(module: str, approved: Surface, now: Surface) -> Iterator[Notice]:
    harmless = []
    for entry in sorted(approved | now):
        before, after = approved.get(entry, {}), now.get(entry, {})
        if before == after:
            continue
        if before or VERSION in after:  # a new kind of record is one that old readers cannot read
            yield _changed(module, entry, approved, now)
        else:
            harmless.append(entry)
    if harmless:
        what, remedy = f"not yet watched: {', '.join(harmless)}", f"Run {UPDATE}."
        yield Notice(Weight.WARNING, module, what, remedy=remedy)


def _changed(module: str, entry: str, approved: Surface, now: Surface) -> Notice:
    kind, _, name = entry.partition(" ")
    before, after = approved.get(entry, {}), now.get(entry, {})
    what = f"{entry} {'changed' if before and after else 'is new' if after else 'was removed'}"
    details = differences(before, after) if before and after else []
    details += [
        f"{member} turned {'async' if text.startswith('async') else 'sync'}"
        for member, text in after.items()
        if member in before and text.startswith("async ") != before[member].startswith("async ")
    ]
    affects = _AFFECTS.get(kind, "code that uses {}.").format(name)
    remedy = f"Undo it, or update that code and approve with {UPDATE}."
    if records := _records_holding(entry, approved if before else now):
        affects += f" Also stored {_names(records)} records, and older versions that read them."
    unversioned = [each for each in records if _version(approved, each) == _version(now, each)]
    if unversioned and after:
        what += f" without a new {VERSION}"
        fix = f"Raise {VERSION} in {_names(unversioned)}, keep reading the old one"
        remedy = f"{fix}, and approve with {UPDATE}."
    return Notice(Weight.CHANGE, module, what, details, affects, remedy)


def _version(surface: Surface, entry: str) -> str | None:
    return surface.get(entry, {}).get(VERSION)


def _records_holding(entry: str, surface: Surface) -> list[str]:
    """The nearest types with a version that are, or contain, this one."""
    records, reached = [], [entry]
    for each in reached:  # it grows
        if VERSION in surface[each]:
            records.append(each)
            continue
        mention = re.compile(rf"\b{re.escape(each.partition(' ')[2])}\b")
        reached += [
            holder
            for holder, members in surface.items()
            if holder.startswith("data ") and holder not in reached
            if any(map(mention.search, members.values()))
        ]
    return records


def _names(entries: list[str]) -> str:
    return ", ".join(entry.partition(" ")[2] for entry in entries)
