"""Who gets an answer. The secret is the first part of every path.

A cookie would also go to every other port of this machine, where another user may be listening.
"""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_REFUSAL = (
    "This address lacks the Timeline's secret, which is new at each start. Open the address "
    "that the server printed. With make_app, that is /<app.state.token>/."
)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def checked_token(token: str | None) -> str:
    """A new secret, or the given one if it is fit to be one."""
    if token is None:
        return secrets.token_urlsafe(24)
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,}", token):
        raise ValueError(
            "a token is 16 or more letters, digits, - or _: make one with secrets.token_urlsafe()"
        )
    return token


class RequireToken:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        allowed = scope["type"] == "lifespan" or self._has_token(scope)
        await (self._app if allowed else PlainTextResponse(_REFUSAL, 403))(scope, receive, send)

    def _has_token(self, scope: Scope) -> bool:
        path = scope["path"].removeprefix(scope.get("root_path", ""))  # it may be mounted
        given = path.removeprefix("/").partition("/")[0]
        return secrets.compare_digest(given.encode(errors="replace"), self._token)


class AddProtectiveHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, receive, send_with_headers)
