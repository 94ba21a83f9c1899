import sqlite3
from contextlib import asynccontextmanager, closing

import anyio
import pytest

from conformance.seams import Definition, RunRequest
from reference_impls import Loop, MemoryStore
from reference_impls.simple import CommandParser, EchoExecutor, ListSink, ScriptedModel
from reference_impls.sinks import ProgressTableSink, QueueingSink
from tests.reference_impls.kit import assert_passes

pytestmark = pytest.mark.anyio


async def run_with(sink):
    definition = Definition(
        model=ScriptedModel(["/echo a\ud800", "", "/absent", "done"]),
        parser=CommandParser(),
        executor=EchoExecutor(),
        store=MemoryStore(),
        sink=sink,
    )
    return await Loop().run(definition, RunRequest(run_id="a", messages=()))


def progress(path):
    return ProgressTableSink(path / "progress.sqlite")


@asynccontextmanager
async def queued_progress(path):
    table = progress(path)
    try:
        async with QueueingSink(table, capacity=50) as sink:
            yield sink
    finally:
        await table.aclose()


def rows(path, columns="run_id, step"):
    with closing(sqlite3.connect(path / "progress.sqlite")) as db:
        return db.execute(f"SELECT {columns} FROM progress ORDER BY rowid").fetchall()


class Gated(ListSink):
    def __init__(self):
        super().__init__()
        self.gate = anyio.Event()

    async def emit(self, event):
        await self.gate.wait()
        await super().emit(event)


async def test_the_table_has_each_step_and_the_end_once(tmp_path):
    sink = progress(tmp_path)
    result = await run_with(sink)
    await sink.finish(result)
    await sink.finish(result)  # as after resuming a finished run
    assert rows(tmp_path, "step, status, tool") == [
        (1, "ok", "echo"),
        (2, "unreadable", None),
        (3, "rejected", "absent"),
        (4, "answered", None),
        (5, "finished", None),
    ]
    await sink.aclose()


async def test_a_full_queue_drops_and_the_run_counts_it():
    slow = Gated()
    async with QueueingSink(slow, capacity=1) as sink:
        result = await run_with(sink)
        slow.gate.set()
    assert [event.step.index for event in slow.events] == [1, 2]
    assert (result.event_delivery_failures, sink.undelivered) == (2, 0)


async def test_leaving_does_not_wait_for_ever(caplog):
    async with QueueingSink(Gated(), drain_seconds=0.01) as sink:
        await run_with(sink)
    assert sink.undelivered == 4
    assert "4 queued events were not delivered" in caplog.text


async def test_one_failure_does_not_stop_later_deliveries():
    class Flaky(ListSink):
        async def emit(self, event):
            if event.step.index == 2:
                raise OSError
            await super().emit(event)

    async with QueueingSink(flaky := Flaky()) as sink:
        await run_with(sink)
    assert [event.step.index for event in flaky.events] == [1, 3, 4]
    assert sink.undelivered == 1


async def test_an_error_in_the_block_comes_out_as_it_is_after_the_drain():
    slow = Gated()
    with pytest.raises(KeyError):
        async with QueueingSink(slow) as sink:
            await run_with(sink)
            slow.gate.set()
            raise KeyError
    assert len(slow.events) == 4


async def test_outside_the_block_every_event_is_a_failure(caplog):
    assert (await run_with(QueueingSink(ListSink()))).event_delivery_failures == 4
    assert "only inside `async with`" in caplog.text


@pytest.mark.parametrize("factory", [progress, queued_progress])
def test_it_passes_the_kit(factory):
    assert_passes(factory, "sink-delivers", "cancel-passes-through", read_back=rows)
