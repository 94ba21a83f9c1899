"""The runs of a folder in order, from the first line of each log alone. All of it blocks."""

import os
import stat
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from reference_impls import line_log
from reference_impls.history.folder import LOG, NotFound, RunFolder


class Listing:
    """It remembers when each run began, so a later call opens only the logs that have changed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._starts: dict[str, tuple[int, float]] = {}  # the log's ctime, and the run's start

    def newest_first(self) -> list[str]:
        """The names of the runs' folders."""
        starts = {}
        with suppress(FileNotFoundError), os.scandir(self._root) as entries:
            for entry in entries:
                with suppress(FileNotFoundError, NotADirectoryError, NotFound):
                    starts[entry.name] = self._start(entry)
        self._starts = starts
        return sorted(starts, key=lambda name: (starts[name][1], name), reverse=True)

    def _start(self, entry: os.DirEntry[str]) -> tuple[int, float]:
        log = os.path.join(entry.path, LOG)  # a Path would cost more than the reading does
        try:
            status = os.lstat(log)
        except PermissionError:  # another user's run: listed last, with the reason
            return 0, 0
        if entry.is_symlink() or stat.S_ISLNK(status.st_mode):
            log = str(RunFolder(self._root, entry.name).log())
            status = os.stat(log)
        known = self._starts.get(entry.name)
        if known and known[0] == status.st_ctime_ns:
            return known
        if not stat.S_ISREG(status.st_mode):
            raise NotFound(log)
        return status.st_ctime_ns, _first_time(log) or status.st_mtime


def _first_time(log: str) -> float | None:
    """`None` if the line is damaged. `NotFound` if there is no event yet."""
    try:
        first = line_log.first_entry(log)
        if first is None:
            raise NotFound(log)
        return datetime.fromisoformat(first["timestamp"]).timestamp()
    except OSError, KeyError, TypeError, ValueError:
        return None
