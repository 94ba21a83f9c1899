"""Who can read what the references write, how it is synced, and what a kill leaves."""

import errno
import fcntl
import os
import sys
from contextlib import aclosing
from datetime import timedelta
from functools import partial
from pathlib import Path

import anyio
import pytest

from conformance.seams import RunFinished, StopReason
from reference_impls import FileJournal, FileStore, Loop, SqliteStore, files
from reference_impls.history import RunHistory
from reference_impls.sinks import ProgressTableSink
from tests.reference_impls.journaled import agent, answer, killed_at, request, run

END = RunFinished(stop_reason=StopReason.FINISHED)


@pytest.fixture(autouse=True)
def group_umask():
    before = os.umask(0o002)
    yield
    os.umask(before)


async def write_everything(**options):
    """Gives each path's mode, while SQLite's side files are there."""
    history = RunHistory("all/history", **options)
    definition = agent(FileStore("all/store", **options), history, [answer("Done.")])
    result = await Loop().run(definition, request("r"))
    await FileJournal("all/journal", **options).append("r", "note", {})
    async with (
        aclosing(SqliteStore("all/sqlite/runs", **options)) as store,
        aclosing(ProgressTableSink("all/progress/steps", **options)) as sink,
    ):
        await store.append("r", 1, END)
        await sink.finish(result)
        return {path: path.stat().st_mode & 0o777 for path in Path().glob("all/**")}


@pytest.mark.parametrize(
    ("options", "file", "folder"), [({}, 0o600, 0o700), ({"shared": True}, 0o664, 0o775)]
)
def test_new_files_are_the_owners_unless_shared(options, file, folder):
    modes = anyio.run(partial(write_everything, **options))

    assert {"summary.json", "content", "runs-wal", "steps-shm"} < {path.name for path in modes}
    assert modes == {path: folder if path.is_dir() else file for path in modes}


def test_existing_files_keep_their_modes():
    anyio.run(partial(write_everything, shared=True))
    before = {path: path.stat().st_mode for path in Path().glob("all/**")}

    async def write_again():
        history = RunHistory("all/history")
        await history.append("r", "note", {}, files={"same": "Done."})
        await history.list_runs()
        await FileStore("all/store").append("r", 6, END)
        async with aclosing(SqliteStore("all/sqlite/runs")) as store:
            await store.append("r", 2, END)

    anyio.run(write_again)
    assert {path: path.stat().st_mode for path in Path().glob("all/**")} == before


def pretend_macos(patch, full_sync):
    patch.setattr(sys, "platform", "darwin")
    patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    patch.setattr(fcntl, "fcntl", full_sync)


def test_on_macos_every_sync_is_a_full_one(monkeypatch):
    plain, full = [], []
    monkeypatch.setattr(os, "fsync", plain.append)
    anyio.run(run, RunHistory("linux/history"), "r", answer("Done."))
    expected, plain[:] = len(plain), []
    monkeypatch.chdir("linux/history/r")

    pretend_macos(monkeypatch, lambda descriptor, command: full.append(command))
    anyio.run(run, RunHistory("macos/history"), "r", answer("Done."))

    assert (plain, full) == ([], [51] * expected)


def test_only_a_volume_without_full_syncs_gets_a_plain_one(monkeypatch):
    plain, errors = [], [errno.EIO, errno.ENOTSUP]

    def refuse(descriptor, command):
        raise OSError(errors.pop(), "refused")

    monkeypatch.setattr(os, "fsync", plain.append)
    pretend_macos(monkeypatch, refuse)
    files.sync(7)
    with pytest.raises(OSError, match="refused"):
        files.sync(8)
    assert plain == [7]


def test_a_resume_removes_the_drafts_that_a_kill_left():
    left_in, point = set(), 0
    while True:
        folder = Path(str(point))
        definition = agent(FileStore(folder), RunHistory(folder), [answer("Done.")])
        if not killed_at(point, partial(Loop().run, definition, request("r"))):
            break
        if drafts := list(folder.rglob("*.tmp")):
            left_in |= {draft.parent.name for draft in drafts}
            anyio.run(Loop().resume, definition, request("r"))
            assert list(folder.rglob("*.tmp")) == []
        point += 1
    assert left_in == {"r", "content"}


def test_pruning_removes_drafts_and_no_other_programs_files():
    history = RunHistory("runs")
    anyio.run(run, history, "r", answer("Done."))
    for name in ("a" * 32, "notes"):
        Path(f"runs/r/{name}.tmp").touch()

    anyio.run(partial(history.prune, older_than=timedelta(0)))

    assert [path.name for path in Path("runs").rglob("*.tmp")] == ["notes.tmp"]
