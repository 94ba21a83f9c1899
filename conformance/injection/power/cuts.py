"""Replaying a trace on the model file system, and cutting the power after each call."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from conformance.injection import disk
from conformance.injection.power.filesystem import File, Filesystem, Folder, Image, Node
from conformance.injection.power.strace import MARK, STARTS, Syscall
from conformance.sandbox.sandbox import KitError

_UNSEEN = "the kit cannot follow mmap, io_uring, splice, or a process that was already running"


@dataclass(frozen=True)
class Cut:
    marks: int  # how many had been made
    where: str
    image: Image


@dataclass
class _Open:
    node: Node
    name: str
    flags: str
    offset: int = 0


def cuts(trace: Iterable[Syscall], path: Path) -> list[Cut]:
    """Each different disk for each number of marks. `path` was empty when the trace began."""
    replay, marks, last = _Replay(path), 0, "the start"
    found: dict[object, Cut] = {}
    contents: dict[bytes | None, bytes | None] = {}  # one copy of each, to keep and to send
    for call in trace:
        if call.name == "write" and call.args[0] == "-1" and call.data == MARK:
            marks += 1
        elif call.returned >= 0 and (effect := replay.apply(call)):
            last = f"{call.name}({effect})"
        else:
            continue
        for how, image in replay.files.after_power_loss():
            image = {name: contents.setdefault(data, data) for name, data in image.items()}
            found.setdefault((marks, *image.items()), Cut(marks, f"after {last}: {how}", image))
    modelled = replay.files.as_cached()
    for name in disk.sizes(path):
        if modelled.get(name) != (path / name).read_bytes():
            raise KitError(f"{name} differs from what the traced system calls wrote: {_UNSEEN}")
    return list(found.values())


class _Replay:
    def __init__(self, path: Path) -> None:
        self.files = Filesystem()
        self._path = str(path)
        self._first_table: dict[int, _Open] = {}  # of the threads that the trace began with
        self._tables: dict[int, dict[int, _Open]] = {}  # the descriptors of each later one
        self._open = self._first_table  # those of the thread whose call is being applied

    def apply(self, call: Syscall) -> str | None:
        """Returns the name of what it changed or synced, if anything."""
        self._open = self._tables.get(call.thread, self._first_table)
        if call.name in STARTS:
            shared = "CLONE_FILES" in " ".join(call.args)
            self._tables[call.returned] = self._open if shared else dict(self._open)
            return None
        if call.name in ("sendfile", "copy_file_range"):
            return self._copy(call)
        if call.name in ("openat", "open", "creat"):
            return self._open_file(call)
        if call.name in ("sync", "syncfs"):
            self.files.sync_all()
            return "everything"
        if call.name.startswith(("rename", "link", "unlink", "mkdir", "rmdir", "truncate")):
            return self._by_name(call)
        if call.name.startswith("dup"):
            self._open.pop(call.returned, None)
        opened = self._descriptor(call, 0)
        return self._by_descriptor(call, opened) if opened else None

    def _descriptor(self, call: Syscall, position: int) -> _Open | None:
        """An `exec` closes descriptors unseen, so strace's own word on each is heeded too."""
        named = call.file(position)
        ours = named is None or named.startswith(self._path)
        return self._open.get(call.number(position)) if ours else None

    def _copy(self, call: Syscall) -> str | None:
        """The data never passes through the process, so the trace does not hold it."""
        # Where the source, its offset and the target are among the arguments.
        source_at, offset_at, target_at = (1, 2, 0) if call.name == "sendfile" else (0, 1, 2)
        source, target = self._descriptor(call, source_at), self._descriptor(call, target_at)
        start = _pointed_to(call.args[offset_at])
        if start is None and source:
            start, source.offset = source.offset, source.offset + call.returned
        if not (target and isinstance(target.node, File) and call.returned):
            return None
        offset = None if call.name == "sendfile" else _pointed_to(call.args[3])
        if source and isinstance(source.node, File):
            content = source.node.after(source.node.pending)
        else:  # such as a template, which is copied from its start
            start = target.offset if start is None else start
            content = _content_of(call.file(source_at))
        _put(target, target.node, content[start:][: call.returned], offset, target.flags)
        return target.name

    def _open_file(self, call: Syscall) -> str | None:
        self._open.pop(call.returned, None)
        flags = "O_TRUNC" if call.name == "creat" else " ".join(call.args[1:])
        if "TMPFILE" in flags and call.opened.startswith(self._path):
            self._open[call.returned] = _Open(File(), "a file with no name", flags)
            return None
        if call.opened == self._path:
            self._open[call.returned] = _Open(self.files.root, ".", flags)
        if not (place := self._place(call.opened)):
            return None
        node = place[0].current.get(place[1])
        changed = node is None or ("O_TRUNC" in flags and isinstance(node, File) and node.size)
        if node is None:
            self.files.name((*place, node := File()))
        elif changed and isinstance(node, File):
            node.write(0, None)
        self._open[call.returned] = _Open(node, place[1], flags)
        return place[1] if changed else None

    def _by_name(self, call: Syscall) -> str | None:
        first, last = self._place(call.paths[0]), self._place(call.paths[-1])
        if call.name == "linkat" and last and (unnamed := self._linked_descriptor(call)):
            self.files.name((*last, unnamed.node))
            return last[1]
        if not (first and last):
            return None
        node = first[0].current.get(first[1])
        if call.name == "truncate" and isinstance(node, File):
            node.write(call.number(1), None)
        elif call.name.startswith("rename"):
            self.files.name((*first, None), (*last, node))
        elif call.name.startswith("link"):
            self.files.name((*last, node))
        else:
            self.files.name((*last, Folder() if call.name.startswith("mkdir") else None))
        return last[1]

    def _linked_descriptor(self, call: Syscall) -> _Open | None:
        """The two ways in which a file made with `O_TMPFILE` is given a name."""
        if "AT_EMPTY_PATH" in call.args[-1]:
            return self._descriptor(call, 0)
        number = re.fullmatch(r"/(?:proc/[\w-]+|dev)/fd/(\d+)", call.paths[0])
        return self._open.get(int(number[1])) if number else None

    def _by_descriptor(self, call: Syscall, opened: _Open) -> str | None:
        node = opened.node
        if call.name in ("fsync", "fdatasync"):
            self.files.sync(node)
            return opened.name
        if call.name == "close":
            del self._open[call.number(0)]
        elif call.name.startswith("dup") or (call.name == "fcntl" and "F_DUPFD" in call.args[1]):
            self._open[call.returned] = opened
        elif call.name in ("lseek", "read"):
            opened.offset = call.returned + (opened.offset if call.name == "read" else 0)
        elif call.name != "fcntl" and isinstance(node, File):
            self._write(call, opened, node)
            return opened.name
        return None

    def _write(self, call: Syscall, opened: _Open, file: File) -> None:
        if call.name == "ftruncate":
            file.write(call.number(1), None)
        elif call.name == "fallocate":
            file.write(
                max(file.size, (call.number(2) + call.number(3)) * (call.args[1] == "0")), None
            )
        elif call.name == "pwritev2":  # it has flags of its own, and -1 for "no offset"
            flags = f"{opened.flags} {call.args[-1]}"
            offset = None if call.number(-2) == -1 else call.number(-2)
            _put(opened, file, call.data[: call.returned], offset, flags)
        else:
            offset = call.number(-1) if call.name.startswith("p") else None
            _put(opened, file, call.data[: call.returned], offset, opened.flags)

    def _place(self, path: str) -> tuple[Folder, str] | None:
        if not path.startswith(self._path + os.sep):
            return None
        *folders, name = path[len(self._path) + 1 :].split(os.sep)
        node: Node | None = self.files.root
        for folder in folders:
            node = node.current.get(folder) if isinstance(node, Folder) else None
        return (node, name) if isinstance(node, Folder) else None


def _put(opened: _Open, file: File, data: bytes, offset: int | None, flags: str) -> None:
    """Without an `offset` the write is at the descriptor's own, and moves it."""
    start = file.size if "_APPEND" in flags else opened.offset if offset is None else offset
    file.write(start, data)
    if offset is None:
        opened.offset = start + len(data)
    if "SYNC" in flags:
        file.sync()


def _pointed_to(argument: str) -> int | None:
    """strace shows a pointer to an offset as `[8]`, `[8] => [12]` or `NULL`."""
    found = re.match(r"\[(\d+)", argument)
    return int(found[1]) if found else None


def _content_of(file: str | None) -> bytes:
    try:
        return Path(file or "").read_bytes()
    except OSError:
        raise KitError(f"data is copied from {file}, which is gone and cannot be read") from None
