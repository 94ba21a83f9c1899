"""A model behind an OpenAI-compatible chat endpoint. It needs the extra `openai`."""

import json
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from html import escape

import anyio
import httpx

from conformance.seams import Json, ModelReply, ModelRequest
from reference_impls.shielding import uninterrupted

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 8.0
_LONGEST_RETRY_AFTER = 120.0  # past this the call fails, and the run can be resumed later
_LONGEST_MESSAGE = 500

# Servers agree on the first of each, and have many words for a normal stop.
_TOO_LONG = {"length", "max_tokens", "model_length"}
_FILTERED = {"content_filter", "safety", "recitation", "sensitive"}
_BROKEN_OFF = {"error", "abort", "insufficient_system_resource"}

_ssl_context = cache(httpx.create_ssl_context)  # loading the certificates is slow


class ModelError(Exception):
    """The endpoint gave no reply. `status` is the HTTP status, if it got that far."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UnusableReply(ModelError):
    """The reply was cut off or filtered, or is a native tool call. `text` is what did arrive."""

    def __init__(self, message: str, status: int | None = None, text: str = "") -> None:
        super().__init__(message, status)
        self.text = text


class OpenAIModel:
    """Posts to `base_url` + `/chat/completions`, with `options` added to each request's body.

    `timeout` bounds each attempt, in seconds. The key is sent as a header and kept out of
    `parameters()` and errors.
    """

    def __init__(
        self,
        *,
        base_url: str,
        model: str,
        api_key: str | None = None,
        options: Mapping[str, Json] | None = None,
        max_retries: int = 2,
        timeout: float = 600.0,
    ) -> None:
        self._url = _endpoint(base_url)
        self._key = (api_key or "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):  # httpx's own error would quote it
            raise ValueError("api_key holds a space, a line break or a non-ASCII character")
        if taken := {"model", "messages", "stream"} & set(options or ()):
            raise ValueError(f"options cannot set {', '.join(sorted(taken))}")
        self._model = model
        self._options = json.dumps(dict(options or {}), sort_keys=True, allow_nan=False)
        self._max_retries = max_retries
        self._timeout = timeout
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        self._client = httpx.AsyncClient(
            headers=headers, verify=_ssl_context(), timeout=httpx.Timeout(None, connect=10)
        )

    def parameters(self) -> Mapping[str, str]:
        return {"url": self._url, "model": self._model, "options": self._options}

    async def call(self, request: ModelRequest) -> ModelReply:
        messages = [{"role": each.role, "content": each.content} for each in request.messages]
        fields = {"model": self._model, "messages": messages, **json.loads(self._options)}
        # A server that refused a lone surrogate would stop the run here on every resume.
        body = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
        retries = 0
        while True:
            answer = await self._post(body)
            if isinstance(answer, httpx.Response) and (reply := self._reply(answer)):
                return reply
            delay = _delay_before_retry(answer, retries)
            if delay is None or retries >= self._max_retries:
                raise self._error(answer, retries + 1)
            await anyio.sleep(delay)
            retries += 1

    async def aclose(self) -> None:
        await uninterrupted(self._client.aclose)

    async def _post(self, body: bytes) -> httpx.Response | str:
        """The response, or why there is none. Not httpx's error, whose request holds the key."""
        try:
            with anyio.fail_after(self._timeout):
                return await self._client.post(self._url, content=body)
        except TimeoutError:
            return f"no reply within {self._timeout:g} s"
        except httpx.RequestError as error:
            return f"{type(error).__name__}: {error}"

    def _reply(self, response: httpx.Response) -> ModelReply | None:
        """A refusal and an empty reply are whole, so the parser judges them."""
        match _json(response) if response.is_success else None:
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                text = message.get("content") or message.get("refusal") or ""
            case _:
                return None
        if not isinstance(text, str):
            return None
        if flaw := _flaw(message, str(choice.get("finish_reason")).lower()):
            problem = f"{self._url} gave a reply that {flaw}"
            raise UnusableReply(problem, response.status_code, _without(self._key, text))
        return ModelReply(content=text)

    def _error(self, answer: httpx.Response | str, attempts: int) -> ModelError:
        status, problem = (
            (None, answer) if isinstance(answer, str) else (answer.status_code, _problem(answer))
        )
        problem = _without(self._key, problem)
        return ModelError(
            f"{self._url} failed on attempt {attempts}: {problem[:_LONGEST_MESSAGE]}", status
        )


def _endpoint(base_url: str) -> str:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(base_url.strip().rstrip("/") + "/chat/completions")
        if url.scheme in ("http", "https") and url.host and not re.search("[@?#]", base_url):
            return str(url)
    raise ValueError(
        "base_url must be like https://host/v1, with no user, password or query: "
        "give a key as api_key"
    )


def _json(response: httpx.Response) -> object:
    try:
        return response.json()
    except ValueError, RecursionError:
        return None


def _flaw(message: Mapping[str, object], finish_reason: str) -> str | None:
    """Why a parser must not see this reply: a lenient one would take any text for the answer."""
    if finish_reason in _TOO_LONG:
        return (
            f"was cut off ({finish_reason}): resume to ask again, or start a new run with a "
            "higher token limit in options or a shorter prompt"
        )
    if finish_reason in _FILTERED:
        return f"was filtered ({finish_reason}): resume to ask again, or change the prompt"
    if finish_reason in _BROKEN_OFF:
        return f"the server broke off ({finish_reason}): resume to ask again"
    if message.get("tool_calls") or message.get("function_call"):
        return (
            "has tool_calls, which the loop cannot pass on: take tools out of options and "
            "describe them in the prompt, or turn off the server's tool parser"
        )
    return None


def _without(key: str, text: str) -> str:
    """Some servers quote a wrong key: as it is, or escaped for JSON, a URL or HTML."""
    return re.sub("".join(map(_spellings, key)), "[key]", text) if key else text


def _spellings(character: str) -> str:
    code = ord(character)
    backslashes = r"\\{0,7}"  # each proxy that wraps the JSON in more JSON adds some
    numbered = rf"{backslashes}u00{code:x}|%{code:x}|&#x0*{code:x};|&#0*{code};"
    return f"(?:(?i:{numbered})|{re.escape(escape(character))}|{backslashes}{re.escape(character)})"


def _problem(response: httpx.Response) -> str:
    match _json(response):
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
            pass
        case _:
            text = f"not a chat completion: {response.text}"
    wait = _retry_after(response.headers)
    advice = "" if wait is None else f", retry after {wait:.0f} s"
    return f"HTTP {response.status_code}{advice}: {text}"


def _delay_before_retry(answer: httpx.Response | str, retries: int) -> float | None:
    """`None` if trying again soon would not help."""
    if isinstance(answer, httpx.Response):
        if not _is_transient(answer):
            return None
        if (asked := _retry_after(answer.headers)) is not None:
            return asked if asked <= _LONGEST_RETRY_AFTER else None
    return min(_FIRST_BACKOFF * 2.0 ** min(retries, 10), _LONGEST_BACKOFF) * random.uniform(0.75, 1)


def _is_transient(response: httpx.Response) -> bool:
    match response.headers.get("x-should-retry"), _json(response):
        case "true", _:
            return True
        case ("false", _) | (_, {"error": {"code": "insufficient_quota"}}):
            return False
    return response.status_code in (408, 409, 429) or response.is_server_error


def _retry_after(headers: httpx.Headers) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(mktime_tz(date) - time.time(), 0)
    return None
