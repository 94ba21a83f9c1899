"""`no-leaks`: repeat some steps, and count what is left after each few rounds."""

import gc
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from conformance.core.history import Checker, Entry, Narrator, RoundsAhead, RoundsEnded
from conformance.core.scenario import Step
from conformance.core.violations import Breaches, breach
from conformance.injection.cancel import Cancel, call_and_cancel, means
from conformance.running.client import Client
from conformance.sandbox.guest import Guest, opened

_SHARED_POOLS = ("AnyIO worker thread", "Trio thread", "asyncio_")
_ROUNDS = (1, 2, 4, 36)  # the last, longer than most pools are deep, is reached only on suspicion


@dataclass(frozen=True)
class Counted(Entry):
    """How many of each resource there were after each batch of `_ROUNDS`."""

    counts: tuple[Counter[str], ...]

    @property
    def growing(self) -> list[str]:
        """The resources that grew with the rounds in every batch."""
        batches = list(zip(self.counts, self.counts[1:], _ROUNDS[1:], strict=False))
        kinds = sorted(self.counts[0])
        return [k for k in kinds if all(now[k] - was[k] >= n * 0.75 for was, now, n in batches)]

    def check(self, checker: Checker) -> Breaches:
        for kind in self.growing[:1]:
            growth = self.counts[-1][kind] - self.counts[-2][kind]
            got = f"{growth} more {kind} after the last {_ROUNDS[-1]} rounds"
            yield breach("no-leaks", f"{kind} pile up", got, "no growth", is_final=True)
        checker.exercised("no-leaks")


@dataclass(frozen=True)
class OpeningCancelled(Entry):
    how: Cancel

    def tell(self, narrator: Narrator) -> None:
        narrator.say(f"factory(path)  # {self.how.describe(narrator.backend)}", mark="cancel")


def moments(backend: str) -> list[dict[str, Any]]:
    """Arguments for the cancels to put in a round."""
    return [{**style, "at": at} for style in means(backend) for at in (1, 2, 3, 5)]


def repeat_and_count(client: Client, step: Step) -> None:
    counted, done = Counted(()), 0
    client.record(RoundsAhead())
    for rounds in _ROUNDS:
        for turn in range(done, done := done + rounds):
            client.perform_round(step.inner, turn)
        counted = Counted((*counted.counts, client.sandbox.run(_count)))
        if not counted.growing:
            break
    client.record(RoundsEnded())
    client.record(counted)


def cancel_opening(client: Client, step: Step) -> None:
    how = Cancel.from_args(step.args)
    if client.sandbox.run(_cancel_opening, client.setup.spec, client.new_path(), how):
        client.faults_landed += 1
        client.record(OpeningCancelled(how))


async def _cancel_opening(guest: Guest, spec: Any, path: Path, how: Cancel) -> bool:
    open_subject = partial(opened, guest.subject.factory, path)
    is_open = False

    async def open_and_close() -> None:
        nonlocal is_open
        with anyio.CancelScope() as closing:
            async with spec.connect(open_subject) if spec else open_subject():
                is_open = closing.shield = True  # a cancel while closing is not judged

    return (await call_and_cancel(guest, open_and_close, how, too_late=lambda: is_open)).sent


async def _count(guest: Guest) -> Counter[str]:
    await guest.clock.settle()
    gc.collect()
    await guest.clock.settle()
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
