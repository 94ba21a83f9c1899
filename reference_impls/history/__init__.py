"""The journal of a run: every record mirrored as an event, and the ways to look back on it."""

from reference_impls.history.calls import Call
from reference_impls.history.details import ModelTurn, TaskDetail
from reference_impls.history.folder import Gone, NotFound
from reference_impls.history.live import Preview
from reference_impls.history.reader import Page
from reference_impls.history.run_history import RunHistory
from reference_impls.history.store import JournalingStore
from reference_impls.history.summary import Invocation, Summary, Task

__all__ = [
    "Call",
    "Gone",
    "Invocation",
    "JournalingStore",
    "ModelTurn",
    "NotFound",
    "Page",
    "Preview",
    "RunHistory",
    "Summary",
    "Task",
    "TaskDetail",
]
