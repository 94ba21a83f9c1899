"""Starting a `Guest`: in a fork, in a new interpreter, or in a thread of this process."""

import ctypes
import faulthandler
import logging
import os
import signal
import sys
import threading
import warnings
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from tempfile import TemporaryFile

from conformance.core import targets
from conformance.core.subject import Subject
from conformance.sandbox import debugger, processes
from conformance.sandbox.guest import Guest


class Host:
    pid: int | None = None
    is_starting = False  # it is still importing, and cannot say so

    def __init__(self) -> None:
        self.pipe, self._their_pipe = Pipe()
        self._their_pokes, self.pokes = Pipe(duplex=False)

    def end(self, *, busy: bool) -> str:
        """Returns how it ended, in words."""
        ending = processes.kill(self.pid) if self.pid else "ended"
        self._close_our_ends()
        return ending

    def last_words(self) -> str:
        """The stack at which it crashed, if known."""
        return ""

    def _close_our_ends(self) -> None:
        self.pipe.close()
        self.pokes.close()

    def _close_their_ends(self) -> None:
        self._their_pipe.close()
        self._their_pokes.close()


class Fork(Host):
    def __init__(self, subject: Subject, backend: str, *, silent: bool) -> None:
        super().__init__()
        self._crash_log = TemporaryFile()  # noqa: SIM115

        def child() -> None:
            self._close_our_ends()
            faulthandler.enable(self._crash_log, all_threads=False)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            sys.breakpointhook = debugger.ignore if silent else debugger.attach
            if silent:
                _silence()
            guest = Guest(subject, backend, self._their_pipe, set())
            guest.take_over_process(self._their_pokes)

        self.pid = processes.fork(child, on_parent_death=signal.SIGKILL)
        self._close_their_ends()

    def end(self, *, busy: bool) -> str:
        self._crash_log.close()
        return super().end(busy=busy)

    def last_words(self) -> str:
        self._crash_log.seek(0)
        return b"".join(self._crash_log.readlines()[:7]).decode(errors="replace")


class Interpreter(Host):
    """Unlike a fork, it differs in `hash()` and in values that are made at import."""

    is_starting = True

    def __init__(self, target: str, backend: str, hash_seed: int) -> None:
        super().__init__()
        environment = os.environ | {
            "PYTHONHASHSEED": str(hash_seed),
            "PYTHONPATH": os.pathsep.join(sys.path),
            targets.LOADING: "1",
        }
        ends = [self._their_pipe.fileno(), self._their_pokes.fileno()]
        for descriptor in ends:
            os.set_inheritable(descriptor, True)
        silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1, 2)]
        program = f"from {__name__} import serve; serve({target!a}, {backend!r}, *{ends})"
        command = [sys.executable, "-c", program]
        self.pid = os.posix_spawn(
            sys.executable, command, environment, file_actions=silence, setpgroup=0
        )
        self._close_their_ends()


class Thread(Host):
    def __init__(self, subject: Subject, backend: str) -> None:
        super().__init__()
        guest = Guest(subject, backend, self._their_pipe, {threading.get_native_id()})
        self._thread = threading.Thread(target=guest.serve, daemon=True)
        self._thread.start()
        threading.Thread(target=guest.answer_pokes, args=[self._their_pokes], daemon=True).start()

    def end(self, *, busy: bool) -> str:
        if busy:
            ident = ctypes.c_ulong(self._thread.ident or 0)  # all that can be done for a spin
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))
        ending = super().end(busy=busy)
        self._thread.join(0.2)
        return ending


def serve(target: str, backend: str, pipe: int, pokes: int) -> None:
    """What a new interpreter runs."""
    guest = Guest(targets.load_subject(target), backend, Connection(pipe), set())
    guest.take_over_process(Connection(pokes))


def _silence() -> None:
    sys.stdout = sys.stderr = open(os.devnull, "w", errors="ignore")  # noqa: SIM115
    os.dup2(sys.stdout.fileno(), 1)
    os.dup2(sys.stdout.fileno(), 2)
    logging.disable()
    warnings.simplefilter("ignore")
