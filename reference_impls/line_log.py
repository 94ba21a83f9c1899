"""An append-only file of JSON lines numbered by `seq`, under the file store and the journal.

Nothing is cached, so any number of threads and processes can share a file; `flock` takes turns
among them. An append reads only the last line, and a page is found by bisection. All of it blocks.
"""

import json
import os
from bisect import bisect_right
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from reference_impls.files import file_mode, make_folder, sync, sync_folder

Entry = dict[str, Any]

_CHUNK, _LARGE_CHUNK = 4096, 1 << 20
NOT_AN_ENTRY = "a line is not a JSON object with a seq"
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 19
_CUT_SHORT = "the file was cut short while it was being read"


class DamagedLog(ValueError):
    """A log holds something that no crash could have left. The file is not changed."""


def append(path: Path, line_for: Callable[[int], bytes], *, shared: bool) -> None:
    """Durably add the line that `line_for` makes for the next `seq`. It may raise to refuse."""
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
    try:
        descriptor = os.open(path, flags, file_mode(shared=shared))
    except FileNotFoundError:
        make_folder(path.parent, shared=shared)
        descriptor = os.open(path, flags, file_mode(shared=shared))
    with _locked(descriptor, exclusive=True):
        log = LineLog(path, descriptor)
        log.write(line_for(log.last_seq + 1) + b"\n")


@contextmanager
def reading(path: Path) -> Iterator[LineLog | None]:
    """The log as it stands, or `None` if there is none. Writers wait meanwhile."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # or a FIFO would hang it
    except FileNotFoundError:
        yield None
        return
    with _locked(descriptor, exclusive=False):
        yield LineLog(path, descriptor)


def first_entry(path: str) -> Entry | None:
    """`None` if there is none yet. It takes no lock, since a whole first line never changes."""
    with open(path, "rb", buffering=_CHUNK) as file:
        line = next(filter(_has_content, file), b"")
        entry = _parse(line.rstrip(b"\0"))
        if entry is None and not (_is_torn(line) and not file.read(1)):
            raise DamagedLog(f"{path}: {NOT_AN_ENTRY}")
    return entry


def every_line(path: Path) -> Iterator[tuple[int, Entry | None]]:
    """Each line's number and entry, with `None` for damage. A torn tail is left out."""
    descriptor = os.open(path, os.O_RDONLY)
    with _locked(descriptor, exclusive=False), open(descriptor, "rb", closefd=False) as file:
        for number, line in enumerate(file, 1):
            intact = line.rstrip(b"\0")
            if _has_content(intact) and (file.peek(1) or not _is_torn(intact)):
                yield number, _parse(intact)


@contextmanager
def _locked(descriptor: int, *, exclusive: bool) -> Iterator[None]:
    import fcntl  # here, so that the rest of the package also loads on Windows

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
        os.close(descriptor)


