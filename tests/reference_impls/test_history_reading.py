"""Journals that another program wrote, damaged ones, and many of them."""

import os
import shutil
from pathlib import Path

import pytest

from reference_impls import DamagedLog, FileJournal
from reference_impls.history import RunHistory, Summary
from tests.reference_impls.journaled import answer, run, write_journal
from tests.reference_impls.tauri_tavern import CANCELLED, RESUMED, root

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def history():
    return RunHistory("runs")


async def whole(history, run_id):
    return await history.read_events(run_id, include_timeline_projection=True, skip_damage=True)


async def test_a_tauri_tavern_run(history):
    write_journal("runs", "r", RESUMED)

    [summary] = await history.list_runs()
    assert (summary.status, summary.finished, summary.root_id) == ("completed", True, "inv_root")
    assert [(i.name, i.parent_id, i.model_turns) for i in summary.invocations.values()] == [
        ("main", None, 2),
        ("critic", "inv_root", 1),
    ]
    assert [(c.tool, c.fate) for c in summary.calls.waiting.values()] == [("files.list", "cut_off")]
    assert (await history.read_task_detail("r", "review")).task.kind == "handoff"
    turn = await history.read_model_turn("r", 7)
    assert (turn.step, [event.seq for event in turn.events]) == (1, [4, 5, 6, 7, 8])
    last = await history.read_events("r", before_seq=99, limit=1, invocation_id="inv_root")
    assert [(event.type, event.payload) for event in last.events] == [("run_completed", {})]
    assert await RunHistory("runs").list_runs() == [summary]  # as it was saved


@pytest.mark.parametrize(
    ("events", "status"),
    [
        (CANCELLED, "cancelled"),
        (RESUMED[:11], "open"),
        (RESUMED[:-2], "open"),
        ([root("run_created"), root("run_failed")], "failed"),
        ([root("run_partial_success"), root("agent_invocation_failed")], "partial_success"),
    ],
)
async def test_its_status_is_the_runs_own(history, events, status):
    write_journal("runs", "r", events)

    [summary] = await history.list_runs()
    assert (summary.status, next(iter(summary.invocations))) == (status, "inv_root")


async def test_a_long_integer_is_read_exactly():
    write_journal("runs", "r", [("note", {"n": -(10**30) - 1})])

    [event] = await FileJournal("runs").read_events("r")
    assert event.payload == {"n": -(10**30) - 1}


@pytest.mark.parametrize(
    ("damage", "line", "sound"),
    [
        (lambda lines: ["?\n", *lines[1:]], 1, [2, 3, 4, 5]),
        (lambda lines: [*lines[:4], "?\n"], 5, [1, 2, 3, 4]),
        (lambda lines: [lines[0], *lines[2:]], 2, [1, 3, 4, 5]),
        (lambda lines: [lines[0], lines[1].replace("Z", ""), *lines[2:]], 2, [1, 3, 4, 5]),
        (lambda lines: [*lines[:2], *lines[1:], '{"seq":6,'], 3, [1, 2, 3, 4, 5]),
        (lambda lines: ["?\n"], 1, []),
    ],
)
async def test_damage_is_named_alike_in_the_list_and_on_a_page(history, damage, line, sound):
    await run(history, "Run é", answer("Done."))
    [log] = Path("runs").glob("*/events.jsonl")
    mended = log.read_text()
    log.write_text("".join(damage(mended.splitlines(True))))

    [listed] = await history.list_runs()
    page = await whole(history, "Run é")
    assert (listed.run_id, listed.status) == ("Run é", "damaged")
    assert f"line {line}:" in listed.damage and listed.damage.count("line ") <= 2
    assert (page.timeline_projection, [event.seq for event in page.events]) == (listed, sound)
    with pytest.raises(DamagedLog):
        await history.read_events("Run é")

    log.write_text(mended)
    assert [summary.status for summary in await history.list_runs()] == ["completed"]


async def test_a_copied_folder_opens_under_the_name_that_is_listed(history):
    await run(history, "r", answer("Done."))
    shutil.move("runs/r", "runs/r (copy)")

    [listed] = await history.list_runs()
    assert (listed.run_id, listed.status) == ("r (copy)", "damaged")
    assert "should be named r" in listed.damage
    assert (await whole(history, "r (copy)")).timeline_projection == listed


async def test_a_page_of_the_list_summarizes_only_its_own_runs(history, monkeypatch):
    starts = {"a": "09:00:00Z", "b": "12:00:00+08:00", "c": "10:00:00Z", "d": "05:00:00Z"}
    for run_id, start in starts.items():
        write_journal("runs", run_id, [("note", {})], f"2026-03-01T{start}")
    write_journal("runs", "not-begun", [])
    Path("runs/piped").mkdir()
    os.mkfifo("runs/piped/events.jsonl")
    summarized, add = [], Summary.add
    monkeypatch.setattr(Summary, "add", lambda run, e: summarized.append(e.run_id) or add(run, e))

    assert [run.run_id for run in await history.list_runs(offset=1, limit=2)] == ["a", "d"]
    assert summarized == ["a", "d"]
    assert [run.run_id for run in await history.list_runs()] == ["c", "a", "d", "b"]
    with pytest.raises(ValueError, match="limit from 1"):
        await history.list_runs(limit=0)
