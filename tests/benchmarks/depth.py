"""How much more `deep` checks than `default`, and the memory of the largest process in each.

python -m tests.benchmarks.depth [TARGET [OPTION...]]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.commands import environment


def measure(arguments, profile):
    options = ["--profile", profile, "--seed", "1", "--backend", "asyncio", "--json", "report.json"]
    command = [sys.executable, "-m", "conformance", "check", *arguments, *options]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=environment(), stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        report = json.loads(Path(folder, "report.json").read_text())
    (calls,) = (each["exercised"] for each in report["results"] if each["rule"] == "no-hang")
    print(
        f"{profile}: {calls:,} checked calls, {usage.ru_maxrss / 1024:.0f} MB,",
        f"{time.perf_counter() - started:.0f} s, exit {os.waitstatus_to_exitcode(status)}",
    )
    return calls


def main(arguments):
    default, deep = (measure(arguments, profile) for profile in ("default", "deep"))
    print(f"{deep / default:.1f} times the work")


if __name__ == "__main__":
    main(sys.argv[1:] or ["reference_impls:memory_store", "--durability", "none"])
