"""One run of a program: what it is told, what it prints, and how it ends."""

import asyncio
import json
import os
import shlex
import signal
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from multiprocessing.connection import wait
from pathlib import Path

from conformance.recipes.programs.pausing import Pauses
from conformance.recipes.programs.supervisor import SupervisedProgram
from conformance.recipes.services import Services
from conformance.recipes.tokens import Token, tokens_in
from conformance.recipes.writes import WriteWatch

_MOST_OUTPUT = 64 * 2**20
_BULK = 16 * 2**10  # so much at once is no stream of pieces, so only whole tokens are sought in it
_LOOK_EVERY = 0.005  # seconds: nothing tells this process of a pause
_LAST_WORDS = 1500  # bytes of standard error


class ProgramError(Exception):
    pass


def run_program(argv: Sequence[str], path: Path, services: Services, origin: str) -> None:
    """Blocks until it has ended. Raises `ProgramError` unless its status is 0."""
    recorder = services.recorder
    writes = WriteWatch(path, recorder) if services.order.has_fault_in("write") else None
    with closing(SupervisedProgram(argv, _environment(path, services, origin))) as program:
        output = _Output(program, services)
        recorder.kill_program = output.kill_and_read_the_rest
        try:
            pauses = Pauses(program.group)
            if services.order.has_fault_in("observer"):
                pauses.at_output(program.stdout)
            while not program.has_ended:
                if writes:
                    pauses.at_writes(path)
                wait([program.stdout, program.stderr, program.pipe], _LOOK_EVERY)
                was_paused = pauses.is_paused  # so all that it did is seen below
                output.read()
                if writes:
                    writes.look()
                if was_paused:
                    pauses.go_on()
        finally:
            with recorder.lock:  # a kill on another thread would end it too
                status = program.end()
                recorder.kill_program = lambda: None
        output.read(to_the_end=True)
    if status:
        how = f"exited with status {status}" if status > 0 else signal.strsignal(-status)
        last_words = output.errors.decode(errors="replace").strip()
        raise ProgramError(f"{shlex.join(argv)}: {how}\n{last_words}".strip())


def _environment(path: Path, services: Services, origin: str) -> dict[str, str]:
    order = services.order
    world: dict[str, object] = {
        "action": order.op,
        "path": str(path),
        "task": Token.task(order.turn).text,
        "prompt": order.setting("prompt"),
        "tool_name": order.setting("tool_name"),
        "model_url": f"{origin}/v1",
        "tool_url": f"{origin}/tool",
        "approval_url": f"{origin}/needs-approval",
        "ask_url": f"{origin}/ask",
    }
    if order.decision:
        world |= {"call": order.decision.call.text, "approved": order.decision.approved}
    return os.environ | {  # which has NO_PROXY, now that the endpoint has started
        "CONFORMANCE_WORLD": json.dumps(world),
        "OPENAI_BASE_URL": f"{origin}/v1",
        "OPENAI_API_KEY": "not-a-key",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
    }


class _Output:
    """Shows the observer each line that the program prints."""

    def __init__(self, program: SupervisedProgram, services: Services) -> None:
        self.errors = b""
        self._program = program
        self._services = services
        self._unfinished = bytearray()
        self._lines: Iterator[str] = iter(())
        self._size = 0

    def read(self, *, to_the_end: bool = False) -> None:
        with self._services.recorder.lock:
            self._take(to_the_end=to_the_end)
            for line in self._lines:
                if fact := self._services.note_event(line):
                    asyncio.run(self._services.recorder.serve(fact))
        if self._size > _MOST_OUTPUT:
            raise ProgramError(f"it printed more than {_MOST_OUTPUT // 2**20} MB, and was killed")

    def kill_and_read_the_rest(self) -> None:
        """A line counts as seen once it is printed."""
        self._program.end()
        self._take(to_the_end=True)
        for line in self._lines:
            self._services.note_event(line)

    def _take(self, *, to_the_end: bool) -> None:
        self.errors = (self.errors + self._available(self._program.stderr))[-_LAST_WORDS:]
        fresh = self._available(self._program.stdout) + b"\n" * to_the_end
        if b"\n" not in fresh:
            self._unfinished += fresh
            return
        whole, _, self._unfinished = (self._unfinished + fresh).rpartition(b"\n")
        text = whole.decode(errors="replace")
        lines = text.split("\n") if len(text) <= _BULK or "_" in text else []
        if len(text) > _BULK:
            lines = [line for line in lines if "_" in line and tokens_in(line)]
        self._lines = iter([*self._lines, *lines])

    def _available(self, pipe: int) -> bytes:
        with suppress(BlockingIOError):
            data = os.read(pipe, 2**20)  # more than a pipe holds
            self._size += len(data)
            return data
        return b""
