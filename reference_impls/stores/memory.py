"""A store that lasts as long as the process."""

from collections.abc import Mapping, Sequence

import anyio.lowlevel

from conformance.seams import Record, decode, encode
from reference_impls.stores.fencing import require_next


class MemoryStore:
    """Keeps records encoded, so it shares nothing with callers and refuses what a file would."""

    def __init__(self) -> None:
        self._logs: dict[str, list[bytes]] = {}

    def parameters(self) -> Mapping[str, str]:
        return {"kind": "memory"}

    async def append(self, run_id: str, seq: int, record: Record) -> None:
        line = encode(record)
        await anyio.lowlevel.checkpoint()
        require_next(run_id, seq, len(self._logs.get(run_id, ())) + 1)
        self._logs.setdefault(run_id, []).append(line)

    async def read(self, run_id: str) -> Sequence[Record]:
        await anyio.lowlevel.checkpoint()
        return [decode(line) for line in self._logs.get(run_id, ())]
