"""The relay alone, in front of a server that shouts back whatever it is sent."""

import socket
import socketserver
import threading
import time
from contextlib import suppress

import pytest

from conformance.core import servers
from conformance.injection.relay import Cut, Hold, Relay


@pytest.fixture
def heard():
    return []


@pytest.fixture
def relay(heard):
    class Shouter(socketserver.BaseRequestHandler):
        def handle(self):
            while data := self.request.recv(99):
                time.sleep(0.02)  # so that the relay has to wait for it
                heard.append(data)
                self.request.sendall(data.upper())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Shouter) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        relay = Relay(f"shout://127.0.0.1:{server.server_address[1]}")
        relay.start()
        yield relay
        relay.stop()
        server.shutdown()
        thread.join()


def connect(relay, timeout=10):
    return socket.create_connection(servers.address_of(relay.url), timeout)


def ask(connection, request):
    with suppress(ConnectionError):
        connection.sendall(request)
        return connection.recv(99)
    return b""


@pytest.mark.parametrize(
    ("side", "arrives", "request_heard", "reply"),
    [
        ("request", "none", [], b""),
        ("request", "half", [b"ab"], b""),
        ("request", "most", [b"abc"], b""),
        ("reply", "none", [b"abcd"], b""),
        ("reply", "half", [b"abcd"], b"AB"),
        ("reply", "most", [b"abcd"], b"ABC"),
    ],
)
def test_a_cut_strikes_one_message(relay, heard, side, arrives, request_heard, reply):
    relay.set(Cut(2, side, arrives))
    with connect(relay) as connection:
        assert ask(connection, b"first") == b"FIRST" and not relay.has_struck
        assert ask(connection, b"abcd") == reply
        assert ask(connection, b"more") == b""
    relay.restore()

    assert relay.has_struck and heard == [b"first", *request_heard]
    with connect(relay) as connection:
        assert ask(connection, b"again") == b"AGAIN"


def test_a_held_request_arrives_after_its_sender_has_given_up(relay, heard):
    relay.set(Hold(1, "request", 60))
    with connect(relay, timeout=0.2) as connection:
        with pytest.raises(TimeoutError):
            ask(connection, b"late")
        assert heard == []
    relay.restore()

    assert heard == [b"late"] and not relay.was_outlasted


@pytest.mark.parametrize("side", ["request", "reply"])
def test_a_hold_can_be_waited_out(relay, side):
    relay.set(Hold(1, side, 0.2))
    began = time.monotonic()
    with connect(relay) as connection:
        assert ask(connection, b"slow") == b"SLOW"

    assert time.monotonic() - began >= 0.2 and relay.was_outlasted


def test_an_outage_cuts_idle_connections_and_refuses_new_ones(relay, heard):
    with connect(relay) as idle:
        ask(idle, b"before")
        relay.go_down(60)
        with connect(relay) as new:
            assert ask(idle, b"lost") == ask(new, b"lost") == b""
    relay.restore()

    with connect(relay) as connection:
        assert ask(connection, b"after") == b"AFTER"
    assert heard == [b"before", b"after"]


def test_no_request_overtakes_one_whose_sender_has_hung_up(relay, heard):
    with connect(relay) as later:
        with connect(relay) as earlier:
            ask(earlier, b"hello")
            earlier.sendall(b"x" * 297)  # which takes the server three slow reads
        ask(later, b"next")

    assert heard[-1] == b"next" and len(heard) == 5


def test_it_stops_every_thread_and_keeps_its_address(relay):
    with connect(relay) as connection:
        ask(connection, b"one")
        relay.stop()
        assert "relay" not in [each.name for each in threading.enumerate()]
    relay.start()

    with connect(relay) as connection:
        assert ask(connection, b"two") == b"TWO"


@pytest.mark.parametrize(
    "url",
    [
        "redis://{}",
        "postgresql+asyncpg://me:p%40ss@{}/db?sslmode=disable&options=-c%20a%3Db",
        "mongodb://db:1@{}/?authSource=db:1",
    ],
)
@pytest.mark.parametrize("place", ["db:1", "DB.example:5432", "[::1]:6379"])
def test_only_the_host_and_port_of_a_url_change(url, place):
    assert servers.moved_to(url.format(place), "127.0.0.1:9") == url.format("127.0.0.1:9")
