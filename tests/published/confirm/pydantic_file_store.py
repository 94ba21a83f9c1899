"""FileStepStore: races that apply a key twice, and that lose a snapshot."""

import asyncio
import tempfile
from pathlib import Path

from pydantic_ai_harness.step_persistence import ContinuableSnapshot, FileStepStore, StepEvent


def event(run_id, **fields):
    return StepEvent(run_id=run_id, kind="run_failed", step_index=0, **fields)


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


async def snapshots_at_once(folder):
    stores = FileStepStore(folder), FileStepStore(folder)
    for attempt in map(str, range(5000)):
        snapshots = (ContinuableSnapshot(run_id=attempt, step_index=n, messages=[]) for n in (1, 2))
        await asyncio.gather(*map(FileStepStore.save_snapshot, stores, snapshots, strict=True))
        if lost := len(list(folder.glob(f"{attempt}/snapshots/*.json"))) == 1:
            break
    assert lost
    print("Two overlapping snapshots of one run take one file name, and one of them is lost")


for show in (retry_in_flight, snapshots_at_once):
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(show(Path(folder)))
