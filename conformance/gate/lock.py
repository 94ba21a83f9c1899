"""`conformance.lock`: what was approved. It holds no count, time or place, which would not last."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from conformance.core.results import Verdict
from conformance.core.scenario import Scenario, Step
from conformance.core.subject import UsageError, require_choice
from conformance.gate import tables
from conformance.gate.folders import Folder
from conformance.gate.notices import UPDATE

FILE = Path("conformance.lock")
SCHEMA_VERSION = 1

_HEADER = f"# Written by {UPDATE}. To commit a change here is to approve it."
_END = "end"  # an empty last table, since TOML that is cut short still parses

Surface = dict[str, dict[str, str]]  # "protocol Store" to each member's declaration


class DamagedLock(UsageError):
    pass


@dataclass(frozen=True)
class Played:
    steps: list[str]  # each as JSON

    def __post_init__(self) -> None:
        _ = self.scenario  # so that damage shows on reading

    @property
    def scenario(self) -> tuple[Step, ...]:
        return tuple(Step.from_json(json.loads(line)) for line in self.steps)


def step_lines(scenario: Scenario) -> list[str]:
    return [json.dumps(step.to_json()) for step in scenario]


@dataclass(frozen=True)
class KnownFailure(Played):
    player: str
    race: bool = False  # it did not fail every time


@dataclass(frozen=True)
class Sample(Played):
    """What an approved version left under `path` after the steps."""

    stamps: str  # a digest of what the subject chose itself, such as ids and timestamps
    folder: Folder


@dataclass(frozen=True)
class Baseline:
    kind: str
    verdicts: dict[str, str]  # by "rule[backend]"
    parameters: dict[str, str] = field(default_factory=dict)
    # By "rule[backend]", and any further fault of that rule by "rule[backend] 2" and so on.
    known: dict[str, KnownFailure] = field(default_factory=dict)
    samples: dict[str, Sample] = field(default_factory=dict)  # by layout
    versions: dict[str, str] = field(default_factory=dict)  # of what it was built on

    def __post_init__(self) -> None:
        for verdict in self.verdicts.values():
            require_choice("verdict", verdict, [each.value for each in Verdict])


@dataclass(frozen=True)
class Lock:
    schema_version: int
    seams: dict[str, Surface] = field(default_factory=dict)
    subjects: dict[str, Baseline] = field(default_factory=dict)


def read() -> Lock | None:
    """`None` if there is no lock yet."""
    try:
        table = tables.read(FILE)
        version = table.get("schema_version")
        if not (isinstance(version, int) and version > SCHEMA_VERSION):
            return _parse(table)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"cannot read {FILE}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        problem = error if isinstance(error, ValueError) else repr(error)
        raise DamagedLock(f"{FILE} is damaged: {problem}") from None
    raise UsageError(f"a newer seam-conformance wrote {FILE} (version {version}): upgrade")


def write(lock: Lock) -> None:
    text = "\n".join([_HEADER, *tables.lines(asdict(lock)), f"\n[{_END}]\n"])
    draft = FILE.with_suffix(".lock.new")
    try:
        draft.write_text(text, encoding="utf-8", newline="\n")
        draft.replace(FILE)
    except OSError as error:
        raise UsageError(f"cannot write {FILE}: {error.strerror}") from None


def _parse(table: dict[str, Any]) -> Lock:
    if table.pop(_END, None) is None:
        raise ValueError(f"it stops before its last line, [{_END}]")
    lock: Lock = tables.load(Lock, table, "lock")
    return lock
