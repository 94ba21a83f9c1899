"""The page's files, and the few JSON views that it reads. Ids travel in the query, never a path."""

import json
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from pathlib import Path

import orjson
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from conformance.seams.exact_json import wrap
from reference_impls.history import Gone, NotFound, RunHistory
from reference_impls.history.folder import Content
from reference_impls.line_log import DamagedLog
from reference_impls.shielding import uninterrupted

View = Callable[[RunHistory, QueryParams], Awaitable[object]]

_PAGE_SIZE = 200
_MOST_SHOWN = 200_000  # characters of one file; a browser stalls on many more
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]


async def serve(history: RunHistory, listener: socket.socket) -> None:
    """Serve until a signal or a cancel, on asyncio. With no login, it is for loopback only."""
    config = uvicorn.Config(
        make_app(history), headers=_HEADERS, lifespan="off", ws="none", log_level="warning"
    )
    server = uvicorn.Server(config)
    try:
        await server.serve([listener])
    finally:
        if server.started and not server.should_exit:  # uvicorn does not clean up after a cancel
            await uninterrupted(server.shutdown)


def make_app(history: RunHistory) -> Starlette:
    def route(name: str, view: View) -> Route:
        async def respond(request: Request) -> Response:
            try:
                return _json(await view(history, request.query_params))
            except NotFound as error:
                return _json({"error": str(error)}, 404)
            except (DamagedLog, OSError) as error:
                return _json({"error": str(error)}, 500)
            except ValueError as error:
                return _json({"error": str(error)}, 400)

        return Route(f"/api/{name}", respond)

    views = {"runs": _runs, "events": _events, "event": _event, "turn": _turn, "task": _task}
    page = Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    # A foreign name that resolves to this machine is how another site would read the runs.
    own_names = Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    routes = [route(name, view) for name, view in views.items()]
    return Starlette(routes=[*routes, page], middleware=[own_names])


async def _runs(history: RunHistory, query: QueryParams) -> object:
    return await history.list_runs()


async def _events(history: RunHistory, query: QueryParams) -> object:
    run_id = _required(query, "run")
    page = await history.read_events(
        run_id,
        after_seq=_number(query, "after") if "after" in query else None,
        before_seq=_number(query, "before") if "before" in query else None,
        limit=_PAGE_SIZE,
        invocation_id=query.get("invocation"),
        include_timeline_projection=True,
    )
    async with aclosing(history.subscribe_live_projection(run_id)) as live:
        previews = await anext(live)
    return {
        "events": page.events,
        "full": len(page.events) == _PAGE_SIZE,
        "run": page.timeline_projection,
        "previews": [
            {"id": p.id, "invocation_id": p.invocation_id, "kind": p.kind, "text": _text(p.text)}
            for p in previews
        ],
    }


async def _event(history: RunHistory, query: QueryParams) -> object:
    content = await history.read_content(_required(query, "run"), _number(query, "seq"))
    return {"content": _shown(content)}


async def _turn(history: RunHistory, query: QueryParams) -> object:
    turn = await history.read_model_turn(_required(query, "run"), _number(query, "seq"))
    return {"content": _shown(turn.content)}


async def _task(history: RunHistory, query: QueryParams) -> object:
    detail = await history.read_task_detail(_required(query, "run"), _required(query, "task"))
    return {"content": _shown(detail.content)}


def _shown(content: Mapping[str, Content]) -> list[dict[str, object]]:
    shown: list[dict[str, object]] = []
    for role, value in content.items():
        if isinstance(value, Gone):
            shown.append({"role": role, "gone": value.value})
        else:
            text = _text(value)
            omitted = max(len(text) - _MOST_SHOWN, 0)
            shown.append({"role": role, "text": text[:_MOST_SHOWN], "omitted": omitted})
    return shown


def _text(value: object) -> str:
    """Made here, since a browser would round a long integer and refuse NaN."""
    try:
        text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    except ValueError:  # an integer with more digits than Python will print
        text = json.dumps(wrap(value), indent=2, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()


def _required(query: QueryParams, name: str) -> str:
    if name not in query:
        raise ValueError(f"the query needs {name}=")
    return query[name]


def _number(query: QueryParams, name: str) -> int:
    text = _required(query, name)
    if not text.isdecimal():
        raise ValueError(f"{name} must be a whole number, not {text!r}")
    return int(text)


def _json(body: object, status: int = 200) -> Response:
    return Response(orjson.dumps(body), status, media_type="application/json")
