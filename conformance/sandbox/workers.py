"""Running jobs side by side in forked workers, which need nothing pickled but their results."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from typing import Any

from conformance.sandbox import processes


def default_width() -> int:
    """More workers than cores, since a search often waits: for a lock, a rival or a server."""
    return (os.process_cpu_count() or 1) + 2


def run_all[T](
    jobs: Sequence[Callable[[], T]], width: int, tidy: Callable[[], None]
) -> Generator[tuple[int, T | None]]:
    """Each job's index and result as it ends. The result is `None` if its worker was killed.

    Each worker calls `tidy` before it exits.
    """
    waiting = list(range(len(jobs)))
    pids: dict[Any, int] = {}  # of the workers, by their pipes
    busy: dict[Any, int] = {}  # to the job in hand
    try:
        while waiting or busy:
            while waiting and len(busy) < width:
                pipe = next(iter(pids.keys() - busy.keys()), None) or _start(jobs, tidy, pids)
                busy[pipe] = waiting.pop(0)
                with suppress(OSError):  # it will be found dead below
                    pipe.send(busy[pipe])
            for ready in wait(list(busy)):
                result = _result(ready, pids)
                yield busy.pop(ready), result
    finally:
        for pid in pids.values():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)  # lets it stop its sandboxes and run `cleanup`
        for pipe, pid in pids.items():
            pipe.poll(2)
            pipe.close()
            processes.kill(pid)


def _start(
    jobs: Sequence[Callable[[], object]], tidy: Callable[[], None], pids: dict[Any, int]
) -> Connection:
    pipe, their_pipe = Pipe()

    def work() -> None:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        warnings.filterwarnings("ignore", ".*register_random")  # Hypothesis', misled by the freeze
        os.environ["HYPOTHESIS_NO_PLUGINS"] = "1"  # trio's takes longer to load than Hypothesis
        for inherited in (pipe, *pids):
            inherited.close()
        try:
            while True:
                their_pipe.send(jobs[their_pipe.recv()]())
        finally:
            tidy()

    pids[pipe] = processes.fork(work, on_parent_death=signal.SIGTERM)
    their_pipe.close()
    return pipe


def _result(pipe: Any, pids: dict[Any, int]) -> Any:
    try:
        return pipe.recv()
    except EOFError, OSError:
        processes.kill(pids.pop(pipe))
        pipe.close()
        return None
