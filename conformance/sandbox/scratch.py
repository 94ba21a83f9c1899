"""Where subjects keep their data during a check."""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

_MEMORY = Path("/dev/shm")
_NESTING = ("x", "x")  # with the folder above them, absorbs more ".." than any generated id holds


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """In memory if there is room and TMPDIR is unset, since a real disk only slows `fsync`."""
    roomy = os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free > 2**30
    parent = _MEMORY if roomy and "TMPDIR" not in os.environ else None
    folder = tempfile.TemporaryDirectory(
        prefix="conformance-", dir=parent, ignore_cleanup_errors=True
    )
    with _removed_if_we_die(folder.name), folder:
        yield Path(folder.name).resolve()


@contextmanager
def _removed_if_we_die(folder: str) -> Iterator[None]:
    """A signal may end this process with no unwinding. A shell that outlives it sees its pipe
    close once we and all our forks are gone."""
    command = ["/bin/sh", "-c", 'read -r _; command -p rm -rf -- "$0"', folder]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as janitor:
        try:
            yield
        finally:
            janitor.kill()


def new_path(scratch: Path) -> Path:
    name = f"c{secrets.token_hex(8)}"
    path = scratch.joinpath(name, *_NESTING, name)
    for folder in (*reversed(path.parents[: len(_NESTING) + 1]), path):
        folder.mkdir()
    return path


def strays(path: Path) -> list[str]:
    """What has appeared beside or above `path`, relative to it."""
    chain = [path, *path.parents[: len(_NESTING) + 1]]
    return [
        os.path.relpath(folder / name, path)
        for inner, folder in pairwise(chain)
        for name in os.listdir(folder)
        if name != inner.name
    ]


def remove(path: Path) -> None:
    shutil.rmtree(path.parents[len(_NESTING)], ignore_errors=True)
