"""Whole-process seconds for each kind, through the command and through pytest."""

import tempfile
import time
from contextlib import chdir
from pathlib import Path

from tests.commands import shell

SUBJECTS = [
    ("runtime", "reference_impls:runtime", "process"),
    ("runtime", "tests.faulty.runtimes:EmitsFirst", "process"),
    ("store", "reference_impls:memory_store", "none"),
    ("store", "reference_impls:file_store", "process"),
    ("store", "reference_impls:sqlite_store", "process"),
    ("store", "reference_impls:sqlite_store", "power"),
    ("store", "tests.faulty.stores:AcceptsAGap", "process"),
    ("journal", "reference_impls:file_journal", "process"),
]
SUITE = """
import conformance
from {module} import {name}

@conformance.suite({kind!r}, durability={durability!r})
def test_it(path):
    return {name}(path)
"""


def timed(command):
    started = time.perf_counter()
    status = shell(command).returncode
    return f"{time.perf_counter() - started:6.1f} s (exit {status})"


def main():
    print(f"{'':54}{'quick':18}{'default':18}pytest")
    for kind, target, durability in SUBJECTS:
        module, name = target.split(":")
        check = f"seam-conformance check {target} --durability {durability}"
        times = []
        for command in (f"{check} --profile quick", check, "pytest test_it.py"):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                Path("test_it.py").write_text(
                    SUITE.format(module=module, name=name, kind=kind, durability=durability)
                )
                times.append(timed(command))
        print(f"{target:43}{durability:8}", *times, flush=True)


if __name__ == "__main__":
    main()
