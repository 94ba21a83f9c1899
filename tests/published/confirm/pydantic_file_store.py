"""FileStepStore: two writes that spoil a run's events, a key applied twice, and a lost run."""

import asyncio
import resource
import signal
import tempfile
from pathlib import Path

import pytest
from pydantic import ValidationError
from pydantic_ai_harness.step_persistence import FileStepStore, RunRecord, StepEvent


def event(run_id, **fields):
    return StepEvent(run_id=run_id, kind="run_failed", step_index=0, **fields)


async def full_disk(folder):
    store = FileStepStore(folder)
    await store.append_event(event("full"))
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    room = (folder / "full/events.jsonl").stat().st_size + 10
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    with pytest.raises(OSError):
        await store.append_event(event("full"))
    resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    with pytest.raises(ValidationError):
        await FileStepStore(folder).list_events(run_id="full")
    print("After an append that a full disk cut short, list_events raises ValidationError")


async def lone_surrogate(folder):
    store = FileStepStore(folder)
    await store.append_event(event("odd", error="a\ud800b"))
    with pytest.raises(ValidationError):
        await store.list_events(run_id="odd")
    print("An event with a lone surrogate is accepted, and then list_events raises ValidationError")


async def retry_in_flight(folder):
    for one, other in ([FileStepStore(folder)] * 2, [FileStepStore(folder), FileStepStore(folder)]):
        for attempt in range(5000):
            keyed = event(f"{one is other}-{attempt}", idempotency_key="0:0:run_failed:")
            await asyncio.gather(one.append_event(keyed), other.append_event(keyed))
            if doubled := len(await one.list_events(run_id=keyed.run_id)) == 2:
                break
        assert doubled
        stores = "one store" if one is other else "two stores"
        print(f"Two overlapping appends with one key, through {stores}, are both kept")


async def dot(folder):
    store = FileStepStore(folder)
    await store.register_run(RunRecord(run_id="."))
    assert await store.list_runs() == []
    print("A run named '.' is accepted and written to the store's root, where list_runs misses it")


for show in (full_disk, lone_surrogate, retry_in_flight, dot):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(show(Path(folder)))
