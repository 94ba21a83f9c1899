"""The user's `crash_server` kills and restarts the server, straight after a write returns."""

import inspect
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio
lazy from hypothesis import strategies as st

from conformance.core import servers
from conformance.core.scenario import Scenario, Step, step
from conformance.core.subject import Subject
from conformance.core.tracebacks import Raised
from conformance.running.setup import Setup
from conformance.sandbox.sandbox import KitError
from conformance.search.searching import Search, Searcher
from conformance.stores import connections
from conformance.stores.fault import Fault
from conformance.stores.history import Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.spec import Spec
from conformance.stores.sweeps import REOPEN, crash_targets, sweep
lazy from conformance.search.machine import Steps
lazy from conformance.stores.client import StoreClient
lazy from conformance.stores.strategies import Calls

_HOW = "a function that kills your scratch server with SIGKILL and starts it again"
_SECONDS = 2  # for a connection to be made, or to be found dead
_LAST_WAVE = 9


class CrashServer(Fault):
    name = "crash_server"
    rule = "survives-server-crash"
    mark = "crash"

    def run(self, step: Step, client: StoreClient) -> None:
        if why := self.unavailable(client.setup):
            raise KitError(f"these steps crash the server: {why}")
        client.send(client.calls_for(step.inner))
        relay = connections.relay_of(client)
        _crash(client.setup.subject)
        relay.failure = None  # a pool may have tried to reconnect meanwhile
        client.faults_landed += 1
        client.record(struck := Struck(self, step))
        with connections.patience(client, 0):
            connections.carry_on(client, struck, ())

    def describe(self, struck: Struck, narrator: StoreNarrator) -> str:
        return "crash_server()"

    def unavailable(self, setup: Setup) -> str | None:
        if not setup.subject.crash_server:
            return f"pass {'' if setup.subject.server else 'server=URL and '}crash_server, {_HOW}"
        return connections.unavailable(setup)

    def strategy(self, setup: Setup, calls: Calls) -> Steps:
        return st.nothing()  # machines run side by side, and each would crash the other's server

    def simpler(self, step: Step, setup: Setup) -> Iterator[Scenario]:
        if "survives-reopen" in setup.rules:
            yield [*step.inner, REOPEN]

    def sweeps(self, setup: Setup) -> Iterator[Search]:
        yield replace(sweep("server crashes", self.rule, _sweep, _LAST_WAVE), exclusive=True)


def _crash(subject: Subject) -> None:
    """Call `crash_server`, and see that it did both halves of its job."""
    crash = subject.crash_server
    assert subject.server and callable(crash)
    with _connect(subject.server, "before crash_server was called") as witness:
        try:
            anyio.run(crash) if inspect.iscoroutinefunction(crash) else crash()
        except Exception as error:
            raised = Raised.of(error)
            raise KitError(f"crash_server raised {raised!r}\n{raised.traceback}") from None
        if _is_alive(witness):
            raise KitError(f"the server's connections outlived crash_server, which must be {_HOW}")
    _connect(subject.server, "when crash_server returned: have it wait until that is ready").close()


def _connect(server: str, when: str) -> socket.socket:
    try:
        return socket.create_connection(servers.address_of(server), _SECONDS)
    except OSError:
        raise KitError(f"nothing answered at {servers.place_of(server)} {when}") from None


def _is_alive(connection: socket.socket) -> bool:
    with suppress(ConnectionError):
        try:
            # A machine that was switched off sent no goodbye, and disowns only what it is sent.
            connection.sendall(b"\0")
            while connection.recv(4096):
                pass
        except TimeoutError:
            return True
    return False


def _sweep(searcher: Searcher) -> None:
    """A server that saves on a timer may have done so just in time, so it gets several chances."""
    spec: Spec[Any] = searcher.setup.spec
    for _ in range(1 + searcher.budget.points // 300):
        for before, target in crash_targets(spec):
            searcher.play(*before, step(CrashServer.name, target), spec.warm_up[0])
