"""Whatever the references write audits clean, and so does what TauriTavern writes."""

import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import anyio
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from conformance.audit import audit_logs, find_logs
from conformance.seams import Message, ReplayPolicy, RunStarted
from reference_impls import FileJournal, FileStore, Loop
from reference_impls.history import NotFound, RunHistory
from tests.reference_impls.journaled import (
    Crash,
    agent,
    answer,
    call,
    echo,
    fail,
    request,
    write_journal,
)
from tests.reference_impls.tauri_tavern import RESUMED

texts = st.text(st.characters(exclude_categories=()), max_size=4)  # surrogates too
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
replies = st.one_of(
    values.map(lambda value: call("echo", text=value)),
    st.sampled_from([call("fail"), call("absent"), call("delegate"), call("hand_off")]),
    texts,
    texts.map(answer),
)
# The store's nth write from now is the last: before it, between the two logs, or after both.
mishaps = st.tuples(st.sampled_from(["before", "between", "cancel"]), st.integers(1, 6))
moves = st.one_of(
    st.tuples(st.sampled_from(["resume", "reopen", "reopen"]), mishaps),
    st.tuples(st.sampled_from(["give up", "give up child", "prune"]), st.none()),
    st.tuples(st.just("note"), values),
)


class UnluckyStore(FileStore):
    mishap, countdown, scope = None, 0, None

    async def append(self, run_id, seq, record):
        self.countdown -= 1
        mishap = self.mishap if self.countdown == 0 else None
        if mishap == "before":
            raise Crash
        await super().append(run_id, seq, record)
        if mishap == "between":
            raise Crash
        if mishap == "cancel":
            self.scope.cancel()


async def play(folder, script, replay, moves):
    history, store = RunHistory(folder), UnluckyStore(folder)
    reopen = False

    async def proceed(id, script):
        definition = agent(store, history, script, [echo, fail, delegate, hand_off])
        asked = request(id, replay=replay, max_steps=3)
        if await store.read(id):
            await Loop().resume(definition, asked, reopen=reopen)
        else:
            await Loop().run(definition, asked)

    async def delegate():
        await proceed(await history.delegate("r", "a", "Help."), [call("fail"), answer("Helped.")])

    async def hand_off():
        await proceed(await history.hand_off("r", "b", "Take over."), [answer("Taken.")])

    for move, detail in [*moves, ("reopen", (None, 0))]:
        match move:
            case "resume" | "reopen":
                reopen, (store.mishap, store.countdown) = move == "reopen", detail
                with suppress(Crash), anyio.CancelScope() as store.scope:
                    await proceed("r", script)
            case "give up" | "give up child":
                with suppress(NotFound):
                    await history.give_up("r" if move == "give up" else "r/invocations/a", "No.")
            case "prune":
                await history.prune(older_than=timedelta(0))
            case "note":
                await history.append("r", "note", {}, files={"value": detail})
                with suppress(ValueError):  # it is not plain JSON
                    keys = ("eventScope", "callId", "recordSeq")
                    await FileJournal(folder).append(
                        "plain", "run_resumed", dict.fromkeys(keys, detail)
                    )
        if any(folder.rglob("*.jsonl")):
            assert findings(folder) == []
    assert [run.damage for run in await history.list_runs() if run.damage] == []


def findings(folder):
    return audit_logs(find_logs([Path(folder)])).findings


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(replies, min_size=1, max_size=3),
    st.sampled_from(ReplayPolicy),
    st.lists(moves, max_size=6),
)
@example([call("fail")], ReplayPolicy.SAFE, [("resume", ("before", 5)), ("give up", None)])
@example([call("fail")], ReplayPolicy.NEVER, [("resume", ("cancel", 4)), ("prune", None)])
@example([call("delegate")], ReplayPolicy.SAFE, [("resume", ("cancel", 6))])
@example(
    [call("delegate")], ReplayPolicy.SAFE, [("resume", ("between", 6)), ("give up child", None)]
)
def test_whatever_the_references_write(script, replay, moves):
    with tempfile.TemporaryDirectory(dir=".") as folder:
        anyio.run(play, Path(folder), script, replay, moves)


def test_an_entry_of_a_hundred_megabytes():
    start = RunStarted(parameters={}, messages=(Message(role="user", content="x" * 10**8),))
    anyio.run(FileStore("runs").append, "r", 1, start)

    audit = audit_logs(find_logs([Path("runs")]))
    Path("runs/r.run.jsonl").unlink()  # pytest keeps its scratch folders

    assert (audit.entries, audit.findings) == (1, [])


def test_a_tauri_tavern_run():
    write_journal("runs", "r", RESUMED)

    assert findings("runs") == []
