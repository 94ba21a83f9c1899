"""How much of a subject's source a check reaches.

coverage.py says which lines are statements and which were missed. Its recorder saves at exit, and
a subject's processes end by SIGKILL, so lines are marked in memory that they all share.
"""

import ast
import mmap
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from types import FrameType
from typing import Any

import coverage

from conformance.core.subject import UsageError
from conformance.core.targets import load_module
from conformance.gate.inspecting import Runner
from conformance.gate.notices import Notice, Weight

_Tracer = Callable[[FrameType, str, Any], Any]


@dataclass(frozen=True)
class FileReach:
    """Only statements in functions count, since the rest ran on import."""

    file: Path
    statements: list[int]
    missed: set[int]

    def __str__(self) -> str:
        runs = [list(run) for hit, run in groupby(self.statements, self.missed.__contains__) if hit]
        spans = (f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
        inside = self.file.is_relative_to(Path.cwd())
        return f"{os.path.relpath(self.file) if inside else self.file}: {', '.join(spans)}"


@dataclass(frozen=True)
class Reach:
    files: list[FileReach]

    @property
    def percent(self) -> float:
        total, missed = self._counts()
        return 100 * (total - missed) / total if total else 0.0

    @property
    def never_reached(self) -> list[str]:
        return [f"never reached: {each}" for each in self.files if each.missed]

    def __str__(self) -> str:
        total, missed = self._counts()
        return f"{int(self.percent * 10) / 10:g}% ({total - missed} of {total} statements)"

    def _counts(self) -> tuple[int, int]:
        return sum(len(f.statements) for f in self.files), sum(len(f.missed) for f in self.files)


class Meter:
    """Measures `source`, or else the files that define the subject's class."""

    def __init__(self, runner: Runner, source: Sequence[str] = ()) -> None:
        named = [file for each in source for file in _files_of(each)]
        files = named or [Path(file) for file in runner.introduce().class_files]
        if not files:
            raise UsageError("the subject's class has no Python file to measure: name its `source`")
        # One byte for each line that a file could have.
        self._marks = {file.resolve(): mmap.mmap(-1, file.stat().st_size + 2) for file in files}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Subjects run only on new threads, so the judge itself is not slowed by tracing."""
        tracers = {str(file): _marking(marks) for file, marks in self._marks.items()}
        names = tuple(file.name for file in self._marks)

        @cache
        def tracer_of(file: str) -> _Tracer | None:
            return tracers.get(os.path.realpath(file)) if file.endswith(names) else None

        before = threading.gettrace()
        threading.settrace(lambda frame, event, arg: tracer_of(frame.f_code.co_filename))
        try:
            yield
        finally:
            threading.settrace(before)

    def reach(self) -> Reach:
        analyst = coverage.Coverage(data_file=None, config_file=False)
        for file, marks in self._marks.items():
            reached = [line for line, mark in enumerate(marks[:]) if mark]
            analyst.get_data().add_lines({str(file): reached})
        return Reach([_analyse(analyst, file) for file in sorted(self._marks)])


def review(name: str, reach: Reach, floor: float) -> Iterator[Notice]:
    if reach.percent < floor:
        yield Notice(
            Weight.FAULT,
            name,
            f"coverage is {reach}, below the floor of {floor:g}%",
            reach.never_reached,
            "whoever trusts this gate: no verdict says anything of those lines.",
            "Gate a factory or samples that use them, mark them `# pragma: no cover`, "
            "or lower `coverage` in pyproject.toml.",
        )


def _marking(marks: mmap.mmap) -> _Tracer:
    def mark(frame: FrameType, event: str, arg: Any) -> _Tracer:
        if event == "line":
            marks[frame.f_lineno] = 1
        return mark

    return mark


def _files_of(source: str) -> list[Path]:
    """A file, a folder, a module or a package."""
    places = [Path(source)]
    if not places[0].exists():
        module = load_module(source.rstrip("/"))
        places = [*map(Path, getattr(module, "__path__", [getattr(module, "__file__", "")]))]
    found = [each for place in places for each in (place, *place.rglob("*.py"))]
    if files := [each for each in found if each.suffix == ".py" and each.is_file()]:
        return files
    raise UsageError(f"source {source!r} holds no Python file: name a module, package or folder")


def _analyse(analyst: coverage.Coverage, file: Path) -> FileReach:
    try:
        _, statements, _, missed, _ = analyst.analysis2(str(file))
    except coverage.CoverageException as error:
        raise UsageError(f"{error}: mend that file, or leave it out of `source`") from None
    in_functions = {
        line
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        for line in range(max(node.body[0].lineno, node.lineno + 1), (node.end_lineno or 0) + 1)
    }
    return FileReach(file, sorted(in_functions & {*statements}), in_functions & {*missed})
