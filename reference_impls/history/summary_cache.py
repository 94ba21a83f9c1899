"""Summaries without reading a log twice. Losing this cache loses nothing. All of it blocks."""

import hashlib
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import orjson

from reference_impls.history.folder import NotFound, RunFolder
from reference_impls.history.summary import Invocation, Summary, Task

_FILE = "summary.json"


class SummaryCache:
    """A finished run's summary is kept beside its log, and any other in memory."""

    def __init__(self, *, may_save: bool) -> None:
        self._may_save = may_save
        self._unsaved: dict[str, Summary] = {}

    def of(self, folder: RunFolder) -> Summary:
        """The summary as of now. It is the caller's own, to keep or change."""
        saved = _load(folder)
        known = self._unsaved.get(folder.name, saved)
        summary = known.copy() if known and _describes(known, folder) else _blank(folder)
        with folder.events(after=summary.last_seq) as events:
            for event in events:
                summary.add(event)
        if summary == saved or (self._may_save and summary.finished and _save(folder, summary)):
            self._unsaved.pop(folder.name, None)
        else:
            self._unsaved[folder.name] = summary.copy()
        return summary


def _blank(folder: RunFolder) -> Summary:
    first = folder.event(1)
    if first is None:
        raise NotFound(f"there is no run in {folder.name!r}: check the id against list_runs()")
    return Summary(run_id=first.run_id, owner_id=first.run_id)


def _describes(summary: Summary, folder: RunFolder) -> bool:
    """False if the log has been replaced, as by a restore from a backup."""
    last = folder.event(summary.last_seq)
    return last is not None and last.id == summary.last_id


def _load(folder: RunFolder) -> Summary | None:
    with suppress(OSError, LookupError, TypeError, ValueError):
        saved = orjson.loads(folder.path(_FILE).read_bytes())
        fields = saved["summary"]
        if saved["checksum"] == _checksum(fields):
            invocations = {id: Invocation(**each) for id, each in fields.pop("invocations").items()}
            tasks = {id: Task(**each) for id, each in fields.pop("tasks").items()}
            return Summary(**fields, invocations=invocations, tasks=tasks)
    return None


def _save(folder: RunFolder, summary: Summary) -> bool:
    fields = asdict(summary)
    try:
        data = orjson.dumps({"checksum": _checksum(fields), "summary": fields})
        folder.save_cache(_FILE, data)
    except OSError:  # a full or read-only disk must not stop a reader
        return False
    return True


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(orjson.dumps(fields)).hexdigest()
