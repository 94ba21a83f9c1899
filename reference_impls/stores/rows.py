"""What the stores that keep a row for each record share."""

from collections.abc import Iterable

from conformance.seams import Record, SeqConflict, decode
from reference_impls.line_log import DamagedLog

LARGEST_SEQ = 2**63 - 1  # a driver would refuse a larger one with an error of its own


def conflict(run_id: str, seq: int) -> SeqConflict:
    return SeqConflict(f"run {run_id!r} does not take seq {seq} next")


def records_from(rows: Iterable[tuple[int, bytes]], where: str) -> list[Record]:
    records = []
    for expected, (seq, line) in enumerate(rows, 1):
        try:
            if seq != expected:
                raise ValueError("the record is missing")
            records.append(decode(line))
        except ValueError as error:
            raise DamagedLog(f"{where}, seq {expected}: {error}. Restore that row.") from None
    return records
