"""A small folder as lines of text, and a name for the way that its data is laid out."""

import base64
import hashlib
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Self

_MOST_BYTES = 64 * 2**20  # on disk, where a database may reserve far more than it uses
_MOST_PACKED = 256 * 2**10
_OWN_NAME = "{path.name}"

_VERSION = rb'(?i:version|format|"v)"?\s?[:=]\s?"?v?\d{1,3}\b'
_TEXT_WORDS = re.compile(_VERSION + rb"|\b(?![a-fA-F]+\b)[A-Za-z_]{2,}\b")
# Random bytes beside a word would lengthen it, so only delimited ones count.
_BINARY_WORDS = re.compile(_VERSION + rb'|"[A-Za-z_]{2,}":|CREATE [ -~\s]*?\)')


class TooLarge(Exception):
    pass


@dataclass(frozen=True)
class Folder:
    folders: list[str] = field(default_factory=list)
    text: dict[str, list[str]] = field(default_factory=dict)
    binary: dict[str, list[str]] = field(default_factory=dict)  # zlib, then base 64

    def __post_init__(self) -> None:
        for name in (*self.folders, *dict(self._files())):
            if PurePath(name).anchor or ".." in PurePath(name).parts:
                raise ValueError(f"the sample file {name!r} lies outside its folder")

    @classmethod
    def pack(cls, path: Path) -> Self:
        entries = sorted(path.rglob("*"))
        if sum(entry.lstat().st_size for entry in entries) > _MOST_BYTES:
            raise TooLarge(f"it takes more than {_MOST_BYTES // 2**20} MiB")
        packed = cls()
        for entry in entries:
            name = entry.relative_to(path).as_posix().replace(path.name, _OWN_NAME)
            if entry.is_dir():
                packed.folders.append(name)
            elif entry.is_file():
                packed._add(name, entry.read_bytes())
        if len(repr(packed)) > _MOST_PACKED:
            raise TooLarge(f"it would add more than {_MOST_PACKED // 2**10} KiB to the lock")
        return packed

    def unpack(self, path: Path) -> None:
        for name in self.folders:
            (path / name.replace(_OWN_NAME, path.name)).mkdir(parents=True, exist_ok=True)
        for name, data in self._files():
            (path / name.replace(_OWN_NAME, path.name)).write_bytes(data)

    def layout(self, twin: Folder) -> str:
        """A digest of the words that two writings of the same data share.

        Ids, times and checksums drop out, so it changes with the format and not with the day.
        """
        shared = sorted(self._words() & twin._words())
        return hashlib.sha256(b"\0".join(shared)).hexdigest()[:8]

    def _add(self, name: str, data: bytes) -> None:
        text = data.decode(errors="replace")
        if "\0" in text or "\ufffd" in text:
            encoded = base64.encodebytes(zlib.compress(data, 9))
            self.binary[name] = encoded.decode().splitlines()
        else:
            self.text[name] = text.split("\n")

    def _files(self) -> Iterator[tuple[str, bytes]]:
        for name, lines in self.text.items():
            yield name, "\n".join(lines).encode()
        for name, lines in self.binary.items():
            try:
                yield name, zlib.decompress(base64.b64decode("".join(lines)))
            except zlib.error as error:
                raise ValueError(f"the sample file {name!r} cannot be unpacked: {error}") from None

    def _words(self) -> set[bytes]:
        words = set()
        for name, data in self._files():
            pattern = _TEXT_WORDS if name in self.text else _BINARY_WORDS
            words |= {re.sub(r"(?<!v)\d+", "#", name).encode(), *pattern.findall(data)}
        return words
