"""Replacing a file through a draft, and removing the drafts that a kill left. All of it blocks."""

import os
import shutil
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

from reference_impls.files import file_mode, make_folder, sync, sync_folder

_DRAFT = "[0-9a-f]" * 32 + ".tmp"  # exact, since other programs may keep files in the folder


def replace_file(path: Path, data: bytes, *, shared: bool) -> None:
    """Write `path` durably, and wholly or not at all. If it exists, it keeps its mode."""
    make_folder(path.parent, shared=shared)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=file_mode(shared=shared))) as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            sync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def remove_drafts(folder: Path) -> None:
    """A `replace_file` that is under way in `folder` fails, and changes nothing."""
    for draft in folder.glob(_DRAFT):
        draft.unlink(missing_ok=True)
