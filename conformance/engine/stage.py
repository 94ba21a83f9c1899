"""The player's side of a stage: start the subject's process, command it, and watch over it."""

import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Concatenate

from conformance.engine import hosts
from conformance.engine.site import Done, Site, Status, ping
from conformance.subject import Subject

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
        self._host: hosts.Host | None = None
        self._heir: hosts.Host | None = None  # takes over when the host dies
        self._twin: Stage | None = None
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
        return self.running and self._commands < _WORN and not self._twin

    @property
    def twin(self) -> Stage:
        """A second process for the same subject. It stops when this one does."""
        self._twin = self._twin or Stage(self.subject, self.backend, forked=self.forked, patience=0)
        twin = self._twin
        twin.patience = self.patience
        twin.virtual_time = False  # each may be waiting for the other, in real time
        return twin

    @property
    def in_new_interpreter(self) -> bool:
        return isinstance(self._host, hosts.Interpreter)

    def move_elsewhere(self, target: str | None, hash_seed: int) -> None:
        """Go on in a new interpreter if `target` loads there, or else in a new fork."""
        self.stop()
        if target and self.forked:
            self._host = hosts.Interpreter(target, self.backend, hash_seed)
            patience, self.patience = self.patience, 60
            with suppress(Halted):
                self.run(ping)
            self.patience = patience

    def expect_death(self) -> None:
        """Start the next process now, so that it gets ready while this one is being killed."""
        if self.forked and not (self.in_new_interpreter or self._heir):
            self._heir = self._new_host()

    def run[**P, T](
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
        self._host = self._host or self._new_host()
        alone = not (self._twin and self._twin.pid)
        self.news = []
        self._commands += 1
        self._busy, self._sent_at = True, time.monotonic()
        with suppress(OSError):  # `wait` will find it dead
            self._host.pipe.send((command, args, self.virtual_time and alone))

    def wait(self) -> Any:
        assert self._host
        try:
            done = self._watch(self._host)
            self.slowest = max(self.slowest, time.monotonic() - self._sent_at)
        except EOFError, OSError:
            where, heir, self._heir = self._host.last_words(), self._heir, None
            ending = self.stop()
            if heir:
                self._host = heir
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
        """Returns how the process ended, in words."""
        if self._twin:
            self._twin.stop()
        if self._heir:
            self._heir.end(busy=False)
        ending = self._host.end(busy=self._busy) if self._host else "ended"
        self._host = self._heir = None
        self._busy = False
        return ending

    def _new_host(self) -> hosts.Host:
        if self.forked:
            return hosts.Fork(self.subject, self.backend, silent=self.silent)
        return hosts.Thread(self.subject, self.backend)

    def _watch(self, host: hosts.Host) -> Done:
        last_news = time.monotonic()
        status, poked, interval = Status(None, ""), False, _POKE_EVERY
        while time.monotonic() - last_news < self.patience and len(self.news) < _ENDLESS:
            if not host.pipe.poll(interval):
                if not poked:
                    host.pokes.send_bytes(b"?")
                poked = True
                continue
            news, ending = host.pipe.recv()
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
