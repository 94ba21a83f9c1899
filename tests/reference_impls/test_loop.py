"""What the reference loop does beyond the contract."""

import anyio
import pytest

from conformance.seams import Definition, RunRequest
from reference_impls import Loop, MemoryStore
from reference_impls.simple import CommandParser, EchoExecutor, ListSink, ScriptedModel

pytestmark = pytest.mark.anyio
REQUEST = RunRequest(run_id="a", messages=())


def definition(**seams):
    parts = {"model": ScriptedModel(["/echo hi", "done"]), "store": MemoryStore()} | seams
    return Definition(parser=CommandParser(), executor=EchoExecutor(), **parts)


async def test_each_sink_failure_is_logged_once(caplog):
    class Broken(ListSink):
        async def emit(self, event):
            raise OSError

    result = await Loop().run(definition(sink=Broken()), REQUEST)
    assert [record.levelname for record in caplog.records] == ["ERROR"] * 2
    assert result.event_delivery_failures == 2


async def test_a_cancel_does_not_wait_for_ever_on_a_hung_store():
    class Hangs(MemoryStore):
        async def append(self, run_id, seq, record):
            if seq > 1:
                scope.cancel()
                await anyio.sleep_forever()
            await super().append(run_id, seq, record)

    with anyio.CancelScope() as scope:
        await Loop(cancel_grace=0.01).run(definition(store=Hangs()), REQUEST)
    assert scope.cancelled_caught
