"""What an audit found."""

import json
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

SCHEMA_VERSION = 1
MOST_KEPT = 10_000  # findings past this many are only counted


class Fault(StrEnum):
    SEQ_GAP = "seq-gap"
    SEQ_REPEAT = "seq-repeat"
    TORN_LINE = "torn-line"
    JOINED_LINES = "joined-lines"
    BAD_ENVELOPE = "bad-envelope"
    MIXED_RUN_IDS = "mixed-run-ids"
    REPEATED_ID = "repeated-id"
    RESULT_WITHOUT_INTENT = "result-without-intent"
    STEP_AFTER_END = "step-after-end"


Objection = tuple[Fault, str]  # to one line


class Finding(NamedTuple):
    file: str
    line: int
    kind: Fault
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.kind}: {self.message}"


@dataclass
class Audit:
    files: int = 0
    entries: int = 0
    counts: Counter[Fault] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)  # the first ones, by file and line
    skipped: dict[str, str] = field(default_factory=dict)  # the reason, by path

    @property
    def ok(self) -> bool:
        return not self.counts

    def as_json(self) -> str:
        fields = {
            "schema_version": SCHEMA_VERSION,
            "ok": self.ok,
            "files": self.files,
            "entries": self.entries,
            "total_findings": self.counts.total(),
            "counts": self.counts,
            "skipped": self.skipped,
            "findings": [finding._asdict() for finding in self.findings],
        }
        return json.dumps(fields, indent=2) + "\n"