class LineLog:
    """An open, locked log. A torn tail is invisible, and the next write removes it."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self._path = path
        self._descriptor = descriptor
        self._size = self._end = os.fstat(descriptor).st_size
        self._lacks_newline = False
        self.last_seq = self._find_end()

    def after(self, seq: int) -> Iterator[Entry]:
        """The entries past `seq`, oldest first."""
        for offset, line in self._lines_from(self._offset_of(seq + 1)):
            seq += 1
            yield self._entry(offset, line, seq)

    def before(self, seq: int) -> Iterator[Entry]:
        """The entries below `seq`, newest first."""
        seq = min(seq, self.last_seq + 1)
        for offset, line in self._lines_before(self._offset_of(seq)):
            seq -= 1
            yield self._entry(offset, line, seq)
        if seq > 1:
            raise self._damage(0, f"the log starts at seq {seq}")

    def write(self, line: bytes) -> None:
        if self.last_seq == 0:  # before the first line, so that any line implies a durable name
            sync_folder(self._path.parent)
            sync_folder(self._path.parent.parent)
        if self._end < self._size:
            os.ftruncate(self._descriptor, self._end)
            sync(self._descriptor)
        if self._lacks_newline:
            self._write_durably(b"\n")
        self._write_durably(line)

    def _write_durably(self, data: bytes) -> None:
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]
            sync(self._descriptor)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self._end)
            raise
        self._end += len(data)

    def _find_end(self) -> int:
        for offset, line in self._lines_before(self._size):
            intact = line.rstrip(b"\0")
            if self._end == self._size and _is_torn(intact):
                self._end = offset
                continue
            if not line.endswith(b"\n"):
                self._end, self._lacks_newline = offset + len(intact), True
            seq: int = self._entry(offset, intact)["seq"]
            return seq
        return 0

    def _offset_of(self, seq: int) -> int:
        """Where the first entry numbered `seq` or more starts."""
        if seq <= 1:
            return 0
        if seq > self.last_seq:
            return self._end
        return bisect_right(range(self._end), seq, key=self._seq_of_next_line)

    def _seq_of_next_line(self, offset: int) -> int:
        """Rises just where each entry starts, which is what makes the bisection find it."""
        self._reader.seek(offset)
        following = next(self._lines_from(offset + len(self._reader.readline())), None)
        seq: int = self._entry(*following)["seq"] if following else self.last_seq + 1
        return seq

    @cached_property
    def _reader(self) -> BinaryIO:
        return open(self._descriptor, "rb", buffering=_CHUNK, closefd=False)

    def _lines_from(self, offset: int) -> Iterator[tuple[int, bytes]]:
        while offset < self._end:
            self._reader.seek(offset)
            line = self._reader.readline(self._end - offset)
            if not line:
                raise self._damage(offset, _CUT_SHORT)
            if _has_content(line):
                yield offset, line
            offset += len(line)

    def _lines_before(self, offset: int) -> Iterator[tuple[int, bytes]]:
        size = _CHUNK
        while offset > 0:
            start = max(offset - size, 0)
            lines = BytesIO(os.pread(self._descriptor, offset - start, start)).readlines()
            if not lines:
                raise self._damage(start, _CUT_SHORT)
            if start > 0:
                del lines[0]  # it may start in the chunk before
            for line in reversed(lines):
                offset -= len(line)
                if _has_content(line):
                    yield offset, line
            size = min(size * 2, _LARGE_CHUNK) if lines else size * 2

    def _entry(self, offset: int, line: bytes, seq: int | None = None) -> Entry:
        entry = _parse(line)
        if entry is None:
            raise self._damage(offset, NOT_AN_ENTRY)
        if seq is not None and entry["seq"] != seq:
            raise self._damage(offset, f"seq {entry['seq']} stands where {seq} belongs")
        return entry

    def _damage(self, offset: int, problem: str) -> DamagedLog:
        number = 1 + sum(
            os.pread(self._descriptor, min(offset - start, _LARGE_CHUNK), start).count(b"\n")
            for start in range(0, offset, _LARGE_CHUNK)
        )
        return DamagedLog(
            f"{self._path}, line {number}: {problem}. Mend that line or restore the file."
        )


def _parse(line: bytes) -> Entry | None:
    try:
        entry = orjson.loads(line.removeprefix(BOM_UTF8))
        if _LONG_NUMBER in line.translate(_DIGITS_AS_ZEROS):
            entry = json.loads(line)  # orjson rounds an integer past 64 bits
    except ValueError, RecursionError:
        return None
    return entry if type(entry) is dict and type(entry.get("seq")) is int else None


def _has_content(line: bytes) -> bool:
    return bool(line.removeprefix(BOM_UTF8).strip())


def _is_torn(last_line: bytes) -> bool:
    """A crash cuts a line short, and a power cut may zero parts of it. Neither joins two."""
    if b'}{"seq":' in last_line:
        return False
    return (b"\0" in last_line or not last_line.endswith(b"\n")) and _parse(last_line) is None
