"""A real SIGKILL at a chosen line. A raised exception would unwind, and let the subject tidy up."""

import os
import signal
import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from conformance.core.scenario import spread
from conformance.core.tracebacks import place_in_subject
from conformance.injection import disk, lines
from conformance.sandbox.guest import Guest

_MOST_VISITS = 4  # to one line: a longer loop is computing, or repeats what it has done

# A module, a function, a line within it, and which visit. Edits elsewhere leave it good.
Point = tuple[str, str, int, int]


@dataclass(frozen=True)
class Visit:
    point: Point
    after_change: bool  # the files have changed since the line before


@dataclass(frozen=True)
class Killed:
    where: str  # in the subject's own code
    point: Point


def die(guest: Guest) -> NoReturn:
    guest.flush()
    os.kill(os.getpid(), signal.SIGKILL)
    raise AssertionError("unreachable")


async def arm(guest: Guest, point: list[Any]) -> None:
    *place, nth = point
    visits = 0

    def on_line(frame: FrameType) -> None:
        nonlocal visits
        if list(_place(frame)) == place and (visits := visits + 1) == nth:
            _die_at(guest, frame, nth)

    lines.watch(on_line, module=place[0])


async def arm_after_change(guest: Guest, path: Path, changes: int) -> None:
    """Die at the first line after the files have changed so often. This needs no rehearsal."""
    seen = [_state_of_files(path)]
    visits = Counter[tuple[str, str, int]]()

    def on_line(frame: FrameType) -> None:
        visits[_place(frame)] += 1
        if (now := _state_of_files(path)) != seen[-1]:
            seen.append(now)
        if len(seen) > changes:
            _die_at(guest, frame, visits[_place(frame)])

    lines.watch(on_line)


def _die_at(guest: Guest, frame: FrameType, visit: int) -> NoReturn:
    stack = reversed([each for each, _ in traceback.walk_stack(frame)])
    in_a_library = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
    guest.report(Killed(place_in_subject(stack) or in_a_library, (*_place(frame), visit)))
    die(guest)


def _state_of_files(path: Path) -> object:
    return disk.bytes_moved()[1], disk.sizes(path)


async def start_listing(guest: Guest, path: Path) -> None:
    visits: list[Visit] = guest.state.setdefault(Visit, [])
    counts: Counter[tuple[str, str, int]] = Counter()
    last = _state_of_files(path)

    def on_line(frame: FrameType) -> None:
        nonlocal last
        place = _place(frame)
        counts[place] += 1
        if counts[place] <= _MOST_VISITS:
            now = _state_of_files(path)
            # What was written before the first line is the sandbox's own reply.
            visits.append(Visit((*place, counts[place]), bool(visits) and now != last))
            last = now

    lines.watch(on_line)


async def stop_listing(guest: Guest) -> list[Visit]:
    lines.watch(None)
    visits: list[Visit] = guest.state.pop(Visit, [])  # none if the process has died meanwhile
    return visits


def choose(visits: list[Visit], most: int) -> list[Point]:
    """Every line that follows a change to the files, then others, evenly spread."""
    changed = [visit.point for visit in visits if visit.after_change]
    others = [visit.point for visit in visits if not visit.after_change]
    changed = spread(changed, most)
    return changed + spread(others, most - len(changed))


def _place(frame: FrameType) -> tuple[str, str, int]:
    code = frame.f_code
    line = (frame.f_lineno or code.co_firstlineno) - code.co_firstlineno
    return frame.f_globals.get("__name__", ""), code.co_qualname, line
