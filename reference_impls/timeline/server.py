"""Serving the page's files and its views."""

import socket
from pathlib import Path
from typing import Literal

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from reference_impls.history import NotFound, RunHistory
from reference_impls.shielding import uninterrupted
from reference_impls.timeline.access import AddProtectiveHeaders, RequireToken, checked_token
from reference_impls.timeline.views import VIEWS, View

type Token = str | Literal[False] | None


async def serve(history: RunHistory, listener: socket.socket, *, token: Token = None) -> None:
    """Print the address, and serve until a signal or a cancel, on asyncio.

    `token` is as for `make_app`. Nothing is encrypted, so it is for loopback only.
    """
    app = make_app(history, token=token)
    path = f"/{app.state.token}/" if app.state.token else "/"
    print(f"Timeline: {_origin(listener)}{path} (Ctrl+C stops it)", flush=True)
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_level="warning"))
    try:
        await server.serve([listener])
    finally:
        if server.started and not server.should_exit:  # uvicorn does not clean up after a cancel
            await uninterrupted(server.shutdown)


def make_app(history: RunHistory, *, token: Token = None) -> Starlette:
    """The page is at `/<app.state.token>/`, and a request for any other path is refused.

    The secret is new unless you give it. `token=False` serves at `/`, behind a login of yours.
    """
    routes: list[BaseRoute] = [_route(history, name, view) for name, view in VIEWS.items()]
    routes.append(Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)))
    middleware = [
        Middleware(AddProtectiveHeaders),
        # A foreign name that resolves to this machine is how another site would read the runs.
        Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"]),
    ]
    secret = None if token is False else checked_token(token)
    if secret:
        routes = [Mount(f"/{secret}", routes=routes)]
        middleware.append(Middleware(RequireToken, secret))
    app = Starlette(routes=routes, middleware=middleware)
    app.state.token = secret
    return app


def _origin(listener: socket.socket) -> str:
    match listener.getsockname():
        case (_, port):
            return f"http://127.0.0.1:{port}"
        case (_, port, _, _):  # IPv6
            return f"http://localhost:{port}"
    return "http://localhost"  # a Unix socket


def _route(history: RunHistory, name: str, view: View) -> Route:
    async def respond(request: Request) -> Response:
        try:
            return _json(await view(history, request.query_params))
        except NotFound as error:
            return _json({"error": str(error)}, 404)
        except OSError as error:
            return _json({"error": str(error)}, 500)
        except ValueError as error:
            return _json({"error": str(error)}, 400)

    return Route(f"/api/{name}", respond)


def _json(body: object, status: int = 200) -> Response:
    """Not by orjson, which refuses the integers past 64 bits that another writer may have used."""
    return Response(msgspec.json.encode(body), status, media_type="application/json")
