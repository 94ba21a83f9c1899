"""The HTTP server. It runs on threads of the subject's process, so a kill ends it too."""

import asyncio
import json
import os
import re
import select
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

from conformance.recipes.endpoint.chat import ChatCompletion
from conformance.recipes.endpoint.pairing import request_of
from conformance.recipes.endpoint.responses import Response
from conformance.recipes.endpoint.wire import Answer, Json, as_json
from conformance.recipes.recorder import PlannedFailure
from conformance.recipes.services import Services, one_call

_HOST = "127.0.0.1"
_APIS: dict[str, type[ChatCompletion | Response]] = {
    "/v1/chat/completions": ChatCompletion,
    "/v1/responses": Response,
}
_GAP = 0.003  # seconds, so that a client reads the two halves of a character apart
_ERROR_TYPES = {429: "rate_limit_exceeded", 500: "server_error"}


def reserve_port() -> socket.socket:
    """Holds a port for each process of a run to listen on in turn. A runtime may count the URL
    among its settings, and refuse to resume under another."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    holder.bind((_HOST, 0))
    return holder


class Endpoint:
    """It starts on first use, as most of what it costs is threads that stop virtual time.

    `on_thread` is called on the thread that waits for connections.
    """

    def __init__(self, services: Services, port: int, on_thread: Callable[[], None]) -> None:
        self._services = services
        self._port = port
        self._on_thread = on_thread
        self._server: _Server | None = None

    def start(self) -> str:
        """Returns its origin."""
        with self._services.recorder.lock:
            if self._server is None:
                _bypass_proxies()
                self._server = _Server((_HOST, self._port), _Handler)
                self._server.services = self._services
                threading.Thread(target=self._serve, args=[self._server], daemon=True).start()
        return f"http://{_HOST}:{self._server.server_address[1]}"

    def stop(self) -> None:
        if self._server:
            with suppress(OSError):
                self._server.socket.shutdown(socket.SHUT_RDWR)
            self._server.server_close()

    def _serve(self, server: _Server) -> None:
        self._on_thread()
        with suppress(OSError):
            while True:
                server.process_request(*server.get_request())


def _bypass_proxies() -> None:
    hosts = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "localhost").split(",")
    if hosts != ["*"]:
        hosts = list(dict.fromkeys([*hosts, _HOST]))
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = ",".join(hosts)


class _Server(ThreadingTCPServer):
    allow_reuse_port = daemon_threads = True
    request_queue_size = 64
    services: Services

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that was cancelled has hung up, which is no news."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_POST(self) -> None:
        route, services = urlsplit(self.path).path, self.server.services
        try:
            body = json.loads(self._read_body())
            if route in _APIS:
                self._ask_model(_APIS[route](body, services.state), body)
            elif route == "/tool":
                result = services.tool(one_call(body["call"], "the tool"), body.get("key"))
                self._send_json(200, {"result": asyncio.run(result)})
            elif route == "/ask":
                services.recorder.note_instant("ask", (one_call(body["call"], "ask_url"),))
                self._send_json(200, {})
            elif route == "/needs-approval":
                needed = services.order.needs_approval(one_call(body["call"], "approval_url"))
                self._send_json(200, {"needs_approval": needed})
            else:
                self._send_error(404, f"{route} is not served: post to {' or '.join(_APIS)}")
        except PlannedFailure as failure:
            self._send_error(500, str(failure))
        except ValueError as error:
            self._send_error(400, str(error))
        except (LookupError, TypeError, AttributeError) as error:
            self._send_error(400, f"the body is not what {route} takes: {error!r}")

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _ask_model(self, api: ChatCompletion | Response, body: Json) -> None:
        services = self.server.services
        tool_name = services.order.setting("tool_name")
        if f'"{tool_name}"' in json.dumps(body.get("tools")):
            services.recorder.note("tool_name")
        asking = services.model(json.dumps(api.shown), request_of(api.messages), self._hung_up)
        completion = asyncio.run(asking)
        answer = api.answer(
            completion, tool_name, interleaved=bool(services.order.args.get("interleaved"))
        )
        if completion.fails:
            self._fail(answer, streamed=bool(body.get("stream")))
        elif body.get("stream"):
            self._send(200, "text/event-stream", answer.events)
        else:
            self._send_json(200, answer.whole)

    def _fail(self, answer: Answer, *, streamed: bool) -> None:
        args = self.server.services.order.args
        if "cut_after" not in args:
            self._send_error(args.get("status", 500), "the model failed, as the kit told it to")
        elif streamed:
            self._send(200, "text/event-stream", answer.events[:-1][: args["cut_after"]], cut=True)
        else:
            text = json.dumps(answer.whole)
            self._send(200, "application/json", [text[: len(text) // 2]], cut=True)

    def _hung_up(self) -> bool:
        """The request has been read, so all that is left to read is the connection's end."""
        watcher = select.poll()
        watcher.register(self.connection, select.POLLIN)
        return bool(watcher.poll(0))

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def _send_error(self, status: int, message: str) -> None:
        kind = _ERROR_TYPES.get(status, "invalid_request_error")
        error = {"message": message, "type": kind, "param": None, "code": kind}
        self._send_json(status, {"error": error})

    def _send_json(self, status: int, body: Json) -> None:
        self._send(status, "application/json", [as_json(body)])

    def _send(self, status: int, kind: str, parts: Sequence[str], *, cut: bool = False) -> None:
        """A body that is `cut` lacks its end, so that a client can tell it from a whole one."""
        pieces = [piece for part in parts for piece in _split_inside_characters(part)]
        chunked = cut or len(pieces) > 1
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Connection", "close")
        if status in _ERROR_TYPES:
            self.send_header("Retry-After", "0")
            self.send_header("Retry-After-Ms", "1")
        if chunked:
            self.send_header("Transfer-Encoding", "chunked")
        else:
            self.send_header("Content-Length", str(len(pieces[0])))
        self.end_headers()
        for piece in [*pieces, *[b""] * (chunked and not cut)]:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked else piece)
            if piece[-1:] >= b"\xc0":
                time.sleep(_GAP)


def _split_inside_characters(text: str) -> list[bytes]:
    """After the first byte of each that has several, as a network may."""
    return re.split(rb"(?<=[\xc0-\xff])", text.encode(errors="backslashreplace"))
