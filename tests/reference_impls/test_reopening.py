"""Carrying on a run that was cancelled."""

import sqlite3
from contextlib import aclosing, closing
from dataclasses import replace

import anyio
import pytest

from conformance.seams import ActionStatus, ParameterMismatch, ReplayPolicy, StopReason
from reference_impls import FileStore, Loop
from reference_impls.history import RunHistory
from reference_impls.sinks import ProgressTableSink
from tests.reference_impls.journaled import agent, answer, call, request

pytestmark = pytest.mark.anyio


class Deploy:
    """An agent whose one tool is cancelled, the first `cancels` times that it is called."""

    def __init__(self, replay, cancels=1):
        self.history, self.calls = RunHistory("runs"), 0
        self.request = request("r", replay=replay)

        async def deploy():
            self.calls += 1
            if self.calls <= cancels:
                self.scope.cancel()
                await anyio.sleep_forever()

        replies = [call("deploy"), answer("Done.")]
        self.definition = agent(FileStore("runs"), self.history, replies, [deploy])

    async def proceed(self, how, **options):
        with anyio.CancelScope() as self.scope:
            return await how(self.definition, self.request, **options)


@pytest.mark.parametrize(
    ("replay", "calls", "status", "fate"),
    [
        (ReplayPolicy.NEVER, 1, ActionStatus.UNKNOWN, "unknown"),
        (ReplayPolicy.SAFE, 2, ActionStatus.OK, "repeated"),
    ],
)
async def test_only_reopening_carries_on_and_the_policy_decides(replay, calls, status, fate):
    run, store = Deploy(replay), FileStore("runs")
    await run.proceed(Loop().run)
    before = await store.read("r")
    assert (await run.proceed(Loop().resume)).stop_reason == StopReason.CANCELLED
    with pytest.raises(ParameterMismatch):
        await Loop().resume(run.definition, request("r", "Other."), reopen=True)
    assert await store.read("r") == before

    result = await run.proceed(Loop().resume, reopen=True)

    assert (result.answer, result.steps[0].action_status, run.calls) == ("Done.", status, calls)
    after = await store.read("r")
    assert after[: len(before)] == before
    for reopen in (False, True):
        assert await run.proceed(Loop().resume, reopen=reopen) == result
    assert await store.read("r") == after

    page = await run.history.read_events("r", after_seq=4, include_timeline_projection=True)
    assert [event.type for event in page.events[:2]] == ["run_cancelled", "run_resumed"]
    summary = page.timeline_projection
    assert (summary.status, summary.invocations["r"].tools_failed) == ("completed", 0)
    assert [(c.seq, c.tool, c.fate, c.next_seq) for c in summary.calls.lost] == [
        (4, "deploy", fate, 7)
    ]
    assert (await run.history.read_model_turn("r", 7)).content.keys() == {
        "reply",
        "arguments",
        "result",
    }


async def test_a_reopened_run_can_be_cancelled_and_reopened_again():
    run = Deploy(ReplayPolicy.SAFE, cancels=2)
    await run.proceed(Loop().run)
    await run.proceed(Loop().resume, reopen=True)
    assert (await run.proceed(Loop().resume)).stop_reason == StopReason.CANCELLED

    assert (await run.proceed(Loop().resume, reopen=True)).answer == "Done."

    events = (await run.history.read_events("r")).events
    asked = [event.payload for event in events if event.type == "tool_call_requested"]
    assert [(each["attempt"], each["tool"]) for each in asked] == [(n, "deploy") for n in (1, 2, 3)]
    assert len({each["callId"] for each in asked}) == 1


async def test_the_progress_table_loses_no_step_to_the_cancel():
    run = Deploy(ReplayPolicy.SAFE)
    async with aclosing(ProgressTableSink("progress")) as sink:
        run.definition = replace(run.definition, sink=sink)
        await run.proceed(Loop().run)
        for reopen in (False, True):
            await sink.finish(await run.proceed(Loop().resume, reopen=reopen))

    with closing(sqlite3.connect("progress")) as db:
        rows = db.execute("SELECT step, status FROM progress ORDER BY step").fetchall()
    assert rows == [(1, "ok"), (2, "answered"), (3, "finished")]
