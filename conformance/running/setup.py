"""What the kit knows about a subject before it runs any scenario."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conformance.core.profiles import PROFILES, Budget
from conformance.core.subject import Subject
from conformance.sandbox.sandbox import Sandbox

GRACE = 7  # seconds: longer than SQLite's default wait for a lock, so that its error is seen


@dataclass(frozen=True)
class Setup:
    """The subject, and what a first look at it showed."""

    subject: Subject
    kind: str
    scratch: Path
    seed: int = 0
    spec: Any = None  # for storage, fitted to this subject
    samples: tuple[Any, ...] = ()  # as JSON
    target: str | None = None  # loads the subject in a new interpreter
    cannot_fork: str | None = None  # why not
    keeps_files: bool = True  # under `path`, as opposed to in memory or in a server
    shares: bool = False  # it accepts a second handle on one `path`
    packages: tuple[str, ...] = ()  # those that it is built on
    slowest_call: float = 0.0
    rules: Set[str] = frozenset()  # those asked for
    exit_first: bool = False  # stop at the first violation that is not known
    seen_in_trial: Mapping[str, str] = frozendict()  # each rule that broke, and how

    @property
    def budget(self) -> Budget:
        return PROFILES[self.subject.profile]

    @property
    def durable(self) -> bool:
        return self.subject.durability != "none"

    @property
    def why_no_restart(self) -> str | None:
        return None if self.durable else "durability is none"

    @property
    def why_no_kill(self) -> str | None:
        return self.why_no_restart or (self.cannot_fork and f"no child process: {self.cannot_fork}")

    @property
    def why_no_files(self) -> str | None:
        return None if self.keeps_files else "it keeps no data under `path`"

    @property
    def has_second_process(self) -> bool:
        return not self.cannot_fork or self.target is not None

    def at(self, profile: str) -> Setup:
        return replace(self, subject=replace(self.subject, profile=profile))

    def sandbox(self, backend: str, *, real_time: bool = False) -> Sandbox:
        """A search lets time jump, and a finding is confirmed in real time."""
        patience = max(1.0, 20 * self.slowest_call)
        sandbox = Sandbox(self.subject, backend, forked=not self.cannot_fork, patience=patience)
        sandbox.grace, sandbox.virtual_time, sandbox.target = GRACE, not real_time, self.target
        return sandbox
