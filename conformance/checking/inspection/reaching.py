"""Seeing that the server is up, and that the subject reaches it through the relay.

A subject that cannot reach its server would break every rule, and one that goes round the relay
would pass those about connections. Neither verdict would be true, so both are usage errors.
"""

import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from conformance.checking.inspection.identifying import as_usage_error
from conformance.core import servers
from conformance.core.scenario import step
from conformance.core.subject import Subject, UsageError
from conformance.core.tracebacks import Raised
from conformance.running.setup import Setup
from conformance.stores.client import StoreClient
from conformance.stores.history import Called
from conformance.stores.plans import reads

_CONNECT_SECONDS = 10
_OF_TLS = re.compile(r"(?i:certificate|host ?name mismatch)|SSL(?:Cert\w*)?Error|\[SSL\b")
_TLS_FIX = (
    "TLS cannot be relayed while the client checks the server's name, because the relay is at "
    "127.0.0.1: use a scratch server without TLS, or turn that check off in the factory"
)


def require_server(subject: Subject) -> None:
    """The option and the factory must agree, and the server must be up."""
    if subject.server is None:
        if servers.needs_server(subject.factory):
            raise UsageError("the factory takes `server`: pass server=URL, or --server URL")
        if subject.crash_server:
            raise UsageError("crash_server needs server too: the URL of the server that it crashes")
        return
    if problem := servers.problem_with(subject.server):  # such as a fixture's name, outside pytest
        raise UsageError(problem)
    if isinstance(subject.crash_server, str):
        raise UsageError("crash_server must be a function: only a pytest suite can name a fixture")
    if not servers.takes_server(subject.factory):
        raise UsageError(servers.NOT_TAKEN)
    try:
        socket.create_connection(servers.address_of(subject.server), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        place = servers.place_of(subject.server)
        raise UsageError(
            f"cannot reach the server at {place} ({error}): start it, or correct the URL"
        ) from None


class _Caller(StoreClient):
    connected = False

    def close(self) -> None:
        assert self.sandbox.relay
        self.connected = self.sandbox.relay.accepted > 0  # before `cleanup` makes a connection
        super().close()

    @property
    def outcomes(self) -> list[Any]:
        return [each.outcome for each in self.history if isinstance(each, Called)]


def require_relayed(setup: Setup, backend: str) -> None:
    if not (setup.subject.server and setup.spec):
        return
    sandbox = setup.sandbox(backend, real_time=True)
    sandbox.patience = 40  # longer than most drivers wait for a server
    try:
        with as_usage_error():
            writer = _Caller(setup, sandbox).play(setup.spec.warm_up)
            outcomes = writer.outcomes[:1]
            if outcomes and isinstance(outcomes[0], Raised):
                plain_reads = [step(op.name) for op in reads(setup.spec)[:1]]
                outcomes += _Caller(setup, sandbox).play(plain_reads).outcomes[:1]
    finally:
        sandbox.stop()
    if outcomes and all(isinstance(each, Raised) for each in outcomes):
        error, place = outcomes[0], servers.place_of(setup.subject.server)
        raise UsageError(
            f"the subject can neither write nor read at {place}: check the URL's scheme, user, "
            f"password and database. It raised {error!r}\n{error.traceback}"
        )
    if not writer.connected:
        raise UsageError(
            "the factory ignores `server`, since nothing connected to it: "
            "have the subject connect to that URL, and not to the server's own address"
        )


@contextmanager
def explaining_tls(subject: Subject) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        if subject.server and _OF_TLS.search(str(error)):
            raise UsageError(f"{_TLS_FIX}.\n{error}") from None
        raise
