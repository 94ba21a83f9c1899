import linecache
import sys
from pathlib import Path
from types import ModuleType

import pytest

from conformance.gate import seam_changes, surface
from conformance.gate.notices import Weight

PORTS = '''
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, List, NamedTuple, Optional, Protocol, TypedDict

from pydantic import BaseModel

from conformance.seams import Json, Message, Record

if TYPE_CHECKING:
    from decimal import Decimal

class Status(StrEnum):
    OK = "ok"

@dataclass
class _Line:
    text: str

@dataclass
class Step:
    lines: list[_Line]
    status: Status
    schema_version: int = 1

@dataclass
class Request:
    limit: int | None = None
    tags: list[str] = field(default_factory=list)

Key = tuple[str, int]

class Row(TypedDict):
    seq: int

class Pair(NamedTuple):
    left: int

class Receipt(BaseModel):
    total: int
    schema_version: int = 4

class Closable(Protocol):
    def close(self) -> None: ...

class Store(Closable, Protocol):
    name: str

    def read(self, run_id: str) -> "Sequence[Step]":
        """The steps."""

    def cost(self, each: Callable[[Step], None]) -> "Decimal | None": ...

class Sink(ABC):
    @abstractmethod
    def _deliver(self, step: Step) -> None: ...
'''


@pytest.fixture
def review(monkeypatch):
    def describe(source):
        monkeypatch.setitem(sys.modules, "ports", ModuleType("ports"))
        sys.modules["ports"].__file__ = "ports.py"
        Path("ports.py").write_text(source)
        linecache.clearcache()
        exec(source, vars(sys.modules["ports"]))
        return surface.describe(sys.modules["ports"])

    def review(*edits):
        changed = PORTS
        for old, new in edits:
            assert old in changed
            changed = changed.replace(old, new, 1)
        return list(seam_changes.review("ports", describe(PORTS), describe(changed)))

    return review


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    name: str\n", "    name: str\n    def flush(self): ...\n", "added flush"),
        ("    name: str\n", "    name: str\n    def __len__(self): ...\n", "added __len__"),
        ("def read", "def _read", "removed read"),
        ("run_id: str", "run_id: int", "now: def(self, run_id: int)"),
        ("run_id: str", "*, run_id: str", "changed read"),
        ("Decimal | None", "Decimal", "changed cost"),
        ("[[Step], None]", "[[Step], bool]", "changed cost"),
        ("def read", "async def read", "read turned async"),
        ("def close", "async def close", "implements Store"),
        ("    def close", "    @property\n    def close", "now: property def"),
        ("name: str", "name: bytes", "changed name"),
        ("def _deliver", "async def _deliver", "implements Sink"),
        ("class Sink", "class Drain", "protocol Sink was removed"),
        ("limit: int | None = None", "limit: int | None", "builds or reads a Request"),
        ("tuple[str, int]", "tuple[str, str]", "alias Key changed"),
        ("seq: int", "seq: str", "data Row changed"),
        ("left: int", "left: int = 0", "data Pair changed"),
        ('OK = "ok"', 'OK = "OK"', "dispatches on Status"),
        ('OK = "ok"', 'OK = "ok"\n    NO = "no"', "enum Status changed without a new schema_v"),
        ("status: Status", "state: Status", "data Step changed without a new schema_version"),
        ("text: str", "text: bytes", "Raise schema_version in Step"),
        ("total: int", "total: float", "Raise schema_version in Receipt"),
        ("class Row", "class Note:\n    schema_version: int\nclass Row", "data Note is new"),
    ],
)
def test_breaking_changes(review, old, new, message):
    notices = review((old, new))
    assert message in "\n".join(str(each) for each in notices if each.weight == Weight.CHANGE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\nfrom abc", "from __future__ import annotations\nfrom abc"),
        ("int | None", "Optional[int]"),
        ("int | None", "None | int"),
        ("list[_Line]", 'List["_Line"]'),
        ('"Sequence[Step]"', "Sequence[Step]"),
        ("from conformance.seams import Json, Message, Record", ""),
        ("The steps.", "All of the steps."),
        ("    text: str\n", "    text: str\n    def shout(self): ...\n"),
        ("    name: str\n", "    name: str\n    def _helper(self): ...\n"),
        ("class Row", "LIMIT = 3\ndef helper(): ...\nclass Row"),
    ],
)
def test_changes_that_break_nobody(review, old, new):
    assert review((old, new)) == []


def test_a_new_version_needs_only_approval(review):
    notices = review(("text: str", "text: bytes"), ("int = 1", "int = 2"))
    assert [each.what for each in notices] == ["data Step changed", "data _Line changed"]
    assert all("stored Step records" in each.affects for each in notices)


def test_a_new_type_only_warns(review):
    (notice,) = review(("class Row", "class Other(Protocol):\n    def go(self): ...\nclass Row"))
    assert (notice.weight, notice.what) == (Weight.WARNING, "not yet watched: protocol Other")
