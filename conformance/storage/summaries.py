"""A few words that stand for a long answer in a report."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any


class Summary(str):
    """Shown without quotes, since it is not a value that the subject returned."""

    def __repr__(self) -> str:
        return str(self)


def count(items: Sequence[Any], noun: str) -> Summary:
    return Summary(f"{len(items)} {noun}{'s' * (len(items) != 1)}")


def numbering(seqs: Sequence[Any]) -> Summary:
    """Long runs are folded, so that a gap or a repeat stands out."""
    runs: list[list[Any]] = []
    for before, seq in pairwise([None, *seqs]):
        if type(before) is not int or seq != before + 1:
            runs.append([])
        runs[-1].append(seq)
    parts = [str(part) for run in runs for part in ([run[0], "...", run[-1]] if run[4:] else run)]
    return Summary(f"seqs [{', '.join(parts)}]")
