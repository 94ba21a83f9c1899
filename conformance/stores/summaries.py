"""A few words that stand for a long answer in a report."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from conformance.core.values import Summary


def count(items: Sequence[Any], noun: str) -> Summary:
    return Summary(f"{len(items)} {noun}{'s' * (len(items) != 1)}", range(len(items)))


def listing(noun: str, ids: Sequence[Any]) -> Summary:
    return Summary(f"{noun} [{', '.join(map(str, ids))}]", ids)


def numbering(seqs: Sequence[Any]) -> Summary:
    """Long runs are folded, so that a gap or a repeat stands out."""
    runs: list[list[Any]] = []
    for before, seq in pairwise([None, *seqs]):
        if type(before) is not int or seq != before + 1:
            runs.append([])
        runs[-1].append(seq)
    parts = [str(part) for run in runs for part in ([run[0], "...", run[-1]] if run[4:] else run)]
    return Summary(f"seqs [{', '.join(parts)}]", seqs)
