"""Running jobs side by side in forked workers, which need nothing pickled but their results."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from conformance.engine import processes

T = TypeVar("T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(jobs: Sequence[Callable[[], T]], width: int) -> Iterator[tuple[int, T | None]]:
    """Each job's index and result as it ends. The result is `None` if its worker was killed."""
    waiting = list(enumerate(jobs))
    running: dict[Any, tuple[int, int]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < width:
                index, job = waiting.pop(0)
                pipe, pid = _start(job)
                running[pipe] = index, pid
            for ready in wait(list(running)):
                index, pid = running.pop(ready)
                yield index, _collect(ready, pid)
    finally:
        for _, pid in running.values():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)  # lets it stop its stages and run `cleanup`
        for pipe, (_, pid) in running.items():
            pipe.poll(2)
            pipe.close()
            processes.kill(pid)


def _start(job: Callable[[], object]) -> tuple[Connection, int]:
    pipe, their_pipe = Pipe(duplex=False)

    def work() -> None:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        their_pipe.send(job())

    pid = processes.fork(work, on_parent_death=signal.SIGTERM)
    their_pipe.close()
    return pipe, pid


def _collect(pipe: Any, pid: int) -> Any:
    try:
        with pipe, suppress(EOFError):
            return pipe.recv()
        return None
    finally:
        processes.kill(pid)
