"""Recording a sandbox's system calls."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from conformance.sandbox import processes
from conformance.sandbox.guest import Guest
from conformance.sandbox.sandbox import KitError, Sandbox

MISSING = "it needs strace: install it with `sudo apt-get install strace` or your system's like"
MARK = b"conformance mark"

_PR_SET_PTRACER, _ANYONE = 0x59616D61, -1
_CALLS = (
    "openat ?open ?creat close dup ?dup2 dup3 fcntl read lseek write writev pwrite64 pwritev "
    "pwritev2 sendfile copy_file_range clone ?clone3 ?fork ?vfork "
    "truncate ftruncate fallocate fsync fdatasync sync syncfs ?rename ?renameat renameat2 "
    "?link linkat ?unlink unlinkat ?mkdir mkdirat ?rmdir"
)
STARTS = ("clone", "clone3", "fork", "vfork")  # of a thread or a process
_LINE = re.compile(r"(\w+)\((.*)\) += (\S+)")
_RESUMED = re.compile(r"<\.\.\. \w+ resumed>")
_TEXT = re.compile(r'"([^"]*)"')
_NAMED = re.compile(r"<([^>]*)>")


@dataclass(frozen=True)
class Syscall:
    name: str
    args: list[str]
    result: str
    thread: int = 0

    def file(self, position: int) -> str | None:
        """The path of the descriptor at this position, if strace gave one."""
        found = _NAMED.search(self.args[position])
        return os.fsdecode(_unhex(found[1])) if found else None

    def number(self, position: int) -> int:
        return int(re.split("[<( ]", self.args[position])[0], 0)

    @property
    def returned(self) -> int:
        return int(self.result.partition("<")[0], 0)

    @property
    def data(self) -> bytes:
        return b"".join(_unhex(text) for text in _TEXT.findall(",".join(self.args)))

    @property
    def opened(self) -> str:
        found = _NAMED.search(self.result)
        return os.fsdecode(_unhex(found[1])) if found else ""

    @property
    def paths(self) -> list[str]:
        """Its path arguments, each resolved against the folder descriptor before it."""
        folder, found = os.getcwd(), []
        for arg in self.args:
            if text := _TEXT.match(arg):
                found.append(os.path.normpath(os.path.join(folder, os.fsdecode(_unhex(text[1])))))
            elif named := _NAMED.search(arg):
                folder = os.fsdecode(_unhex(named[1]))
        return found


async def mark(guest: Guest) -> None:
    """Leave a sign in the trace, by a call that fails."""
    with suppress(OSError):
        os.write(-1, MARK)


async def _allow_tracing(guest: Guest) -> None:
    processes.prctl(_PR_SET_PTRACER, _ANYONE)


@contextmanager
def recording(sandbox: Sandbox, file: Path) -> Iterator[None]:
    sandbox.run(_allow_tracing)
    options = (
        f"-f -y -xx -s 16000000 -e raw=read -e signal=none -e trace={','.join(_CALLS.split())}"
    )
    command = ["strace", *options.split(), "-o", str(file), "-p", str(sandbox.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
        try:
            assert tracer.stderr
            if "attached" not in (first_words := tracer.stderr.readline()):
                raise KitError(f"strace may not trace here, so allow ptrace: {first_words.strip()}")
            yield
        finally:
            sandbox.stop()  # strace ends with its tracee
            try:
                tracer.communicate(timeout=5)
            except subprocess.TimeoutExpired:
                tracer.kill()


def syscalls(file: Path) -> Iterator[Syscall]:
    """Those that ended, in that order. Two count as they begin: a `close` frees its number at
    once, and a new process may make calls before its parent has heard of it."""
    texts: list[tuple[str, str]] = []
    unfinished: dict[str, int] = {}  # by thread, the place of its call in `texts`
    with file.open() as lines:
        for line in lines:
            thread, text = line.rstrip().split(maxsplit=1)
            if (begun := text.removesuffix(" <unfinished ...>")) != text:
                if not begun.startswith("close("):
                    unfinished[thread] = len(texts)
                texts.append((thread, f"{begun}) = 0" if begun.startswith("close(") else begun))
            elif not (resumed := _RESUMED.match(text)):
                texts.append((thread, text))
            elif (place := unfinished.pop(thread, None)) is not None:
                whole = thread, texts[place][1] + text[resumed.end() :]
                if whole[1].startswith(STARTS):
                    texts[place] = whole
                else:
                    texts.append(whole)
    for thread, text in texts:
        if (call := _LINE.match(text)) and call[3] != "?":
            yield Syscall(call[1], call[2].split(", "), call[3], int(thread))


def _unhex(text: str) -> bytes:
    return bytes.fromhex(text.replace("\\x", "")) if text.startswith("\\x") else text.encode()
