"""What the plugin adds to a pytest run that has no suite: python -m tests.benchmarks.plugin_cost

The difference between whole runs is within their noise, so the plugin's own import and hooks are
also timed, from inside a run.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 15
TIMED_FROM_INSIDE = """
import functools, time, pytest

start = time.perf_counter()
from conformance.pytest_plugin import hooks as plugin
spent = [time.perf_counter() - start]

def timed(hook):
    @functools.wraps(hook)
    def call(*args):
        start = time.perf_counter()
        hook(*args)
        spent.append(time.perf_counter() - start)
    return call

for name in ("pytest_addoption", "pytest_configure", "pytest_collection_modifyitems"):
    setattr(plugin, name, timed(getattr(plugin, name)))
assert pytest.main(["-q"], plugins=[plugin]) == 0 and len(spent) == 4
print(sum(spent))
"""


def run(folder, *arguments):
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start, done.stdout


def main():
    rows = {"a run without the plugin": [], "a run with it": [], "its import and hooks": []}
    without, loaded, inside = rows.values()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_other.py").write_text("def test_sum(): assert 1 + 1 == 2\n")
        for _ in range(ROUNDS):
            without.append(run(folder, "-m", "pytest", "-q")[0])
            loaded.append(
                run(folder, "-m", "pytest", "-q", "-p", "conformance.pytest_plugin.hooks")[0]
            )
            inside.append(float(run(folder, "-c", TIMED_FROM_INSIDE)[1].split()[-1]))
    print(f"{'':<26}{'least':>11}{'median':>11}")
    for name, times in rows.items():
        print(f"{name:<26}{min(times) * 1000:>8.1f} ms{statistics.median(times) * 1000:>8.1f} ms")


if __name__ == "__main__":
    main()
