"""A store with one JSON-lines file for each run."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import orjson

from conformance.seams import Record, decode, encode
from reference_impls import line_log
from reference_impls.files import file_name
from reference_impls.shielding import in_thread
from reference_impls.stores.fencing import require_next


class FileStore:
    """Keeps `<run>.run.jsonl` in `folder`; each line has `seq`, `runId` and `record`.

    What it creates is for the owner alone, unless `shared` leaves that to the umask.
    """

    def __init__(self, folder: str | os.PathLike[str], *, shared: bool = False) -> None:
        self._shared = shared
        self._folder = Path(folder).absolute()

    def parameters(self) -> Mapping[str, str]:
        return {"kind": "file"}

    async def append(self, run_id: str, seq: int, record: Record) -> None:
        line = orjson.dumps(
            {"seq": seq, "runId": run_id, "record": orjson.Fragment(encode(record))}
        )
        await in_thread(self._append, run_id, seq, line)

    async def read(self, run_id: str) -> Sequence[Record]:
        return await in_thread(self._read, self._path(run_id))

    def _append(self, run_id: str, seq: int, line: bytes) -> None:
        def line_for(next_seq: int) -> bytes:
            require_next(run_id, seq, next_seq)
            return line

        path = self._path(run_id)
        if not path.exists():
            require_next(run_id, seq, 1)  # a refused write must not leave an empty file
        line_log.append(path, line_for, shared=self._shared)

    def _read(self, path: Path) -> list[Record]:
        with line_log.reading(path) as log:
            entries = list(log.after(0)) if log else []
        return [_record(path, entry) for entry in entries]

    def _path(self, run_id: str) -> Path:
        return self._folder / f"{file_name(run_id)}.run.jsonl"


def _record(path: Path, entry: line_log.Entry) -> Record:
    try:
        return decode(orjson.dumps(entry.get("record")))
    except (ValueError, orjson.JSONEncodeError) as error:
        raise line_log.DamagedLog(
            f"{path}, seq {entry['seq']}: {error}. Mend that line or restore the file."
        ) from None
