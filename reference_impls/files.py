"""File names for ids, who may read new files, and writes that survive a power cut."""

import errno
import hashlib
import os
import re
import sys
from pathlib import Path
from urllib.parse import unquote

_UNSAFE = re.compile(rb"[^a-z0-9_-]")  # capitals too: many file systems ignore case
_LONGEST_NAME = 200


def file_name(identifier: str) -> str:
    """A name that no other id has, and that cannot point outside its folder."""
    raw = identifier.encode("utf-8", "surrogatepass")
    name = _UNSAFE.sub(lambda found: b"%%%02X" % found[0][0], raw).decode() or "%"
    if len(name) > _LONGEST_NAME:
        return f"{name[:100]}+{hashlib.sha256(raw).hexdigest()}"
    return name


def identifier_of(name: str) -> str | None:
    """The id that has this `file_name`, if the name tells."""
    identifier = unquote(name)
    return identifier if file_name(identifier) == name else None


def file_mode(*, shared: bool) -> int:
    """For a new file. Runs hold prompts and tool output, so only sharing leaves it to the umask."""
    return 0o666 if shared else 0o600


def sync(descriptor: int) -> None:
    """Put a file on the disk. On macOS, `fsync` stops at the drive's own cache."""
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno != errno.ENOTSUP:  # a network volume has only fsync
                raise
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` durable. Syncing a file does not save its name."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path, *, shared: bool) -> None:
    """Create `folder` and any missing parents, durably."""
    if folder.is_dir():
        return
    make_folder(folder.parent, shared=shared)
    folder.mkdir(0o777 if shared else 0o700, exist_ok=True)
    sync_folder(folder.parent)
