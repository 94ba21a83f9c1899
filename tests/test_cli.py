import json
from pathlib import Path

import pytest

from conformance.core.rules import RULES
from tests.commands import kit

SUBJECTS = """
import conformance
from reference_impls import MemoryStore, memory_store
from reference_impls.simple import ListSink, ScriptedModel

def raises(path): raise ConnectionError("no server")
def no_path(): return MemoryStore()
def nothing(path): return 3
def model(path): return ScriptedModel(["hi"])
shared = MemoryStore()
def never_empty(path): return shared
class Half:
    def __init__(self, path): pass
    async def append(self, *args): pass
    async def read(self, *args): pass
def forgets(path): MemoryStore()
class Blocking(MemoryStore):
    def __init__(self, path): pass
    def append(self, *args): pass
declared = conformance.Subject(memory_store, known={"survives-reopen": "RAM", "no-hang": "gone"})
unread = conformance.Subject(lambda path: ListSink(), read_back=lambda path: [])
"""


@pytest.fixture(autouse=True)
def subjects(in_a_scratch_folder):
    Path("subjects.py").write_text(SUBJECTS)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("check subjects", "module:factory"),
        ("check absent:store", "Install it"),
        ("check absent.py:store", "there is no file"),
        ("check subjects:raise", "unknown name 'raise' in subjects: did you mean 'raises'"),
        ("check subjects:raises", "ConnectionError: no server"),
        ("check subjects:no_path", "one argument, `path`"),
        ("check subjects:shared", "lambda path: MemoryStore(...)"),
        ("check subjects:nothing", "return an object with"),
        ("check subjects:forgets", "`return` the subject"),
        ("check subjects:Blocking", "must be `async def`"),
        ("check subjects:Half", "lacks parameters()"),
        ("check subjects:never_empty", "not empty on a new `path`"),
        ("check subjects:model", "pass samples="),
        ("check subjects:Half --durability proces", "did you mean 'process'"),
        ("check subjects:Half --rule no-hangs", "did you mean 'no-hang'"),
        ("replay subjects.py", "not a replay file"),
        ("explain xyz", "choose from"),
    ],
)
def test_bad_usage_names_the_fix(arguments, advice):
    done = kit(arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert advice in done.stderr
    assert "Traceback" not in done.stderr


def test_a_violation_is_reported_replayed_and_tried_first():
    options = "--rule survives-reopen --profile quick --json out/report.json"
    done = kit(f"check reference_impls:memory_store {options}")

    assert done.returncode == 1
    assert "VIOLATED survives-reopen [asyncio, trio]" in done.stdout
    result = json.loads(Path("out/report.json").read_text())["results"][0]
    assert (result["verdict"], len(result["steps"])) == ("violated", 3)
    assert kit(f"replay {result['replay']}").returncode == 1
    assert kit(f"replay {result['replay']} --target reference_impls:file_store").returncode == 0


def test_known_violations_pass_and_stale_ones_warn():
    done = kit("check subjects.py:declared --rule survives-reopen --rule no-hang --profile quick")
    assert done.returncode == 0
    assert "known entry 'no-hang' was not reproduced" in done.stdout


def test_a_rule_never_exercised_is_inconclusive():
    done = kit("check subjects:unread --rule sink-delivers --profile quick")
    assert done.returncode == 3
    assert "never exercised" in done.stdout


def test_rules_and_explain():
    assert all(rule in kit("rules").stdout for rule in list(RULES)[::8])
    assert "Usual fix" in kit("explain no-hang").stdout
