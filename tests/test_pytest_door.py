import json
import re
from pathlib import Path

import pytest

import conformance
from tests.commands import shell

SUITES = """
import threading
import pytest
import conformance
from reference_impls import FileStore, MemoryStore

@pytest.fixture(params=["x", "y"])
def folder(request): return request.param

@pytest.fixture
def lock(): return threading.Lock()

@conformance.suite("store", profile="quick")
def test_good(path, folder): return FileStore(path / folder)

@conformance.suite("store", profile="quick", known={"survives-reopen[trio]": "forgets"})
def test_forgets(path, lock): return MemoryStore()

class TestGroup:
    @conformance.suite("store", profile="quick", backends=["asyncio"])
    def test_broken(self, path): raise OSError("no server")
"""


def test_items_verdicts_and_replay():
    Path("test_suites.py").write_text(SUITES)

    done = shell("pytest -q -k survives-reopen --conformance-json=out.json --conformance-seed=5")

    counts = r"1 failed, 4 passed, \d+ deselected, 1 xfailed, 1 error"
    assert re.search(counts, done.stdout), done.stdout
    assert "OSError: no server" in done.stdout
    report = json.loads(Path("out.json").read_text())
    outcomes = [(each["ok"], each["seed"]) for each in report["subjects"]]
    assert outcomes == [(False, 5), (True, 5), (True, 5)]
    assert "TestGroup::test_broken" in report["problems"][0]
    replayed = shell(re.search(r"replay: (.*)", done.stdout)[1])
    assert "1 failed" in replayed.stdout
    assert "reopen()" in replayed.stdout


def test_the_plugin_and_the_seams_load_nothing_heavy():
    program = "import sys, conformance.seams; print(*sys.modules)"
    loaded = set(shell(f"python -c '{program}'").stdout.split())
    assert "conformance.seams" in loaded
    assert not loaded & {"hypothesis", "pytest", "anyio", "rich", "click", "conformance.core.rules"}

    Path("test_other.py").write_text("import sys\ndef test_it(): print(*sys.modules)")
    loaded = {name for name in shell("pytest -qs").stdout.split() if name.startswith("conformance")}
    assert loaded == {"conformance", "conformance.pytest_plugin", "conformance.pytest_plugin.hooks"}


def test_a_mistyped_option_is_named():
    with pytest.raises(conformance.UsageError, match="did you mean 'durability'"):
        conformance.suite("store", durabilty="none")(lambda path: None)
