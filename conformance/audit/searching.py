"""Finding the logs that some paths stand for."""

import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.core.subject import UsageError

type OnSkip = Callable[[Path, str], None]


def find_logs(paths: Iterable[Path], on_skip: OnSkip = lambda path, reason: None) -> list[Path]:
    """Each file that is named, and the logs anywhere under each folder, once each.

    `on_skip` hears of whatever in a folder might have held a log, and was not read.
    """
    logs: dict[Path, Path] = {}
    for path in paths:
        with reading(path):
            found = sorted(_logs_under(path, on_skip)) if path.is_dir() else [path]
            for log in found:
                logs.setdefault(log.resolve(), log)
        if not found:
            problem = f"{path} holds no events.jsonl or *.run.jsonl"
            raise UsageError(f"{problem}: name a log that is called otherwise")
    return list(logs.values())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot read {error.filename or path}: {error.strerror}") from None


def _logs_under(folder: Path, on_skip: OnSkip) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    visited = set()
    for parent, folders, names in folder.walk(on_error=refuse, follow_symlinks=True):
        if (real := parent.resolve()) in visited:  # links may form a loop
            folders.clear()
            continue
        visited.add(real)
        folders.sort()
        for name in names:
            path = parent / name
            if name == "events.jsonl" or name.endswith(".run.jsonl"):
                if stat.S_ISREG(path.stat().st_mode):
                    yield path
                else:  # opening a FIFO would wait for a writer
                    on_skip(path, "it is not a regular file; name it to read it")
            elif not path.exists() and path.is_symlink():
                on_skip(path, "it is a link that leads nowhere")
