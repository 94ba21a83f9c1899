"""What is on the disk, and what is only in the kernel's cache, as POSIX promises it.

Syncing a file saves its data, and syncing a folder saves its names. Neither saves the other.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

Image = dict[str, bytes | None]  # a relative path to its content, or to `None` for a folder
Write = tuple[int, bytes | None]  # an offset, and the data; `None` sets the length

_SECTOR = 512


@dataclass(eq=False)
class File:
    durable: bytes = b""
    pending: list[Write] = field(default_factory=list)
    size: int = 0

    def write(self, offset: int, data: bytes | None) -> None:
        self.pending.append((offset, data))
        self.size = offset if data is None else max(self.size, offset + len(data))

    def sync(self) -> None:
        self.durable, self.pending = self.after(self.pending), []

    def after(self, writes: list[Write]) -> bytes:
        content = bytearray(self.durable)
        for offset, data in writes:
            content += bytes(max(offset - len(content), 0))
            content[offset : None if data is None else offset + len(data)] = data or b""
        return bytes(content)


@dataclass(eq=False)
class Folder:
    durable: dict[str, Node] = field(default_factory=dict)
    current: dict[str, Node] = field(default_factory=dict)


type Node = File | Folder
Naming = list[tuple[Folder, str, Node | None]]  # entries that change at once, as in a rename


def _torn(file: File) -> list[Write]:
    """The last write stops half way: anywhere in new space, but old data goes by sectors."""
    *earlier, (offset, data) = file.pending
    cut = offset + len(data or b"") // 2
    if offset < len(file.durable):
        cut = max(cut - cut % _SECTOR, offset)
    return [*earlier, (offset, data[: cut - offset])] if data else earlier


def _clipped(file: File) -> list[Write]:
    """The last write lacks its final byte, such as a newline. Only new space ends mid-sector."""
    *earlier, (offset, data) = file.pending
    return [*earlier, (offset, data[:-1])] if data and offset >= len(file.durable) else file.pending


def _zeroed(file: File) -> list[Write]:
    return [(file.size, None)]


def _holed(file: File) -> list[Write]:
    """The end of the last write arrives, and its beginning does not."""
    *earlier, (offset, data) = file.pending
    if not data:
        return file.pending[-1:]
    kept = _torn(file)[-1][1] or b""
    return [*earlier, (offset + len(kept), data[len(kept) :])]


_FATES: dict[str, Callable[[File], list[Write]]] = {
    "dropped": lambda file: [],
    "kept": lambda file: file.pending,
    "torn": _torn,
    "kept, all but the last byte": _clipped,
    "zeroed": _zeroed,
    "kept with a hole": _holed,
    "kept, all but the first": lambda file: file.pending[1:],
}


class Filesystem:
    def __init__(self) -> None:
        self.root = Folder()
        self._namings: list[Naming] = []

    def name(self, *entries: tuple[Folder, str, Node | None]) -> None:
        for folder, name, node in entries:
            _put(folder.current, name, node)
        self._namings.append(list(entries))

    def sync(self, node: Node) -> None:
        if isinstance(node, File):
            node.sync()
            return
        for naming in [n for n in self._namings if any(entry[0] is node for entry in n)]:
            self._namings.remove(naming)
            for folder, name, target in naming:
                _put(folder.durable, name, target)

    def sync_all(self) -> None:
        for node in [self.root, *self._nodes(len(self._namings)).values()]:
            self.sync(node)

    def as_cached(self) -> Image:
        return _image(self._nodes(len(self._namings)), lambda file: file.pending)

    def after_power_loss(self) -> Iterator[tuple[str, Image]]:
        """Each disk that a cut now could leave, and how, in words."""
        total = len(self._namings)
        for kept in dict.fromkeys([total, 0, max(total - 1, 0), total // 2]):
            nodes = self._nodes(kept)
            names = "" if kept == total else f", and {total - kept} unsynced name change(s) lost"
            dirty = {path: n for path, n in nodes.items() if isinstance(n, File) and n.pending}
            for fate, survivors in _FATES.items() if dirty else [("", _FATES["kept"])]:
                how = f"unsynced writes {fate}" if dirty else "all data synced"
                yield how + names, _image(nodes, survivors)
            for path, fate in product(dirty if len(dirty) > 1 else (), ("dropped", "torn")):
                image = _image(nodes, _FATES["kept"])
                image[path] = dirty[path].after(_FATES[fate](dirty[path]))
                yield f"unsynced writes to {path} {fate}{names}", image

    def _nodes(self, namings_kept: int) -> dict[str, Node]:
        entries: dict[Folder, dict[str, Node]] = {}
        for naming in self._namings[:namings_kept]:
            for folder, name, node in naming:
                _put(entries.setdefault(folder, dict(folder.durable)), name, node)

        def walk(folder: Folder, prefix: str) -> Iterator[tuple[str, Node]]:
            for name, node in entries.get(folder, folder.durable).items():
                yield prefix + name, node
                if isinstance(node, Folder):
                    yield from walk(node, f"{prefix}{name}/")

        return dict(walk(self.root, ""))


def restore(image: Image, path: Path) -> None:
    for name, content in image.items():
        if content is None:
            (path / name).mkdir()
        else:
            (path / name).write_bytes(content)


def _image(nodes: dict[str, Node], survivors: Callable[[File], list[Write]]) -> Image:
    def content(file: File) -> bytes:
        writes = survivors(file) if file.pending else []
        return file.after(writes) if writes else file.durable

    return {path: content(node) if isinstance(node, File) else None for path, node in nodes.items()}


def _put(entries: dict[str, Node], name: str, node: Node | None) -> None:
    if node is None:
        entries.pop(name, None)
    else:
        entries[name] = node
