"""The client's side of a sandbox: start the subject's process, command it, and watch over it."""

import os
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Concatenate

from conformance.core.scenario import Scenario
from conformance.core.subject import Subject
from conformance.sandbox import launching, processes
from conformance.sandbox.guest import Done, Guest, Status, ping

_POKE_EVERY = 0.05
_ENDLESS = 50_000  # reports from one command
_WORN = 600  # commands, after which whatever a subject leaks may begin to tell
_LONGEST_IMPORT = 120  # seconds
_WORK_IN_A_START, _WORK_IN_A_TIMEOUT = 30, 1200


class KitError(Exception):
    """The kit or its host failed, which says nothing about the subject."""


class Halted(Exception):
    """A command did not end. `where` is the subject's stack, if known."""

    def __init__(self, what: str, where: str = "") -> None:
        super().__init__(what)
        self.where = where


class Stuck(Halted):
    pass


class TimedOut(Stuck):
    """Unlike a deadlock, this proves nothing unless it happens again."""


class Died(Halted):
    pass


class Sandbox:
    """Starts on first use, and again after `stop`. Unless `forked`, it is a thread here."""

    def __init__(self, subject: Subject, backend: str, *, forked: bool, patience: float) -> None:
        self.subject = subject
        self.backend = backend
        self.forked = forked
        self.patience = patience  # seconds without news, after which a command is slow
        self.grace = 0.0  # further seconds before it has timed out
        self.hasty = False  # no grace is given
        self.overran = False  # whether some command has been slow
        self.target: str | None = None  # loads the subject in a new interpreter
        self.work = 0  # about one for each call: a measure of cost that no load can change
        self.past: list[tuple[str, Scenario]] = []  # what this process has played, and by whom
        self.virtual_time = True
        self.jumped = False  # whether virtual time has cut one of the subject's waits short
        self.vacant = True  # as the last command left it
        self.silent = True
        self.was_debugged = False
        self.news: list[Any] = []  # what the last command reported
        self.slowest = 0.0  # the longest that a command has taken
        self._host: launching.Host | None = None
        self._replacement: launching.Host | None = None  # takes over when the host dies
        self._second: Sandbox | None = None
        self._is_second = False
        self._busy = False
        self._sent_at = 0.0
        self._commands = 0

    @property
    def pid(self) -> int | None:
        return self._host.pid if self._host else None

    @property
    def running(self) -> bool:
        return self._host is not None and not self._busy

    @property
    def as_good_as_new(self) -> bool:
        return self.running and self._commands < _WORN and not self._second

    @property
    def second_process(self) -> Sandbox:
        """A second process for the same subject. It stops when this one does."""
        self._second = self._second or Sandbox(
            self.subject, self.backend, forked=self.forked, patience=0
        )
        second = self._second
        second.patience, second.grace, second.hasty = self.patience, self.grace, self.hasty
        second.target, second._is_second = self.target, True
        second.virtual_time = False  # each may be waiting for the other, in real time
        return second

    @property
    def in_new_interpreter(self) -> bool:
        return isinstance(self._host, launching.Interpreter)

    def move_elsewhere(self, target: str | None, hash_seed: int) -> None:
        """Go on in a new interpreter if `target` loads there, or else in a new fork."""
        self.stop()
        if target and self.forked:
            self._host = launching.Interpreter(target, self.backend, hash_seed)
            with suppress(Halted):
                self.run(ping)

    @contextmanager
    def in_haste(self) -> Iterator[None]:
        """For a wait that is not a fault, and so need not be proved."""
        hasty, overran, self.hasty = self.hasty, self.overran, True
        try:
            yield
        finally:
            self.hasty, self.overran = hasty, overran

    def expect_death(self) -> None:
        """Start the next process now, so that it gets ready while this one is being killed."""
        if self.forked and not (self.in_new_interpreter or self._replacement):
            self._replacement = self._new_host()

    def run[**P, T](
        self,
        command: Callable[Concatenate[Guest, P], Coroutine[Any, Any, T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        self.send(command, *args, **kwargs)
        value: T = self.wait()
        return value

    def send(self, command: Callable[..., Any], *args: Any) -> None:
        if self._busy:  # the last command was interrupted
            self.stop()
        self._host = self._host or self._new_host()
        alone = not (self._second and self._second.pid)
        self.news = []
        self._commands += 1
        self.work += 1
        self._busy, self._sent_at = True, time.monotonic()
        with suppress(OSError):  # `wait` will find it dead
            self._host.pipe.send((command, args, self.virtual_time and alone))

    def wait_for_news(self, seconds: float) -> None:
        """Return once the command that was sent has something to say, or after `seconds`."""
        assert self._host
        self._host.pipe.poll(seconds)

    def wait(self) -> Any:
        assert self._host
        try:
            done = self._watch(self._host)
            self.slowest = max(self.slowest, time.monotonic() - self._sent_at)
        except EOFError, OSError:
            where, replacement, self._replacement = self._host.last_words(), self._replacement, None
            ending = self.stop()
            if replacement:
                self._host = replacement
                self.expect_death()  # a sweep kills again and again
            raise Died(f"the process {ending}", where) from None
        except Stuck:
            self.stop()
            raise
        self._busy = False
        self.work += len(self.news) // 4
        self.jumped |= done.jumped
        self.vacant = done.vacant
        self.was_debugged |= done.debugged
        if done.kit_error:
            raise KitError(done.kit_error)
        return done.value

    def stop(self) -> str:
        """Returns how the process ended, in words."""
        if self._second:
            self._second.stop()
        if self._replacement:
            self._replacement.end(busy=False)
        ending = self._host.end(busy=self._busy) if self._host else "ended"
        self._host = self._replacement = None
        self.past = []
        self._busy = False
        return ending

    def _new_host(self) -> launching.Host:
        self.work += _WORK_IN_A_START
        if self.forked:
            return launching.Fork(self.subject, self.backend, silent=self.silent)
        if self._is_second and self.target:
            return launching.Interpreter(self.target, self.backend, hash_seed=0)
        return launching.Thread(self.subject, self.backend)

    def _watch(self, host: launching.Host) -> Done:
        limit = self.patience + (0 if self.hasty else self.grace)
        silence = _Silence(host.pid)
        status, poked, interval = Status(None, "", importing=host.is_starting), False, _POKE_EVERY
        while len(self.news) < _ENDLESS:
            if not host.pipe.poll(interval):
                seconds = 0 if status.debugged else silence.seconds(importing=status.importing)
                self.overran |= seconds > self.patience
                if seconds > limit:
                    self.work += _WORK_IN_A_TIMEOUT
                    raise TimedOut(f"it was still running after {limit:.0f} s", status.where)
                if not poked:
                    host.pokes.send_bytes(b"?")
                poked = True
                continue
            news, ending = host.pipe.recv()
            host.is_starting = False
            interval = _POKE_EVERY * (6 if news else 1)  # a poke slows work that is going well
            if news:
                self.news += news
                silence = _Silence(host.pid)
            if isinstance(ending, Done):
                return ending
            if ending is not None and poked:
                if (
                    ending.dormant_since is not None
                    and ending.dormant_since == status.dormant_since
                ):
                    self.work += 2 * _WORK_IN_A_START
                    raise Stuck("it waits for something that nothing can bring", ending.where)
                status, poked = ending, False
        self.work += _WORK_IN_A_TIMEOUT
        raise Stuck("it goes round without end", status.where)


class _Silence:
    """How long a process has said nothing, less the time that is not its own fault: that spent
    importing, and waiting for a core on a busy machine."""

    def __init__(self, pid: int | None) -> None:
        self._pid = pid or os.getpid()
        self._counted = self._importing = 0.0
        self._last: tuple[float, dict[str, float]] | None = None

    def seconds(self, *, importing: bool) -> float:
        now, waits = time.monotonic(), processes.waits_for_a_core(self._pid)
        then, earlier = self._last or (now, waits)
        self._last = now, waits
        if importing and self._importing < _LONGEST_IMPORT:
            self._importing += now - then
        else:
            starved = max((waits[each] - earlier.get(each, 0) for each in waits), default=0)
            self._counted += now - then - starved
        return self._counted
