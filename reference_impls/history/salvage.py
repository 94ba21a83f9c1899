"""What can still be read of a damaged journal, for people to look at. All of it blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import override

from conformance.seams import JournalEvent
from reference_impls import line_log
from reference_impls.files import file_name, identifier_of
from reference_impls.history.folder import RunFolder, Stamp, sound_event
from reference_impls.history.summary import Summary

_MOST_NAMED = 5  # damaged lines


class SalvagedFolder(RunFolder):
    """The sound events of a log, held in memory. `summary.damage` names the other lines."""

    def __init__(self, root: Path, name: str) -> None:
        super().__init__(root, name)
        found, problems = _sift(self.log())
        self._events = [found[seq] for seq in sorted(found)]
        run_id = self._events[0].run_id if found else None
        if run_id is None or file_name(run_id) != name:
            if run_id is not None:
                problems.append(f"its folder should be named {file_name(run_id)}")
            run_id = identifier_of(name) or name
        self.summary = Summary.blank(run_id)
        for event in self._events:
            self.summary.add(event)
        if problems:
            more = f"; and {len(problems) - _MOST_NAMED:,} more" if problems[_MOST_NAMED:] else ""
            self.summary.mark_damaged(f"{self.log()}, {'; '.join(problems[:_MOST_NAMED])}{more}")

    @override
    @contextmanager
    def events(
        self, *, after: int = 0, before: int | None = None
    ) -> Iterator[Iterator[JournalEvent]]:
        if before is None:
            yield (event for event in self._events if event.seq > after)
        else:
            yield (event for event in reversed(self._events) if event.seq < before)


class Salvager:
    """Salvaging reads a whole log, so it is done again only when the log changes."""

    def __init__(self, root: Path) -> None:
        self._damaged: dict[str, tuple[Stamp, Summary]] = {}
        self._read = lru_cache(maxsize=4)(lambda name, stamp: SalvagedFolder(root, name))

    def knows(self, folder: RunFolder) -> bool:
        """Whether the run was damaged when it was last looked at."""
        return folder.name in self._damaged

    def salvage(self, folder: RunFolder) -> SalvagedFolder:
        self._damaged.pop(folder.name, None)
        stamp = folder.stamp()
        salvaged = self._read(folder.name, stamp)
        if salvaged.summary.damage:
            self._damaged[folder.name] = stamp, salvaged.summary
        return salvaged

    def summary(self, folder: RunFolder) -> Summary:
        known = self._damaged.get(folder.name)
        if known and known[0] == folder.stamp():
            return known[1].copy()
        return self.salvage(folder).summary.copy()


def _sift(log: Path) -> tuple[dict[int, JournalEvent], list[str]]:
    events: dict[int, JournalEvent] = {}
    problems = []
    expected: int | None = 1  # None after damage, which may have held any number of events
    for number, entry in line_log.every_line(log):
        try:
            if entry is None:
                raise ValueError(line_log.NOT_AN_ENTRY)
            event = sound_event(entry)
            events.setdefault(event.seq, event)
            if expected not in (None, event.seq):
                raise ValueError(f"seq {event.seq} stands where {expected} belongs")
            expected = event.seq + 1
        except ValueError as error:
            problems.append(f"line {number}: {error}")
            expected = None
    return events, problems
