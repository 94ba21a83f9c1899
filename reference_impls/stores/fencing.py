"""The check that lets only one writer extend a run."""

from conformance.seams import SeqConflict


def require_next(run_id: str, seq: int, next_seq: int) -> None:
    if seq != next_seq:
        raise SeqConflict(f"run {run_id!r} takes seq {next_seq} next, not {seq}")
