import json
import math
import shutil
from contextlib import aclosing
from datetime import timedelta
from pathlib import Path

import anyio
import pytest

from conformance.seams import ReplayPolicy
from reference_impls import FileStore, Loop, MemoryStore
from reference_impls.history import Gone, NotFound, RunHistory, Summary
from tests.reference_impls.journaled import agent, answer, call, request, run, snapshot

pytestmark = pytest.mark.anyio

FOLDER = Path("history")
NOW = timedelta(0)


@pytest.fixture
def history():
    return RunHistory(FOLDER)


async def events(history, run_id="r", **options):
    return (await history.read_events(run_id, **options)).events


async def types(history, run_id="r", **options):
    return [event.type for event in await events(history, run_id, **options)]


async def test_each_record_becomes_one_event(history):
    await run(history, "r", call("echo", text="hi"), call("fail"), "eh?", answer("Done."))

    asked = ["model_request_created", "model_completed"]
    assert await types(history) == [
        "run_started",
        *[*asked, "tool_call_requested", "tool_call_completed"],
        *[*asked, "tool_call_requested", "tool_call_failed"],
        *[*asked, "model_reply_unreadable"],
        *[*asked, "model_answered"],
        "run_completed",
    ]
    assert await history.read_content("r", 4) == {"arguments": {"text": "hi"}}
    assert "no route to the database" in (await history.read_content("r", 9))["result"]


@pytest.mark.parametrize(("tool", "end"), [("echo", "run_partial_success"), ("fail", "run_failed")])
async def test_a_spent_budget_is_a_partial_success_only_if_a_tool_worked(history, tool, end):
    await run(history, "r", call(tool, text="hi"), max_steps=2)

    assert (await types(history))[-1] == end


async def test_a_cancel_ends_the_journal(history):
    async def stop():
        scope.cancel()
        await anyio.sleep_forever()

    with anyio.CancelScope() as scope:
        await run(history, "r", call("stop"), tools=[stop])

    assert (await types(history))[-2:] == ["tool_call_requested", "run_cancelled"]


async def test_bulky_and_awkward_content_is_exact_and_stays_out_of_the_log(history):
    text = "\0\ud800" + "x" * 100_000
    reply = call("echo", text=[text, 2**80, math.inf])
    await run(history, "r", reply, answer(text))

    for seq in range(2, 6):
        turn = await history.read_model_turn("r", seq)
        assert (turn.step, [event.seq for event in turn.events]) == (1, [2, 3, 4, 5])
    assert turn.content["reply"] == reply
    assert turn.content["arguments"] == {"text": [text, 2**80, math.inf]}
    assert (FOLDER / "r/events.jsonl").stat().st_size < 6_000
    with pytest.raises(NotFound, match="no part of a model turn"):
        await history.read_model_turn("r", 1)


async def test_no_event_is_written_before_its_file_and_a_resume_catches_up(history):
    (FOLDER / "r").mkdir(parents=True)
    (FOLDER / "r/content").write_text("in the way")
    definition = agent(FileStore("records"), history, [answer("Done.")])
    with pytest.raises(OSError):
        await Loop().run(definition, request("r"))
    assert await types(history) == []

    (FOLDER / "r/content").unlink()
    await Loop().resume(definition, request("r"))

    assert [event.payload["recordSeq"] for event in await events(history)] == [1, 2, 3, 4, 5]


async def test_an_append_fills_a_gap(history):
    await run(history, "source", call("echo", text="hi"), answer("Done."))
    *earlier, last = await FileStore("records").read("source")
    bare = MemoryStore()
    for seq, record in enumerate(earlier, 1):
        await bare.append("r", seq, record)

    await agent(bare, history, ["unused"]).store.append("r", len(earlier) + 1, last)

    assert await types(history) == await types(history, "source")


async def test_a_journal_of_another_store_is_refused(history):
    await run(history, "r", answer("Done."))

    with pytest.raises(ValueError, match="use the store that this journal was written with"):
        await Loop().run(agent(MemoryStore(), history, ["other"]), request("r"))


async def test_a_replayed_call_is_a_second_attempt_at_the_same_tool(history):
    class Crash(BaseException):
        pass

    crashes = [Crash()]

    async def flaky(text):
        if crashes:
            raise crashes.pop()

    replies = [call("flaky", text="hi"), answer("Done.")]
    definition = agent(MemoryStore(), history, replies, [flaky])
    with pytest.raises(Crash):
        await Loop().run(definition, request("r", replay=ReplayPolicy.SAFE))
    await history.give_up("r", "It crashed.")
    assert [summary.status for summary in await history.list_runs()] == ["failed"]
    await Loop().resume(definition, request("r", replay=ReplayPolicy.SAFE))

    asked = [e for e in await events(history) if e.type == "tool_call_requested"]
    assert [(e.payload["attempt"], e.payload["tool"]) for e in asked] == [
        (1, "flaky"),
        (2, "flaky"),
    ]
    assert await history.read_content("r", asked[1].seq) == {"arguments": {"text": "hi"}}
    assert [summary.status for summary in await history.list_runs()] == ["completed"]


