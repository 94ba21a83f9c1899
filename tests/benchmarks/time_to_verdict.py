"""Whole-process seconds for each kind, through the command and through pytest.

python -m tests.benchmarks.time_to_verdict [PART_OF_A_NAME]
"""

import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from tests.commands import shell

IN_MEMORY = "durability='none'"
SUBJECTS = [
    ("runtime", "reference_impls:runtime", ""),
    ("runtime", "tests.faulty.runtimes:EmitsFirst", ""),
    ("store", "reference_impls:memory_store", IN_MEMORY),
    ("store", "reference_impls:file_store", ""),
    ("store", "reference_impls:sqlite_store", ""),
    ("store", "reference_impls:sqlite_store", "durability='power'"),
    ("store", "tests.faulty.stores:AcceptsAGap", ""),
    ("journal", "reference_impls:file_journal", ""),
    ("sink", "tests.correct.plain_seams:BatchingSink", "read_back=module.read_batches"),
    ("model", "tests.correct.plain_seams:model", "samples=module.REQUESTS"),
    ("parser", "tests.correct.plain_seams:parser", "samples=module.REPLIES"),
    ("executor", "tests.correct.plain_seams:executor", "samples=module.ACTIONS"),
    ("langgraph", "tests.published.langgraph_savers:async_sqlite_saver", ""),
    ("openai-session", "tests.published.openai_agents:sqlite_session", ""),
    ("adk-session", "tests.published.adk:sqlite_service", ""),
    ("pydantic-step-store", "tests.published.pydantic_harness:sqlite_store", ""),
    ("recipe", "reference_impls.recipe:Recipe", ""),
    ("recipe", "conformance.recipes.published.langgraph:Recipe", ""),
]
SUITE = """
import conformance
import {module} as module

@conformance.suite({kind!r}, {options})
def test_it({arguments}):
    return module.{name}({arguments})

subject = conformance.Subject(module.{name}, {options})
"""
CHECK = "seam-conformance check test_it.py:subject"
COMMANDS = {"quick": f"{CHECK} --profile quick", "default": CHECK, "pytest": "pytest test_it.py"}


def timed(command, suite):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("test_it.py").write_text(suite)
        started = time.perf_counter()
        status = shell(command).returncode
        return f"{time.perf_counter() - started:.1f} s (exit {status})"


def main(part=""):
    for kind, target, options in SUBJECTS:
        if part in f"{kind} {target}":
            module, name = target.split(":")
            arguments = "path, session_id" if kind == "openai-session" else "path"
            suite = SUITE.format(
                module=module, name=name, kind=kind, options=options, arguments=arguments
            )
            times = (f"{label} {timed(command, suite)}" for label, command in COMMANDS.items())
            print(f"{target} {options}:", ", ".join(times), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
