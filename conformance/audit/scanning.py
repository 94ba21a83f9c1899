"""One pass over each log. The checks that both formats share are here."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from heapq import nsmallest
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from conformance.audit.findings import MOST_KEPT, Audit, Fault, Finding, Objection
from conformance.audit.journal import Journal
from conformance.audit.lines import DEEPEST, REFUSALS, most_entries_in, nests_too_deeply, reread
from conformance.audit.run_log import RunLog
from conformance.audit.searching import reading
from conformance.core.subject import UsageError

LONGEST_LINE = 64 << 20  # characters, of a line that is not an entry
_SAMPLE = 100  # lines that may be read to tell the format
_LAST_BUCKET = 0xFF


def audit_logs(logs: Iterable[Path]) -> Audit:
    audit = Audit()
    for log in logs:
        with reading(log), log.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = _lines(log, file)
            sample, follower = _tell_format(log, lines)
            scan = _Scan(log, follower)
            found = _counted(scan.findings(chain(sample, lines)), audit)
            audit.findings += nsmallest(MOST_KEPT, found)[: MOST_KEPT - len(audit.findings)]
        audit.files += 1
        audit.entries += scan.entries
    return audit


class _Scan:
    """One damaged line is one finding: what it may have held is not reported missing as well."""

    def __init__(self, log: Path, follower: Journal | RunLog) -> None:
        self.entries = 0
        self._finding = partial(Finding, str(log))
        self._follower = follower
        self._highest = 0  # the seq before the last step back
        self._unread = 0  # entries that may have stood in the damage since the last good line
        # The hash of each id and then its line: a set of the ids would take seven times the room.
        self._ids = [array("Q") for _ in range(_LAST_BUCKET + 1 if follower.has_ids else 0)]

    def findings(self, lines: Iterable[str]) -> Iterator[Finding]:
        follower: Any = self._follower
        decode, follow, ids = follower.decoder.decode, follower.follow, self._ids
        run_id, last, entries = None, 0, 0
        for number, line in enumerate(lines, 1):
            try:
                if len(line) > DEEPEST and nests_too_deeply(line):
                    raise RecursionError
                entry = decode(line)
            except REFUSALS:
                if (entry := reread(line, follower.decoder)) is None:
                    continue
                if isinstance(entry, tuple):
                    yield self._discard(number, entry, most_entries_in(line))
                    continue
            entries += 1
            if entry.run_id != run_id:
                if run_id is not None:
                    mixed = f"run {entry.run_id!r:.80} in the log of run {run_id!r:.80}"
                    yield self._discard(number, (Fault.MIXED_RUN_IDS, mixed), 1)
                    continue
                run_id = entry.run_id
            if ids:
                digest = abs(hash(entry.id))
                bucket = ids[digest & _LAST_BUCKET]
                bucket.append(digest)
                bucket.append(number)
            before, last = last, entry.seq
            if (last != before + 1 or self._unread) and (jump := self._jump(before, last)):
                yield self._finding(number, *jump)
                if last == before:
                    continue  # a line written twice is not also a second result
            if objection := follow(entry, number):
                intent_is_lost = last > before + 1 and objection[0] == Fault.RESULT_WITHOUT_INTENT
                if not intent_is_lost:
                    yield self._finding(number, *objection)
        self.entries = entries
        yield from self._repeated_ids()

    def _discard(self, number: int, objection: Objection, entries: int) -> Finding:
        self._unread += entries
        return self._finding(number, *objection)

    def _jump(self, before: int, seq: int) -> Objection | None:
        unread, self._unread = self._unread, 0
        self._highest = max(self._highest, before)
        if any(0 < seq - start <= 1 + unread for start in (before, self._highest)):
            return None
        if seq == 0:
            return Fault.SEQ_REPEAT, "seq is 0, but it counts from 1"
        if seq <= before:
            how = "is repeated" if seq == before else f"comes after {before}"
            return Fault.SEQ_REPEAT, f"seq {seq} {how}"
        missing = f"{before + 1} is" if seq == before + 2 else f"{before + 1} to {seq - 1} are"
        return Fault.SEQ_GAP, f"seq {missing} missing before {seq}"

    def _repeated_ids(self) -> Iterator[Finding]:
        for bucket in filter(None, self._ids):
            digests = bucket[::2]
            if len(set(digests)) == len(digests):
                continue
            first_lines: dict[int, int] = {}
            for digest, number in zip(digests, bucket[1::2], strict=True):
                if (first := first_lines.setdefault(digest, number)) != number:
                    yield self._finding(number, Fault.REPEATED_ID, f"it has the id of line {first}")


def _lines(log: Path, file: TextIO) -> Iterator[str]:
    """An entry may be of any length, but what cannot be one is not read to its end."""
    for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE and not line.endswith("\n"):
            if not re.match(r"\s*{", line):
                problem = (
                    f"{log}:{number} is over {LONGEST_LINE >> 20} MiB long, and no JSON object"
                )
                raise UsageError(f"{problem}: a log has one entry on each line")
            line += file.readline()
        yield line


def _tell_format(log: Path, lines: Iterator[str]) -> tuple[Sequence[str], Journal | RunLog]:
    """By the first good line; failing that, by the name. Also returns the lines that it read."""
    sample = []
    for line in islice(lines, _SAMPLE):
        sample.append(line)
        if line.startswith(("\udcff\udcfe", "\udcfe\udcff", "\x1f\udc8b")):
            raise UsageError(f"{log} is UTF-16 or compressed: give the log as plain UTF-8")
        if len(sample) == 1 and re.match(r"\[\s*({|$)", line):
            raise UsageError(f"{log} is a JSON array: a log has one entry on each line")
        if not isinstance(reread(line, Journal.decoder), tuple | None):
            return sample, Journal()
        if not isinstance(reread(line, RunLog.decoder), tuple | None):
            return sample, RunLog()
    return sample, RunLog() if log.name.endswith(".run.jsonl") else Journal()


def _counted(findings: Iterable[Finding], audit: Audit) -> Iterator[Finding]:
    for finding in findings:
        audit.counts[finding.kind] += 1
        yield finding
