"""Summaries without reading a log twice. Losing this cache loses nothing. All of it blocks."""

import hashlib
from contextlib import suppress
from dataclasses import asdict
from typing import Any, NamedTuple

import orjson

from conformance.seams import JournalEvent
from reference_impls.history.calls import Call, Calls
from reference_impls.history.folder import RunFolder, Stamp
from reference_impls.history.summary import Invocation, Summary, Task

_FILE = "summary.json"


class _Known(NamedTuple):
    summary: Summary
    stamp: Stamp  # of the log that it was made from


class SummaryCache:
    """A finished run's summary is kept beside its log, and any other in memory."""

    def __init__(self, *, may_save: bool) -> None:
        self._may_save = may_save
        self._unsaved: dict[str, _Known] = {}

    def of(self, folder: RunFolder) -> Summary:
        """The summary as of now. It is the caller's own, to keep or change."""
        saved = _load(folder)
        now = _up_to_date(self._unsaved.get(folder.name, saved), folder)
        if now == saved or (self._may_save and now.summary.finished and _save(folder, now)):
            self._unsaved.pop(folder.name, None)
        else:
            self._unsaved[folder.name] = now
        return now.summary.copy()


def _up_to_date(known: _Known | None, folder: RunFolder) -> _Known:
    first = folder.event(1)
    if first is None:
        raise folder.no_run()
    if known and _describes(known.summary, first, folder):
        now = _extended(known.summary.copy(), folder)
        # A log that has changed and has no new event was edited, and may be damaged anywhere.
        if now.stamp == known.stamp or now.summary.last_seq > known.summary.last_seq:
            return now
    return _extended(Summary.blank(first.run_id), folder)


def _extended(summary: Summary, folder: RunFolder) -> _Known:
    with folder.events(after=summary.last_seq) as events:
        for event in events:
            summary.add(event)
        return _Known(summary, folder.stamp())  # while writers still wait


def _describes(summary: Summary, first: JournalEvent, folder: RunFolder) -> bool:
    """False if the log has been replaced, as by a restore from a backup."""
    last = folder.event(summary.last_seq)
    same_start = first.timestamp.isoformat() == summary.started_at
    return same_start and last is not None and last.id == summary.last_id


def _load(folder: RunFolder) -> _Known | None:
    with suppress(OSError, LookupError, TypeError, ValueError):
        saved = orjson.loads(folder.path(_FILE).read_bytes())
        fields = saved["summary"]
        if saved["checksum"] == _checksum(fields):
            invocations = {id: Invocation(**each) for id, each in fields.pop("invocations").items()}
            tasks = {id: Task(**each) for id, each in fields.pop("tasks").items()}
            calls = fields.pop("calls")
            waiting = {key: Call(**each) for key, each in calls["waiting"].items()}
            calls = Calls(waiting, [Call(**each) for each in calls["lost"]])
            summary = Summary(**fields, invocations=invocations, tasks=tasks, calls=calls)
            return _Known(summary, tuple(saved["stamp"]))
    return None


def _save(folder: RunFolder, known: _Known) -> bool:
    fields = asdict(known.summary)
    try:
        data = {"checksum": _checksum(fields), "stamp": known.stamp, "summary": fields}
        folder.save_cache(_FILE, orjson.dumps(data))
    except OSError:  # a full or read-only disk must not stop a reader
        return False
    return True


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(orjson.dumps(fields)).hexdigest()
