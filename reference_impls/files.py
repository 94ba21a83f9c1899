"""File names for ids, and folders that survive a power cut."""

import hashlib
import os
import re
from pathlib import Path

_UNSAFE = re.compile(rb"[^a-z0-9_-]")  # capitals too: many file systems ignore case
_LONGEST_NAME = 200


def file_name(identifier: str) -> str:
    """A name that no other id has, and that cannot point outside its folder."""
    raw = identifier.encode("utf-8", "surrogatepass")
    name = _UNSAFE.sub(lambda found: b"%%%02X" % found[0][0], raw).decode() or "%"
    if len(name) > _LONGEST_NAME:
        return f"{name[:100]}+{hashlib.sha256(raw).hexdigest()}"
    return name


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` durable. Syncing a file does not save its name."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Create `folder` and any missing parents, durably."""
    if folder.is_dir():
        return
    make_folder(folder.parent)
    folder.mkdir(exist_ok=True)
    sync_folder(folder.parent)
