"""Seeing what a subject does to its files, and running out of room for it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from conformance.sandbox.guest import Guest

IO_COUNTERS = Path("/proc/self/io")


def sizes(path: Path) -> dict[str, int]:
    """Each file under `path`, by its relative name, in order."""
    found = {}
    for folder, _, names in os.walk(path):
        for file in (os.path.join(folder, name) for name in names):
            with suppress(OSError):  # another thread may just have removed it
                found[file[len(str(path)) + 1 :]] = os.stat(file).st_size
    return dict(sorted(found.items()))


def bytes_moved() -> tuple[int, int]:
    """Read and written by this process so far, in any thread or library. Zeros without Linux."""
    try:
        fields = IO_COUNTERS.read_bytes().split()
    except OSError:
        return 0, 0
    return int(fields[1]), int(fields[3])


async def limit_files(guest: Guest, size: int | None) -> None:
    """A write that would take any file past `size` is cut short there, and the next one fails."""
    import resource

    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (hard if size is None else size, hard))


def telling_cuts(added: bytes) -> Iterator[int]:
    """How many of these bytes to let through: the places where a cut does the most harm first."""
    yield from (len(added) - 1, len(added) // 2, 0, 1, len(added) - 2)
    yield from [index for index, byte in enumerate(added) if 0x80 <= byte < 0xC0][:1]
    yield from [index + 1 for index, byte in enumerate(added[:-1]) if byte == 0x0A][:2]
    yield from range(0, len(added), max(len(added) // 200, 1))
