"""Replaying a trace on the model file system, and cutting the power after each call."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from conformance.engine.stage import KitError
from conformance.faults import disk
from conformance.faults.power.filesystem import File, Filesystem, Folder, Image, Node
from conformance.faults.power.strace import MARK, Syscall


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
            raise KitError(f"{name} is written in a way that strace does not show, such as mmap")
    return list(found.values())


class _Replay:
    def __init__(self, path: Path) -> None:
        self.files = Filesystem()
        self._path = str(path)
        self._open: dict[int, _Open] = {}

    def apply(self, call: Syscall) -> str | None:
        """Returns the name of what it changed or synced, if anything."""
        if call.name in ("openat", "open", "creat"):
            return self._open_file(call)
        if call.name in ("sync", "syncfs"):
            self.files.sync_all()
            return "everything"
        if call.name.startswith(("rename", "link", "unlink", "mkdir", "rmdir", "truncate")):
            return self._by_name(call)
        opened = self._open.get(call.number(0))
        return self._by_descriptor(call, opened) if opened else None

    def _open_file(self, call: Syscall) -> str | None:
        self._open.pop(call.returned, None)
        flags = "O_TRUNC" if call.name == "creat" else " ".join(call.args[1:])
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
        else:
            positioned = call.name.startswith("p")
            offset = call.number(-1) if positioned else opened.offset
            offset = file.size if "O_APPEND" in opened.flags else offset
            file.write(offset, call.data[: call.returned])
            opened.offset = opened.offset if positioned else offset + call.returned
            if "SYNC" in opened.flags:
                file.sync()

    def _place(self, path: str) -> tuple[Folder, str] | None:
        if not path.startswith(self._path + os.sep):
            return None
        *folders, name = path[len(self._path) + 1 :].split(os.sep)
        node: Node | None = self.files.root
        for folder in folders:
            node = node.current.get(folder) if isinstance(node, Folder) else None
        return (node, name) if isinstance(node, Folder) else None
