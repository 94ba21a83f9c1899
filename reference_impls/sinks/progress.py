"""A sink that keeps a table of progress, for another process to poll."""

import os
from collections.abc import Mapping

from conformance.seams import Event, EventKind, RunResult
from reference_impls.sqlite_file import SqliteFile

_LONGEST_TEXT = 1000
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS progress (
        run_id TEXT NOT NULL, step INTEGER NOT NULL, status TEXT NOT NULL,
        tool TEXT, detail TEXT, wall_ms INTEGER,
        written_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (run_id, step)
    )
"""
# A reopened run's next row takes the place of the one that said it was cancelled.
_INSERT = """
    INSERT INTO progress (run_id, step, status, tool, detail, wall_ms) VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (run_id, step) DO UPDATE SET
        status = excluded.status, tool = excluded.tool, detail = excluded.detail,
        wall_ms = excluded.wall_ms, written_at = excluded.written_at
    WHERE status = 'cancelled' AND excluded.status != 'cancelled'
"""


class ProgressTableSink:
    """Adds a row for each step to the table `progress` in a SQLite file.

    What it creates is for the owner alone, unless `shared` leaves that to the umask.
    """

    def __init__(self, file: str | os.PathLike[str], *, shared: bool = False) -> None:
        self._file = SqliteFile(file, _SCHEMA, "NORMAL", shared=shared)

    def parameters(self) -> Mapping[str, str]:
        return {"kind": "progress-table"}

    async def emit(self, event: Event) -> None:
        if event.kind != EventKind.STEP_FINISHED:
            return
        step = event.step
        if not step.parse_ok:
            status, detail = "unreadable", step.parse_error
        elif step.action_status is None:
            status, detail = "answered", step.raw_output
        else:
            status, detail = step.action_status, step.observation
        await self._add(event.run_id, step.index, status, step.tool_name, detail, step.step_wall_ms)

    async def finish(self, result: RunResult) -> None:
        """Add the run's last row. No event tells of the end, so whoever has the result does."""
        await self._add(
            result.run_id, len(result.steps) + 1, result.stop_reason, None, result.answer, None
        )

    async def aclose(self) -> None:
        await self._file.aclose()

    async def _add(
        self,
        run_id: str,
        step: int,
        status: str,
        tool: str | None,
        detail: str | None,
        wall_ms: int | None,
    ) -> None:
        row = [run_id, step, str(status), _excerpt(tool), _excerpt(detail), wall_ms]
        await self._file.run(lambda db: db.execute(_INSERT, row).close())


def _excerpt(text: str | None) -> str | None:
    """SQLite refuses a lone surrogate, which a model can produce."""
    return text and text[:_LONGEST_TEXT].encode(errors="replace").decode()
