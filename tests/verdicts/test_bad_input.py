"""The kit does no harm, and bad input gets a plain message."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import conformance
import reference_impls
from tests.commands import kit, shell
from tests.verdicts import subjects
from tests.verdicts.checks import SUBJECTS, report_on

APPEND = {"op": "append", "args": {}, "inner": []}
REPLAY = {
    "schema_version": 1,
    "subject": "a store",
    "target": f"{SUBJECTS}:OneFile",
    "kind": "store",
    "durability": "process",
    "seed": 1,
    "backend": "asyncio",
    "rule": "contiguous-seq",
    "player": "storage",
    "steps": [APPEND],
}
GATED = '[tool.conformance]\nseams = ["conformance.seams"]\n'


def assert_refused(done):
    assert done.returncode == 2, done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def test_a_database_that_has_data_is_not_written_to():
    with closing(sqlite3.connect("real.db")) as database, database:
        database.execute("CREATE TABLE rows (run, line)")
        database.execute("INSERT INTO rows VALUES ('a-real-run', 'precious')")
    before = Path("real.db").read_bytes()

    with pytest.raises(conformance.UsageError, match="ignores `path`"):
        report_on(subjects.IgnoresItsPath, cleanup=lambda path: Path("real.db").unlink())

    assert Path("real.db").read_bytes() == before


def test_a_folder_that_is_not_the_path_is_not_written_to():
    (real := Path("real").resolve()).mkdir()

    with pytest.raises(conformance.UsageError, match="ignores `path`"):
        report_on(lambda path: reference_impls.FileStore(real))

    assert list(real.iterdir()) == []


def test_a_sound_replay_plays():
    Path("it.json").write_text(json.dumps(REPLAY))

    assert kit("replay it.json").returncode == 0


@pytest.mark.parametrize(
    "damage",
    [
        {"target": 7},
        {"rule": "no-such-rule"},
        {"player": "recipe"},
        {"steps": []},
        {"steps": "append"},
        {"steps": [APPEND | {"op": "frobnicate"}]},
        {"steps": [APPEND | {"args": {"seq": "sideways"}}]},
        {"steps": [APPEND | {"op": "cancel"}]},
    ],
    ids=str,
)
def test_a_damaged_replay(damage):
    Path("it.json").write_text(json.dumps(REPLAY | damage))

    assert_refused(kit("replay it.json"))


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pyproject.toml", "tool = 3"),
        ("pyproject.toml", "a = " + "[" * 100_000),
        ("conformance.lock", "a = " + "[" * 100_000),
        ("conformance.lock", "[[package]]\nname = 'x'\n[end]"),
        ("it.json", "[" * 1_000_000),
    ],
    ids=["no table", "deep settings", "deep lock", "foreign lock", "deep replay"],
)
def test_a_foreign_file(file, text):
    Path("pyproject.toml").write_text(GATED)
    Path(file).write_text(text)

    assert_refused(kit("replay it.json" if file == "it.json" else "gate"))


@pytest.mark.parametrize(
    "command",
    [
        "replay loop",
        "audit loop",
        "check loop/a.py:store",
        "check reference_impls:file_store --json loop",
        "check reference_impls:file_store --json loop/report.json",
    ],
)
def test_a_loop_of_links(command):
    Path("loop").symlink_to("loop")

    assert_refused(kit(command))


def test_a_suite_that_times_out_is_not_explored_again():
    Path("test_it.py").write_text(
        "import conformance, time\n"
        "@conformance.suite('store', backends=['asyncio'])\n"
        "def test_store(path):\n"
        "    print('opened', file=open('log', 'a'), flush=True)\n"
        "    time.sleep(15)\n"
    )

    done = shell("pytest --timeout 3")

    assert "exploration was cut short" in done.stdout
    assert Path("log").read_text() == "opened\n"


def test_xdist_keeps_its_scheduler_where_there_is_no_suite():
    Path("test_it.py").write_text("def test_plain(): pass")
    Path("conftest.py").write_text(
        "def pytest_terminal_summary(config):\n"
        "    print('by', type(config.pluginmanager.getplugin('dsession').sched).__name__)\n"
    )

    assert "by LoadScheduling" in shell("pytest -n 1").stdout
