"""A store that also journals. Audit belongs here and not on a sink, which may drop events."""

from collections.abc import Mapping, Sequence

from conformance.seams import Parser, Record, Store
from reference_impls.history.run_history import RunHistory
from reference_impls.shielding import in_thread


class JournalingStore:
    """Writes each record to `store`, and then its event to `history`.

    The store is the truth, and the journal can only be behind it. Whatever a crash, a cancel or an
    error kept from the journal is added by the next `append` or `read`, and so by any resume.
    `parser` must be the run's own: it tells which tool a reply asks for.
    """

    def __init__(self, store: Store, history: RunHistory, parser: Parser) -> None:
        self._store = store
        self._history = history
        self._parser = parser

    def parameters(self) -> Mapping[str, str]:
        return self._store.parameters()  # a journal changes nothing that a run does

    async def append(self, run_id: str, seq: int, record: Record) -> None:
        mirror = self._history.mirror(run_id, self._parser)  # may refuse, so before any write
        await self._store.append(run_id, seq, record)
        if not await in_thread(mirror.extend, seq, [record]):
            await self.read(run_id)

    async def read(self, run_id: str) -> Sequence[Record]:
        mirror = self._history.mirror(run_id, self._parser)
        records = await self._store.read(run_id)
        if records:
            await in_thread(mirror.extend, 1, records)
        return records
