"""The `server` option: a URL with one host and a port. No message here quotes it."""

import inspect
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

NOT_TAKEN = (
    "with the option `server`, the factory must take `server` too, and connect to that URL: "
    "write `def factory(path, server)`"
)

_EXAMPLE = "such as redis://127.0.0.1:6379/0"


def problem_with(url: str) -> str | None:
    """Why the relay cannot stand in for this URL, and what to do about it."""
    try:
        parts = urlsplit(url)
        if "," in parts.netloc.rpartition("@")[2]:
            return "server names several hosts: name only the one that takes the writes"
        # An unescaped "/" in a password would make the user's name pass for the host.
        if parts.scheme and parts.hostname and parts.port and ("@" in url) == ("@" in parts.netloc):
            return None
    except ValueError:
        pass
    return (
        f"server must be a URL with a host and a port, {_EXAMPLE}. "
        "Percent-encode any special characters in its password"
    )


def address_of(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    assert parts.hostname and parts.port
    return parts.hostname, parts.port


def place_of(url: str) -> str:
    """The host and port, as the URL spells them."""
    return urlsplit(url).netloc.rpartition("@")[2]


def moved_to(url: str, place: str) -> str:
    """The same URL, letter for letter, with another host and port."""
    netloc = urlsplit(url).netloc
    return url.replace(f"//{netloc}", f"//{netloc.removesuffix(place_of(url))}{place}", 1)


def takes_server(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind_partial(server=None)
    except TypeError, ValueError:
        return False
    return True


def needs_server(function: Callable[..., Any]) -> bool:
    """Whether it cannot be called without one."""
    parameter = takes_server(function) and inspect.signature(function).parameters.get("server")
    return bool(parameter and parameter.default is parameter.empty)
