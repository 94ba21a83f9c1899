"""The command, on a project that changes."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.commands import kit
from tests.gating.projects import KEEPS_ARGUMENTS, LOCK, SHARES_ANSWERS, append, create, edit, gate

pytestmark = pytest.mark.usefixtures("approved")

KNOWN = 'known = { no-aliasing = "no caller changes what it reads" }'
CARELESS_HOST = """
class careless_host:
    def __init__(self, path): ...
    async def run(self, definition, request): raise RuntimeError("not written yet")
    resume = run
"""


def failures_in(junit):
    tags = (each.tag for each in ElementTree.parse(junit).iter())
    return [tag for tag in tags if tag in ("failure", "error")]


def test_the_lock_is_the_same_in_another_place(tmp_path):
    before = LOCK.read_bytes()
    assert "WARNING" not in gate(status=0)
    LOCK.unlink()
    gate("--update", status=0, TMPDIR=str(tmp_path), PYTHONHASHSEED="7")
    assert LOCK.read_bytes() == before
    assert b"path = '{path}/runs'\ntable = '{path.name}'" in before


def test_files_saved_on_windows_read_the_same():
    for file in (LOCK, Path("pyproject.toml")):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert "is up to date" in gate("--update", status=0)


def test_a_violation_from_its_arrival_to_its_fix():
    before = LOCK.read_text()
    append("store.py", SHARES_ANSWERS)
    output = gate("--junit report.xml", status=1)
    assert "runs: no-aliasing is violated [asyncio]" in output
    assert "Affects: " in output and "To do: " in output
    assert failures_in("report.xml")

    assert "was not changed" in gate("--update", status=1)
    assert LOCK.read_text() == before

    append("pyproject.toml", KNOWN)
    gate("--update", status=0)
    assert "known.'no-aliasing[asyncio]'" in LOCK.read_text()
    assert "is up to date" in gate("--update", status=0)

    edit("store.py", SHARES_ANSWERS, "")
    assert "saved replay of known no-aliasing[asyncio] now passes" in gate(status=1)
    gate("--update", status=1)

    edit("pyproject.toml", KNOWN, "")
    gate("--update", status=0)
    assert LOCK.read_text() == before


def test_known_does_not_cover_a_second_fault_once_the_first_is_fixed():
    append("store.py", SHARES_ANSWERS)
    append("pyproject.toml", KNOWN)
    gate("--update", status=0)
    edit("store.py", SHARES_ANSWERS, KEEPS_ARGUMENTS)
    assert "now passes, but the rule is broken in another way" in gate(status=1)


def test_a_rule_that_is_no_longer_exercised():
    edit("pyproject.toml", "no-aliasing", "survives-reopen")
    assert "no-aliasing[asyncio]: it is left out" in gate("--update", status=0)
    append("pyproject.toml", 'durability = "none"')
    assert "survives-reopen[asyncio]: durability is none" in gate(status=1)
    assert "APPROVED runs: rules are no longer exercised" in gate("--update", status=0)
    assert "'survives-reopen[asyncio]' = 'skipped'" in LOCK.read_text()


def test_a_rule_that_cannot_be_checked_needs_approval():
    append("pyproject.toml", 'host = "store.py:careless_host"')
    append("store.py", CARELESS_HOST)
    edit("pyproject.toml", '"no-aliasing"', '"no-aliasing", "write-before-emit"')
    assert "DOUBT runs: rules could not be checked" in gate(status=3)
    gate("--update", status=0)
    assert "WARNING runs: rules still cannot be checked" in gate(status=0)


def test_a_back_end_that_is_lost():
    edit("pyproject.toml", 'backends = ["asyncio"]\n', "")
    gate("--update", status=0)
    edit("store.py", "import json", "import asyncio, json")
    edit("store.py", "        if seq !=", "        asyncio.get_running_loop()\n        if seq !=")
    assert re.search(r"no-aliasing\[trio\].*does not run on trio", gate(status=1))


def test_a_new_rule_warns_until_it_is_baselined():
    edit(LOCK, "'no-aliasing[asyncio]' = 'holds'\n", "")
    append("store.py", SHARES_ANSWERS)
    output = gate("--junit report.xml", status=0)
    assert "WARNING runs: no-aliasing is a new rule" in output
    assert not failures_in("report.xml")
    gate("--update", status=1)


def test_changed_parameters_fail_every_report():
    edit("store.py", '"format": "lines"', '"format": "jsonl", "level": "\\x1b[2J"')
    output = gate("--junit report.xml --json report.json", status=1)
    assert "changed format\n    was: lines\n    now: jsonl" in output
    assert "added level: \\x1b[2J" in output
    assert "ParameterMismatch" in output
    assert failures_in("report.xml")
    assert "parameters() changed" in json.dumps(json.loads(Path("report.json").read_text()))
    gate("--update", status=0)
    gate(status=0)


@pytest.mark.parametrize("change", [('"body"', '"record"'), (".log", ".jsonl")])
def test_orphaned_data(change):
    edit("store.py", *change)
    assert "no longer reads back whole" in gate(status=1)


def test_a_subject_can_go_without_a_sample():
    append("pyproject.toml", "stored_sample = false")
    gate("--update", status=0)
    assert "samples" not in LOCK.read_text()


def test_each_layout_that_was_approved_must_stay_readable():
    edit("store.py", '{"body":', '{"record":')
    edit("store.py", 'json.loads(line)["body"]', "json.loads(line).popitem()[1]")
    assert "WARNING runs: it stores data in a new layout" in gate(status=0)
    gate("--update", status=0)
    assert LOCK.read_text().count("stamps = ") == 2
    edit("store.py", ".popitem()[1]", '["record"]')
    assert gate("--update", status=0).count("no longer reads back whole") == 1
    assert LOCK.read_text().count("stamps = ") == 1


def test_subjects_cannot_come_or_go_unapproved():
    edit("pyproject.toml", "subjects.runs", "subjects.logs")
    output = gate(status=1)
    assert "runs: it is no longer gated" in output
    assert "logs: it is new to the gate" in output


def test_the_coverage_floor_cannot_be_approved():
    append("pyproject.toml", "coverage = 90")
    output = gate("--update", status=1)
    assert "coverage is 84.6% (11 of 13 statements), below the floor of 90%" in output
    assert "never reached: store.py: 31-32" in output
    edit("store.py", "def compact(self):", "def compact(self):  # pragma: no cover")
    assert "coverage 100% (11 of 11 statements)" in gate(status=0)


def test_a_watched_module_alone():
    create('[tool.conformance]\nseams = ["ports.py"]')
    ports = "import typing\nclass Clock(typing.Protocol):\n    def now(self) -> float: ...\n"
    Path("ports.py").write_text(ports)
    gate("--update", status=0)
    edit("ports.py", "def now", "async def now")
    output = gate("--junit report.xml --markdown report.md --html report.html", status=1)
    assert "now turned async" in output
    assert failures_in("report.xml")
    assert all("Clock" in Path(f"report.{ending}").read_text() for ending in ("md", "html"))


def test_a_missing_or_damaged_lock():
    whole = LOCK.read_text()
    LOCK.unlink()
    assert "there is no conformance.lock: create it with" in gate(status=2)
    LOCK.write_text(f"<<<<<<< HEAD\n{whole}")
    assert "conformance.lock is damaged" in gate(status=2)
    assert "Starting afresh" in gate("--update", status=0)
    assert LOCK.read_text() == whole


def test_a_verdict_that_moves_names_the_dependency_that_did():
    create()
    assert kit("gate --update").returncode == 0
    edit("conformance.lock", "Python = '3.", "Python = '2.")
    edit("store.py", "return [decode(", "return [] and [decode(")

    assert re.search(r"This changed with Python 3\.\d+ \(it was 2\.\d+\)", kit("gate").stdout)
