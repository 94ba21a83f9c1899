"""A subject and its options, validated once for the command, pytest, Python and the gate."""

import dataclasses
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conformance.core import passwords, servers
from conformance.core.kinds import KINDS
from conformance.core.profiles import PROFILES
from conformance.core.rules import RULES

type Factory = Callable[..., Any]

BACKENDS = ("asyncio", "trio")
DURABILITIES = ("none", "process", "power")


class UsageError(ValueError):
    """An option is wrong, or the subject cannot be loaded or opened. The message has the fix."""


def require_choice(what: str, value: object, choices: Collection[str], within: str = "") -> None:
    if isinstance(value, str) and value in choices:
        return
    close = get_close_matches(str(value), choices, n=1)
    fix = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"
    place = f" in {within}" if within else ""
    raise UsageError(f"unknown {what} {value!r}{place}: {fix}")


@dataclass(frozen=True)
class Subject:
    """A factory, and how to check what it makes. docs/using.md describes each option."""

    factory: Factory
    _: KW_ONLY
    kind: str | None = None
    like: type | None = None
    thread_safe: bool = False
    durability: str = "process"
    backends: Sequence[str] | None = None
    known: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    samples: Any = None
    variants: Sequence[Factory] = ()
    read_back: Callable[[Path], Any] | None = None
    cleanup: Callable[..., Any] | None = None
    server: str | None = field(default=None, repr=False)  # it may hold a password
    crash_server: Callable[[], Any] | str | None = None
    host: Factory | None = None
    profile: str = "default"
    seed: int | None = None

    if not TYPE_CHECKING:

        def __new__(cls, *factory, **options):
            for name in options:
                require_choice("option", name, [each.name for each in dataclasses.fields(cls)])
            return super().__new__(cls)

    def __post_init__(self) -> None:
        if not callable(self.factory):
            name = type(self.factory).__name__
            raise UsageError(f"expected a factory, not a {name}: write `lambda path: {name}(...)`")
        if self.kind is not None:
            require_choice("kind", self.kind, KINDS)
        require_choice("durability", self.durability, DURABILITIES)
        require_choice("profile", self.profile, PROFILES)
        if self.seed is not None and type(self.seed) is not int:
            raise UsageError(f"seed must be an integer, not {self.seed!r}")
        self._validate_like()
        self._validate_backends()
        self._validate_known()
        self._validate_functions()
        self._validate_server()

    def reasons_known(self, rule: str, backend: str) -> Sequence[str]:
        """One for each fault that has been accepted under this rule."""
        reasons = self.known.get(f"{rule}[{backend}]") or self.known.get(rule, ())
        return [reasons] if isinstance(reasons, str) else reasons

    def connected_to(self, url: str) -> Subject:
        """The same subject, with `url` given to each of its functions that takes `server`."""

        def bound(function: Any) -> Any:
            takes_it = function and servers.takes_server(function)
            return partial(function, server=url) if takes_it else function

        functions = {n: bound(getattr(self, n)) for n in ("factory", "cleanup", "read_back")}
        variants = [bound(each) for each in self.variants]
        return dataclasses.replace(self, server=url, variants=variants, **functions)

    def _validate_server(self) -> None:
        """A plain name is left for pytest, where it is a fixture's."""
        if self.server is not None and not isinstance(self.server, str):
            raise UsageError(f"server is a URL as text, not a {type(self.server).__name__}")
        if self.server is not None and not self.server.isidentifier():
            if problem := servers.problem_with(self.server):
                raise UsageError(problem)
            passwords.keep_secret(self.server)
        if not (isinstance(self.crash_server, str | None) or callable(self.crash_server)):
            raise UsageError("crash_server must be a function that takes no arguments")

    def _validate_like(self) -> None:
        if self.like is None and self.kind == "like":
            raise UsageError("name the model: pass like=YourClass, or --like module:YourClass")
        if self.like is not None and not isinstance(self.like, type):
            name = type(self.like).__name__
            raise UsageError(f"like is a class, not a {name}: pass the class itself, uncalled")
        if self.like is not None and self.kind not in (None, "like"):
            raise UsageError(f"like is a protocol of your own: leave out kind={self.kind!r}")
        if type(self.thread_safe) is not bool:
            raise UsageError(f"thread_safe is True or False, not {self.thread_safe!r}")

    def _validate_backends(self) -> None:
        if self.backends is None:
            return
        if not isinstance(self.backends, list | tuple | set) or not self.backends:
            raise UsageError(f"backends is a list such as ['asyncio'], not {self.backends!r}")
        for backend in self.backends:
            require_choice("back end", backend, BACKENDS)

    def _validate_known(self) -> None:
        if not isinstance(self.known, Mapping):
            raise UsageError("known maps each rule to a reason: known={'no-hang': 'why'}")
        for entry, reason in self.known.items():
            scoped = re.fullmatch(r"(.*)\[(.*)\]", str(entry))
            require_choice("rule", scoped[1] if scoped else entry, RULES, within="known")
            if scoped:
                require_choice("back end", scoped[2], BACKENDS, within="known")
            reasons = reason if isinstance(reason, list | tuple) and reason else [reason]
            if not all(isinstance(each, str) and each.strip() for each in reasons):
                raise UsageError(f"known[{entry!r}] needs a reason as text, or a list of reasons")

    def _validate_functions(self) -> None:
        if not isinstance(self.variants, list | tuple) or not all(map(callable, self.variants)):
            raise UsageError("variants is a list of factories, each taking `path`")
        for name in ("read_back", "cleanup", "host"):
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                raise UsageError(f"{name} must be a function that takes `path`")


def as_subject(target: Subject | Factory, **options: Any) -> Subject:
    """`options` override those of a `Subject`."""
    if isinstance(target, Subject):
        return dataclasses.replace(target, **options)
    return Subject(target, **options)
