"""A relay on loopback between a subject and its server, which can break or stall a connection.

It knows no wire protocol. An exchange is one chunk of bytes from the subject, the request, and the
next chunk from the server on that connection, the reply.

It runs on threads of the client's process. In the subject's process it would be counted as a leak,
and a driver that waits for the server while holding the GIL would never get an answer.
"""

import select
import socket
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from conformance.core import servers

_CHUNK = 1 << 18
_CONNECT_SECONDS = 10
_SETTLING_SECONDS = 2.0
_ORDERING_SECONDS = 0.5
_HANG_UP = getattr(select, "POLLRDHUP", select.POLLHUP)
_MOST_REFUSALS = 100  # in one outage: a client that never pauses would use up the machine's ports


@dataclass(frozen=True)
class Trap:
    """What to do to one message, counting exchanges from when the trap is set."""

    exchange: int
    side: str  # "request" or "reply"


@dataclass(frozen=True)
class Cut(Trap):
    arrives: str = "none"  # of the message: "none", "half", or "most", which is all but a byte
    down: float = 0  # seconds for which the server then stays out of reach

    def part_of(self, data: bytes) -> bytes:
        return data[: {"none": 0, "half": len(data) // 2, "most": len(data) - 1}[self.arrives]]


@dataclass(frozen=True)
class Hold(Trap):
    """The message is delivered when the subject hangs up, or else after `seconds`."""

    seconds: float
    flag: Path | None = None  # is created as the hold begins, for the subject's process to see


class Relay:
    """It keeps its port from `stop` to `start`, since a subject may store its server's address."""

    def __init__(self, server: str) -> None:
        self._address = servers.address_of(server)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
        self._listener.setblocking(False)
        weakref.finalize(self, self._listener.close)
        self.url = servers.moved_to(server, f"127.0.0.1:{self._listener.getsockname()[1]}")
        self.accepted = 0  # connections, ever
        self.exchanges = 0  # since the last `set`
        self.has_struck = False  # since the last `set`
        self.was_outlasted = False  # the subject waited until a hold or an outage had ended
        self.failure: str | None = None  # why the server itself could not be reached
        self._trap: Trap | None = None
        self._down_until = 0.0
        self._refusals = 0
        self._connections: set[_Connection] = set()
        self._lock = threading.Lock()
        self._acceptor: tuple[threading.Thread, socket.socket] | None = None

    def start(self) -> None:
        if not self._acceptor:
            bell, ear = socket.socketpair()
            self._acceptor = _in_a_thread(self._accept_until, ear), bell

    def stop(self) -> None:
        """End every connection and thread. The server first finishes what it has been sent."""
        if not self._acceptor:
            return
        (thread, bell), self._acceptor = self._acceptor, None
        with bell:
            bell.send(b"!")
        thread.join()
        self._cut_all()
        self.restore()
        for connection in self._open():
            connection.abandon()
        self.failure = None

    def set(self, trap: Trap | None) -> None:
        """Begin to count exchanges. A trap strikes once at most."""
        with self._lock:
            self._trap, self.exchanges = trap, 0
            self.has_struck = self.was_outlasted = False

    def go_down(self, seconds: float) -> None:
        """Cut every connection, and turn new ones away for this long."""
        self._down_until, self._refusals = time.monotonic() + seconds if seconds else 0, 0
        self.has_struck |= self._cut_all()

    def restore(self) -> None:
        """Mend the network, and wait until the server has dealt with all that was cut or held.

        Otherwise a write that raised could still land after the kit has looked for it.
        """
        with self._lock:
            self.was_outlasted |= 0 < self._down_until < time.monotonic()
            self._trap, self._down_until = None, 0
        for connection in self._open():
            connection.release()
        deadline = time.monotonic() + _SETTLING_SECONDS
        while any(each.is_unsettled for each in self._open()) and time.monotonic() < deadline:
            time.sleep(0.0005)

    def _open(self) -> list[_Connection]:
        with self._lock:
            return list(self._connections)

    def _cut_all(self) -> bool:
        """Returns whether there was any to cut."""
        for connection in (connections := self._open()):
            connection.cut()
        return bool(connections)

    def _accept_until(self, ear: socket.socket) -> None:
        with ear:
            while ear.fileno() not in _readable([self._listener, ear]):
                with suppress(OSError):  # the subject has hung up already
                    self._admit(self._listener.accept()[0])
        with suppress(OSError):  # what a dead process left in the queue must not arrive later
            while True:
                self._listener.accept()[0].close()

    def _admit(self, subject: socket.socket) -> None:
        self.accepted += 1
        if time.monotonic() < self._down_until and self._refusals < _MOST_REFUSALS:
            self._refusals += 1
            self.has_struck = True
            with subject:
                _shut(subject)
            return
        connection = _Connection(self, subject)
        with self._lock:
            self._connections.add(connection)
        connection.start()

    # What follows is called by connections, each on its own threads.

    def connect(self) -> socket.socket | None:
        try:
            return socket.create_connection(self._address, _CONNECT_SECONDS)
        except OSError as error:
            self.failure = str(error)
            return None

    def keep_order(self, sender: _Connection) -> None:
        """Let the server finish with the connections that the subject has hung up on.

        Each connection has its own threads. Without this, the relay could let a request overtake
        that of a cancelled call, and the subject would be blamed for a write that landed late.
        """
        for other in self._open():
            # Of two that have both hung up, the older goes first.
            if other.has_hung_up() and (other.number < sender.number or not sender.has_hung_up()):
                other.wait_for_the_end()

    def count_exchange(self) -> Trap | None:
        """The trap, if it is for the exchange that now begins."""
        with self._lock:
            self.exchanges += 1
            return self._trap if self._trap and self._trap.exchange == self.exchanges else None

    def springs(self, trap: Trap | None, side: str) -> bool:
        with self._lock:
            if trap is None or trap is not self._trap or trap.side != side:
                return False
            self._trap, self.has_struck = None, True
            return True

    def forget(self, connection: _Connection) -> None:
        with self._lock:
            self._connections.discard(connection)


class _Connection:
    """One of the subject's connections, and its twin to the server. Each way has a thread."""

    def __init__(self, relay: Relay, subject: socket.socket) -> None:
        self._relay = relay
        self._subject = subject
        self.number = relay.accepted
        self._over = threading.Event()
        self._server: socket.socket | None = None
        self._trap: Trap | None = None  # for its latest exchange
        self._released = threading.Event()
        self._is_cut = self._is_ending = self._awaits_late_reply = False

    def start(self) -> None:
        self._thread = _in_a_thread(self._run)

    @property
    def is_unsettled(self) -> bool:
        """A server answers a request, or closes its end, only when it has done the work."""
        return self._is_cut or self._is_ending or self._awaits_late_reply

    def has_hung_up(self) -> bool:
        """Linux tells even while there are bytes left to read."""
        with suppress(ValueError):  # it has just been closed
            return self._is_ending or bool(_readable([self._subject], 0, _HANG_UP))
        return True

    def wait_for_the_end(self) -> None:
        self._over.wait(_ORDERING_SECONDS)
        self._over.set()  # it may be waiting for a lock, so it is given its time only once

    def cut(self) -> None:
        self._is_cut = True
        _shut(self._subject)

    def release(self) -> None:
        self._released.set()

    def abandon(self) -> None:
        if self._server:
            _shut(self._server)
        self._thread.join(_SETTLING_SECONDS)

    def _run(self) -> None:
        try:
            if server := self._relay.connect():
                with server:
                    self._server = server
                    for end in (self._subject, server):
                        end.settimeout(None)
                        with suppress(OSError):  # without it, each small message waits 40 ms
                            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    requests = _in_a_thread(self._carry_requests, server)
                    self._carry_replies(server)
                    self.cut()
                    requests.join()
        finally:
            with self._subject:
                _shut(self._subject)
            self._relay.forget(self)
            self._over.set()

    def _carry_requests(self, server: socket.socket) -> None:
        while (data := _receive(self._subject)) and not self._is_cut:
            self._relay.keep_order(self)
            if trap := self._relay.count_exchange():
                self._trap = trap
                self._released.clear()
            if self._relay.springs(trap, "request"):
                data = self._spoil(data, server)
            _send(server, data)
        self._is_ending = True
        self.release()
        _shut(server, socket.SHUT_WR)

    def _carry_replies(self, server: socket.socket) -> None:
        while data := _receive(server):
            self._awaits_late_reply = False
            if self._relay.springs(self._trap, "reply"):
                data = self._spoil(data, self._subject)
            _send(self._subject, data)

    def _spoil(self, data: bytes, recipient: socket.socket) -> bytes:
        """Do what the trap says, and return what is still to be delivered."""
        match self._trap:
            case Cut(down=down) as cut:
                self._is_cut = True
                _send(recipient, cut.part_of(data))
                if down:  # first, or a quick subject would be back before the outage
                    self._relay.go_down(down)
                self.cut()
                return b""
            case Hold(side=side, seconds=seconds, flag=flag):
                if flag:
                    flag.touch()
                if side == "request":
                    return data + self._gather_requests(seconds)
                self._relay.was_outlasted = not self._released.wait(seconds)
        return data

    def _gather_requests(self, seconds: float) -> bytes:
        """Go on reading during a hold, since that is the only way to see the subject hang up."""
        self._awaits_late_reply = True
        gathered, deadline = b"", time.monotonic() + seconds
        while not self._released.is_set():
            if time.monotonic() > deadline:
                self._relay.was_outlasted = True
                break
            if _readable([self._subject], milliseconds=2):
                if not (more := _receive(self._subject)):
                    break
                gathered += more
        return gathered


def _in_a_thread[*Args](work: Callable[[*Args], None], *args: *Args) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, name="relay", daemon=True)
    thread.start()
    return thread


def _readable(
    ends: list[socket.socket], milliseconds: int | None = None, events: int = select.POLLIN
) -> list[int]:
    poll = select.poll()
    for end in ends:
        poll.register(end, events)
    return [descriptor for descriptor, _ in poll.poll(milliseconds)]


def _receive(end: socket.socket) -> bytes:
    try:
        return end.recv(_CHUNK)
    except OSError:
        return b""


def _send(end: socket.socket, data: bytes) -> None:
    with suppress(OSError):  # the thread that reads this end will find it closed
        end.sendall(data)


def _shut(end: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    """Closing would not do: a process forked meanwhile has a copy, which keeps it open."""
    with suppress(OSError):
        end.shutdown(how)
