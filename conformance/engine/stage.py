"""The player's side of a stage: start the subject's process, command it, and watch over it."""

import ctypes
import faulthandler
import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Coroutine
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from tempfile import TemporaryFile
from typing import IO, Any, Concatenate, ParamSpec, TypeVar

from conformance.engine import interpreter, processes
from conformance.engine.site import Done, Site, Status, ping
from conformance.subject import Subject

P = ParamSpec("P")
T = TypeVar("T")

_POKE_EVERY = 0.05
_ENDLESS = 50_000  # reports from one command
_WORN = 600  # commands, after which whatever a subject leaks may begin to tell


class KitError(Exception):
    """The kit or its host failed, which says nothing about the subject."""


class Halted(Exception):
    """A command did not end. `where` is the subject's stack, if known."""

    def __init__(self, what: str, where: str = "") -> None:
        super().__init__(what)
        self.where = where


class Stuck(Halted):
    pass


class Died(Halted):
    pass


class Stage:
    """Starts on first use, and again after `stop`. Unless `forked`, it is a thread here."""

    def __init__(self, subject: Subject, backend: str, *, forked: bool, patience: float) -> None:
        self.subject = subject
        self.backend = backend
        self.forked = forked
        self.patience = patience  # seconds without news
        self.virtual_time = True
        self.jumped = False  # whether virtual time has cut one of the subject's waits short
        self.vacant = True  # as the last command left it
        self.silent = True
        self.news: list[Any] = []  # what the last command reported
        self.slowest = 0.0  # the longest that a command has taken
        self.pid: int | None = None
        self.prelude: Callable[[], None] | None = None  # runs on the child's loop thread, first
        self._pipes: tuple[Connection, Connection] | None = None
        self._thread: threading.Thread | None = None
        self._crash_log: IO[bytes] | None = None
        self._interpreter: tuple[str, int] | None = None
        self._twin: Stage | None = None
        self._heir: Stage | None = None
        self._busy = False
        self._sent_at = 0.0
        self._commands = 0

    @property
    def running(self) -> bool:
        return self._pipes is not None and not self._busy

    @property
    def as_good_as_new(self) -> bool:
        return self.running and self._commands < _WORN and not (self.prelude or self._twin)

    @property
    def twin(self) -> "Stage":
        """A second process for the same subject. It stops when this one does."""
        self._twin = self._twin or Stage(self.subject, self.backend, forked=self.forked, patience=0)
        twin = self._twin
        twin.patience, twin.prelude = self.patience, self.prelude
        twin.virtual_time = False  # each may be waiting for the other, in real time
        return twin

    @property
    def in_new_interpreter(self) -> bool:
        return self._interpreter is not None

    def move_elsewhere(self, target: str | None, hash_seed: int) -> None:
        """Go on in a new interpreter if `target` loads there, or else in a new fork."""
        self.stop()
        if target and self.forked:
            self._interpreter, patience = (target, hash_seed), self.patience
            self.patience = 60
            with suppress(Halted):
                self.run(ping)
            self.patience = patience

    def expect_death(self) -> None:
        """Start the next process now, so that it gets ready while this one is being killed."""
        if self.forked and not (self._interpreter or self._heir):
            self._heir = Stage(self.subject, self.backend, forked=True, patience=0)
            self._heir.prelude, self._heir.silent = self.prelude, self.silent
            self._heir._start()

    def run(
        self,
        command: Callable[Concatenate[Site, P], Coroutine[Any, Any, T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        self.send(command, *args, **kwargs)
        value: T = self.wait()
        return value

    def send(self, command: Callable[..., Any], *args: Any) -> None:
        if self._busy:  # the last command was interrupted
            self.stop()
        pipe, _ = self._pipes or self._start()
        alone = not (self._twin and self._twin.pid)
        self.news = []
        self._commands += 1
        self._busy, self._sent_at = True, time.monotonic()
        with suppress(OSError):  # `wait` will find it dead
            pipe.send((command, args, self.virtual_time and alone))

    def wait(self) -> Any:
        try:
            done = self._watch()
            self.slowest = max(self.slowest, time.monotonic() - self._sent_at)
        except (EOFError, OSError):
            where, heir, self._heir = self._last_words(), self._heir, None
            ending = self.stop()
            if heir:
                self.pid, self._pipes, self._crash_log = heir.pid, heir._pipes, heir._crash_log
                self.expect_death()  # a sweep kills again and again
            raise Died(f"the process {ending}", where) from None
        except Stuck:
            self.stop()
            raise
        self._busy = False
        self.jumped |= done.jumped
        self.vacant = done.vacant
        if done.kit_error:
            raise KitError(done.kit_error)
        return done.value

    def stop(self) -> str:
        ending = "ended"
        for other in filter(None, (self._twin, self._heir)):
            other.stop()
        if self.pid is not None:
            ending = processes.kill(self.pid)
        elif self._thread and self._busy:
            ident = ctypes.c_ulong(self._thread.ident or 0)  # all that can be done for a spin
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))
        for resource in (*(self._pipes or ()), self._crash_log):
            if resource:
                resource.close()
        if self._thread:
            self._thread.join(0.2)
        self.pid = self._pipes = self._thread = self._crash_log = None
        self._interpreter = self._heir = None
        self._busy = False
        return ending

    def _watch(self) -> Done:
        assert self._pipes
        pipe, pokes = self._pipes
        last_news = time.monotonic()
        status, poked, interval = Status(None, ""), False, _POKE_EVERY
        while time.monotonic() - last_news < self.patience and len(self.news) < _ENDLESS:
            if not pipe.poll(interval):
                if not poked:
                    pokes.send_bytes(b"?")
                poked = True
                continue
            news, ending = pipe.recv()
            interval = _POKE_EVERY * (6 if news else 1)  # a poke slows work that is going well
            if news:
                self.news += news
                last_news = time.monotonic()
            if isinstance(ending, Done):
                return ending
            if ending is not None and poked:
                if (
                    ending.dormant_since is not None
                    and ending.dormant_since == status.dormant_since
                ):
                    raise Stuck("it waits for something that nothing can bring", ending.where)
                status, poked = ending, False
        if len(self.news) >= _ENDLESS:
            raise Stuck("it goes round without end", status.where)
        raise Stuck(f"it was still running after {self.patience:.0f} s", status.where)

    def _start(self) -> tuple[Connection, Connection]:
        pipe, their_pipe = Pipe()
        their_pokes, pokes = Pipe(duplex=False)
        self._pipes = pipe, pokes

        def child() -> None:
            pipe.close()
            pokes.close()
            self._prepare_child()
            site = Site(self.subject, self.backend, their_pipe, set())
            site.take_over_process(their_pokes, self.prelude)

        if self.forked:
            if self._interpreter:
                self.pid = interpreter.spawn(
                    *self._interpreter, self.backend, their_pipe, their_pokes
                )
            else:
                self._crash_log = TemporaryFile()  # noqa: SIM115
                self.pid = processes.fork(child, on_parent_death=signal.SIGKILL)
            their_pipe.close()
            their_pokes.close()
        else:
            site = Site(self.subject, self.backend, their_pipe, {threading.get_native_id()})
            self._thread = threading.Thread(target=site.serve, daemon=True)
            self._thread.start()
            threading.Thread(target=site.answer_pokes, args=[their_pokes], daemon=True).start()
        return self._pipes

    def _prepare_child(self) -> None:
        assert self._crash_log
        faulthandler.enable(self._crash_log, all_threads=False)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if self.silent:
            sys.stdout = sys.stderr = open(os.devnull, "w", errors="ignore")  # noqa: SIM115
            os.dup2(sys.stdout.fileno(), 1)
            os.dup2(sys.stdout.fileno(), 2)
            logging.disable()
            warnings.simplefilter("ignore")

    def _last_words(self) -> str:
        if self._crash_log is None:
            return ""
        self._crash_log.seek(0)
        return "".join(line.decode(errors="replace") for line in self._crash_log.readlines()[:7])
