"""Lays a counterexample's spans out on a grid: lanes down, and the order of events across."""

from collections.abc import Sequence
from dataclasses import dataclass

from conformance.core.results import Span

_ALWAYS_LABELLED = 8  # in a picture with more bars, those far from any mark are narrow
_WIDEST = 26  # characters; a longer label wraps


@dataclass(frozen=True)
class Bar:
    """Rows and columns count from 1, as in CSS. The first column holds the lanes' names."""

    text: str
    mark: str | None
    row: int
    start: int
    end: int
    narrow: bool

    @property
    def width(self) -> int:
        """Enough for the label on two lines, unless it is very long."""
        longest_word = max(map(len, self.text.split()), default=1)
        return min(max(longest_word, len(self.text) * 2 // 3), _WIDEST)


@dataclass(frozen=True)
class Lane:
    name: str
    row: int
    height: int  # calls that overlap in one lane are stacked
    bars: list[Bar]


@dataclass(frozen=True)
class Picture:
    lanes: list[Lane]
    rows: int
    columns: int

    @property
    def bars(self) -> list[Bar]:
        return [bar for lane in self.lanes for bar in lane.bars]


def draw(spans: Sequence[Span]) -> Picture:
    spans = sorted(spans, key=lambda span: span.start)
    times = sorted({time for span in spans for time in (span.start, _end(span))})
    column = {time: number for number, time in enumerate(times, 2)}
    is_crowded = len(spans) > _ALWAYS_LABELLED and any(span.mark for span in spans)
    lanes, row = [], 1
    for name, members in _by_lane(spans).items():
        busy_until: list[int] = []
        bars = []
        for position in members:
            span = spans[position]
            free = (level for level, time in enumerate(busy_until) if time <= span.start)
            level = next(free, len(busy_until))
            busy_until[level : level + 1] = [_end(span)]
            start, end = column[span.start], column[_end(span)]
            narrow = is_crowded and not _is_near_a_mark(spans, position)
            bars.append(Bar(span.text, span.mark, row + level, start, end, narrow))
        lanes.append(Lane(name, row, len(busy_until), bars))
        row += len(busy_until)
    return Picture(lanes, row - 1, len(times) - 1)


def _by_lane(spans: Sequence[Span]) -> dict[str, list[int]]:
    """Lanes in order of first use, with `owner: part` kept next to `owner`."""
    owners: dict[str, dict[str, list[int]]] = {}
    for position, span in enumerate(spans):
        owner = owners.setdefault(span.lane.partition(":")[0], {})
        owner.setdefault(span.lane, []).append(position)
    return {name: members for owner in owners.values() for name, members in owner.items()}


def _is_near_a_mark(spans: Sequence[Span], position: int) -> bool:
    return any(span.mark for span in spans[max(position - 1, 0) : position + 2])


def _end(span: Span) -> int:
    return max(span.end, span.start + 1)
