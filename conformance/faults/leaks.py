"""`no-leaks`: repeat some steps, and count what is left after each few rounds."""

import gc
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from conformance.engine.player import Player, Violation
from conformance.engine.scenario import Step
from conformance.engine.site import Site, opened
from conformance.faults.cancel import Cancel, call_and_cancel, means

_SHARED_POOLS = ("AnyIO worker thread", "Trio thread", "asyncio_")
_ROUNDS = (1, 2, 4, 36)  # the last, longer than most pools are deep, is reached only on suspicion


def moments(backend: str) -> list[dict[str, Any]]:
    """Arguments for the cancels to put in a round."""
    return [{**style, "at": at} for style in means(backend) for at in (1, 2, 3, 5)]


def repeat_and_count(
    player: Player, step: Step, renew: Callable[[Step, int], Step] = lambda step, turn: step
) -> None:
    """`renew` adapts a step that cannot be played twice."""
    counts: Counter[str] | None = None
    suspects, turn, shown = None, 0, None
    for rounds in _ROUNDS:
        for _ in range(rounds):
            for inner in step.inner:
                player.perform(renew(inner, turn))
            turn += 1
            shown = shown or (len(player.lines), len(player.spans))
        before, counts = counts, player.stage.run(_census)
        if before is not None:
            grown = {kind for kind in counts if counts[kind] - before[kind] >= rounds * 0.75}
            suspects = grown if suspects is None else suspects & grown
            if not suspects:
                player.exercised("no-leaks")
                return
    assert suspects and shown and before is not None and counts
    del player.lines[shown[0] :], player.spans[shown[1] :]
    player.say(f"...  # the same, {turn} times in all")
    kind = min(suspects)
    got = f"{counts[kind] - before[kind]} more {kind} after the last {_ROUNDS[-1]} rounds"
    player.fail(Violation(("no-leaks",), f"{kind} pile up", f"{kind} pile up", got, "no growth"))


def cancel_opening(player: Player, step: Step, path: Path) -> None:
    how = Cancel.from_args(step.args)
    if player.stage.run(_cancel_opening, player.setup.spec, path, how):
        player.faults_landed += 1
        player.say(f"factory(path)  # {how.describe(player.stage.backend)}", mark="cancel")


async def _cancel_opening(site: Site, spec: Any, path: Path, how: Cancel) -> bool:
    open_subject = partial(opened, site.subject.factory, path)
    is_open = False

    async def open_and_close() -> None:
        nonlocal is_open
        with anyio.CancelScope() as closing:
            async with spec.connect(open_subject) if spec else open_subject():
                is_open = closing.shield = True  # a cancel while closing is not judged

    return (await call_and_cancel(site, open_and_close, how, too_late=lambda: is_open)).sent


async def _census(site: Site) -> Counter[str]:
    await site.clock.settle()
    gc.collect()
    await site.clock.settle()
    threads = [each for each in threading.enumerate() if not each.name.startswith(_SHARED_POOLS)]
    return Counter(
        {
            "tasks": len(anyio.get_running_tasks()),
            "threads": len(threads),
            "descriptors": len(os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else 0,
            "child processes": len(list(_children())),
        }
    )


def _children() -> Iterator[str]:
    for file in Path("/proc/self/task").glob("*/children"):
        with suppress(OSError):
            yield from file.read_text().split()
