"""Running a program so that nothing of it outlives the call, however the call ends."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path

from conformance.sandbox import processes

_PR_SET_CHILD_SUBREAPER = 36


class SupervisedProgram:
    """The program leads a process group, and its parent is a small process of the kit's.

    That one clears up when the program exits, when it is told to, and when this process dies.
    On Linux it adopts orphans, so it also finds those that have left the group.
    """

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str]) -> None:
        self.stdout, their_stdout = os.pipe()
        self.stderr, their_stderr = os.pipe()
        self.pipe, their_pipe = Pipe()
        self._status: int | None = None

        def supervise() -> None:
            self.pipe.close()
            _supervise(argv, environment, their_stdout, their_stderr, their_pipe)

        # It learns of this process's death from the pipe, and must live on to clear up.
        self._supervisor = processes.fork(supervise, on_parent_death=signal.SIGCONT)
        their_pipe.close()
        for descriptor in (their_stdout, their_stderr):
            os.close(descriptor)
        for descriptor in (self.stdout, self.stderr):
            os.set_blocking(descriptor, False)
        started: int | OSError = self.pipe.recv()
        if isinstance(started, OSError):
            self.close()
            raise started
        self.group = started

    @property
    def has_ended(self) -> bool:
        return self._status is not None or self.pipe.poll()

    def end(self) -> int:
        """Kill whatever still runs, and return the program's status."""
        if self._status is None:
            with suppress(OSError):
                self.pipe.send("end")
            self._status = self.pipe.recv()
        return self._status

    def close(self) -> None:
        self.pipe.close()
        os.close(self.stdout)
        os.close(self.stderr)
        os.waitpid(self._supervisor, 0)


def _supervise(
    argv: Sequence[str], environment: Mapping[str, str], out: int, err: int, pipe: Connection
) -> None:
    processes.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    try:
        program = subprocess.Popen(
            argv, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err, process_group=0
        )
    except OSError as error:
        pipe.send(error)
        return
    with suppress(OSError):
        pipe.send(program.pid)
        while program.poll() is None and not pipe.poll(0.005):
            pass
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(program.pid, signal.SIGKILL)
    program.kill()
    status = program.wait()
    while orphans := _children():
        for pid in orphans:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    pipe.send(status)


def _children() -> list[int]:
    lists = Path("/proc/self/task").glob("*/children")
    return [int(pid) for each in lists for pid in each.read_text().split()]