async def test_invocations_share_a_sequence_and_every_page_has_the_whole_graph(history):
    async def work(name):
        await run(history, await history.delegate("r", name, f"Do {name}."), answer(f"{name}!"))

    async def split():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(work, "a")
            tasks.start_soon(work, "b")
        await history.hand_off("r", "c", "Finish.")

    await run(history, "r", call("split"), answer("Over to c."), tools=[split])
    assert [summary.status for summary in await history.list_runs()] == ["open"]
    await run(history, "r/invocations/c", answer("Done."))

    assert [kind for kind in await types(history) if kind.startswith("run_")] == [
        "run_started",
        "run_completed",
    ]
    assert await types(history, invocation_id="r/invocations/a") == [
        *["task_delegated", "invocation_started", "model_request_created", "model_completed"],
        *["model_answered", "invocation_completed"],
    ]
    page = await history.read_events(
        "r", limit=1, invocation_id="nobody", include_timeline_projection=True
    )
    kinds = {task.id: task.kind for task in page.timeline_projection.tasks.values()}
    assert (page.events, kinds) == ([], {"a": "delegation", "b": "delegation", "c": "handoff"})
    assert (await history.read_task_detail("r", "b")).content == {"brief": "Do b.", "answer": "b!"}
    assert len((await history.read_model_turn("r", 2)).events) == 4  # round the sub-agents' events


async def test_misuse_is_refused_and_writes_nothing(history):
    await run(history, "r", answer("Done."))
    child = await history.delegate("r", "a", "Do a.")
    assert await history.delegate("r", "a", "Do a.") == child
    before = snapshot(FOLDER)

    for refused, reason in [
        (lambda: history.delegate("r", "a", "Do b."), "use a new task id"),
        (lambda: history.delegate("nobody", "a", "Do a."), "there is no run"),
        (lambda: history.hand_off(child, "b", "Do b."), "cannot hand off"),
        (lambda: history.append("r", "run_completed", {}), "another type"),
        (lambda: history.append("r", "note", {"recordSeq": 9}), "another key"),
        (lambda: history.read_task_detail("r", "b"), "no task 'b'"),
        (lambda: history.read_content("r", 99), "no event 99"),
        (lambda: RunHistory(FOLDER, read_only=True).prune(older_than=NOW), "read_only"),
    ]:
        with pytest.raises((ValueError, NotFound, PermissionError), match=reason):
            await refused()
    assert snapshot(FOLDER) == before


async def test_previews_reach_subscribers_and_no_file(history):
    async with aclosing(history.subscribe_live_projection("r")) as live:
        assert await anext(live) == ()
        with (
            history.preview("other", "reasoning"),
            history.preview("r/invocations/a", "reasoning") as write,
        ):
            write("one ")
            write("two")
            assert [preview.text for preview in await anext(live)] == ["one two"]
            with anyio.move_on_after(0.01) as quiet:
                async with aclosing(history.subscribe_live_projection("r")) as second:
                    await anext(second)
                    await anext(second)
            assert quiet.cancelled_caught
        assert await anext(live) == ()
    assert not FOLDER.exists()


async def test_a_finished_summary_is_reused(history, monkeypatch):
    await run(history, "r", answer("Done."))
    listed = await history.list_runs()
    monkeypatch.setattr(Summary, "add", None)

    assert await RunHistory(FOLDER).list_runs() == listed


@pytest.mark.parametrize("damage", [("completed", "cancelled"), ("}", ""), ("summary", "other")])
async def test_a_damaged_summary_is_rebuilt(history, damage):
    await run(history, "r", answer("Done."))
    path = FOLDER / "r/summary.json"
    listed, saved = await history.list_runs(), path.read_text()
    path.write_text(saved.replace(*damage, 1))

    assert (await history.list_runs(), path.read_text()) == (listed, saved)


async def test_a_summary_of_a_replaced_log_is_rebuilt(history):
    await run(history, "r", answer("Done."))
    shutil.rmtree("records")
    await run(RunHistory("backup"), "r", call("fail"), max_steps=1)
    shutil.copy("backup/r/events.jsonl", FOLDER / "r")

    assert [summary.status for summary in await history.list_runs()] == ["failed"]


@pytest.mark.parametrize("damage", [("{", "?"), ('"payload":', '"payload":7,"was":'), ("Z", "")])
async def test_one_damaged_run_does_not_hide_the_rest(history, damage):
    for run_id in ("bad", "good"):
        await run(history, run_id, answer("Done."))
    log = FOLDER / "bad/events.jsonl"
    log.write_text(log.read_text().replace(*damage))
    shutil.copytree(FOLDER / "good", FOLDER / "copy")

    statuses = {summary.run_id: summary.status for summary in await history.list_runs()}
    assert statuses == {"good": "completed", "bad": "damaged", "copy": "damaged"}
    assert await history.prune(older_than=NOW) == ["good"]


async def test_files_as_an_editor_saves_them_read_the_same(history):
    await run(history, "r", call("echo", text="hi"), answer("Done."))
    before = await history.list_runs(), await history.read_model_turn("r", 2)
    for path, data in snapshot(FOLDER).items():
        text = data.decode() if path.suffix == ".jsonl" else json.dumps(json.loads(data), indent=1)
        path.write_text(text + "\n\n", encoding="utf-8-sig", newline="\r\n")

    assert (await history.list_runs(), await history.read_model_turn("r", 2)) == before


async def test_pruning_goes_by_age_and_lost_is_not_pruned(history):
    await run(history, "r", answer("Done."))
    assert await history.prune(older_than=timedelta(hours=1)) == []
    (FOLDER / "r/content" / (await events(history))[2].payload["files"]["reply"]).unlink()
    assert await history.read_content("r", 3) == {"reply": Gone.LOST}

    assert await history.prune(older_than=NOW) == ["r"]
    assert await history.read_content("r", 5) == {"answer": Gone.PRUNED}
    assert await history.prune(older_than=NOW) == []
