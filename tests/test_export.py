"""An exported script fails while the fault is there, passes once it is mended, and needs no kit."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.commands import kit, shell
from tests.verdicts.checks import QUICK

STORE = "reference_impls:file_store"


def step(op, *inner, **args):
    return {"op": op, "args": args, "inner": list(inner)}


APPEND = step("append")


def save(target, rule, steps, kind="store"):
    about = {"schema_version": 1, "subject": target, "target": target, "kind": kind, "seed": 1}
    how = {"durability": "process", "backend": "asyncio", "rule": rule, "player": "storage"}
    Path("saved.json").write_text(json.dumps(about | how | {"steps": steps}))


def run(script):
    Path("script.py").write_text(script)
    return shell(f"{sys.executable} script.py")


def with_factory(script, target):
    module, name = target.split(":")
    return re.sub(
        r"from \S+ import \w+ as subject", f"from {module} import {name} as subject", script
    )


@pytest.mark.parametrize(
    ("faulty", "rule", "steps", "kind", "mended"),
    [
        (
            "faulty.stores:AcceptsAGap",
            "contiguous-seq",
            [step("append", seq="gap")],
            "store",
            STORE,
        ),
        (
            "verdicts.subjects:SpoilsText",
            "values-round-trip",
            [step("append", value="nul")],
            "store",
            STORE,
        ),
        (
            "faulty.stores:AwaitsInsideItsTransaction",
            "cancel-is-atomic",
            [step("cancel", APPEND, at=3)],
            "store",
            STORE,
        ),
        ("faulty.crashes:CommitsOnClose", "survives-kill", [step("kill", APPEND)], "store", STORE),
        (
            "faulty.crashes:CommitsOnClose",
            "handles-agree",
            [APPEND, step("second", step("read"))],
            "store",
            STORE,
        ),
        (
            "faulty.crashes:IgnoresShortWrites",
            "survives-full-disk",
            [step("full_disk", APPEND, room=1)],
            "journal",
            "reference_impls:file_journal",
        ),
        (
            "published.langgraph_savers:async_sqlite_saver",
            "cancel-is-atomic",
            [step("put"), step("cancel", step("put"), at=1), step("look"), step("reopen")],
            "langgraph",
            "tests.correct.plain_savers:QueuedSaver",
        ),
        (
            "published.langgraph_savers:async_sqlite_saver",
            "handles-agree",
            [
                step("put_writes"),
                step("overtake", step("get_tuple"), step("delete_thread"), at=2, across="second"),
            ],
            "langgraph",
            None,
        ),
        (
            "published.more_stores:a2a_database",
            "concurrent-calls-serialize",
            [step("overtake", step("save()"), step("save()"), at=2)],
            "a2a-task-store",
            None,
        ),
        (
            "published.more_stores:langgraph_sqlite",
            "values-round-trip",
            [step("put()", value="nan")],
            "langgraph-store",
            None,
        ),
    ],
)
def test_a_script_follows_the_fault(faulty, rule, steps, kind, mended):
    save(f"tests.{faulty}", rule, steps, kind)

    exported = kit("export saved.json")

    assert exported.returncode == 0, exported.stderr
    assert set(re.findall(r"(?:from|import) (conformance\S*)", exported.stdout)) <= {
        "conformance.seams"
    }
    assert run(exported.stdout).returncode == 1
    if mended:
        done = run(with_factory(exported.stdout, mended))
        assert done.returncode == 0, done.stderr


def test_it_says_what_it_cannot_export():
    save("tests.faulty.stores:KeepsTheCallersObjects", "no-aliasing", [step("scribble", APPEND)])

    done = kit("export saved.json")

    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot make the step `scribble`" in done.stderr


def test_replay_stops_at_the_failing_call():
    save(
        "tests.verdicts.subjects:TakesAnySeq", "contiguous-seq", [APPEND, step("append", seq="gap")]
    )

    done = shell("printf 'p f\"seq is {seq}\"\\nc\\n' | seam-conformance replay saved.json --pdb")

    assert done.returncode == 1
    assert "seq is 3" in done.stdout


def test_a_breakpoint_in_the_subject_waits_for_the_person():
    Path("mine.py").write_text(
        "from reference_impls import FileStore\n"
        "class Store(FileStore):\n"
        "    async def append(self, run_id, seq, record):\n"
        "        breakpoint()\n"
        "        await super().append(run_id, seq, record)\n"
    )
    save("mine.py:Store", "contiguous-seq", [APPEND])

    done = shell("(sleep 12; printf 'p run_id * 3\\nc\\n') | seam-conformance replay saved.json")

    assert done.returncode == 0, done.stdout
    assert done.stdout.count("'aaa'") == 1


NOTES = """
import sqlite3

class Fake:
    def __init__(self): self.notes = []
    def add(self, notes: list[str]) -> None: self.notes += notes
    def all(self) -> list[str]: return self.notes

class Notes:
    def __init__(self, path):
        self.db = sqlite3.connect(path / "db", autocommit=True)
        self.db.execute("CREATE TABLE IF NOT EXISTS notes (text)")

    def add(self, notes):
        for note in notes:
            self.db.execute("INSERT INTO notes VALUES (?)", [note])

    def all(self):
        return [text for (text,) in self.db.execute("SELECT text FROM notes")]
"""


def test_a_kill_is_not_mended_by_moving_its_line():
    source = Path("notes.py")
    source.write_text(NOTES)
    kit(f"check notes.py:Notes --like notes.py:Fake --rule survives-kill {QUICK} -x")
    (saved,) = Path(".conformance").rglob("*.json")
    script = kit(f"export {saved}").stdout
    stopped = shell(f"printf 'c\\n' | seam-conformance replay {saved} --pdb")
    assert "(Pdb)" in stopped.stdout

    loop = "        for note in notes:\n"
    source.write_text(NOTES.replace(loop, "        # A remark.\n" * 3 + loop))
    assert (run(script).returncode, kit(f"replay {saved}").returncode) == (1, 1)

    begin, end = "        self.db.execute('BEGIN')\n", "\n        self.db.execute('COMMIT')"
    source.write_text(NOTES.replace(loop, begin + loop).replace("[note])", "[note])" + end))
    assert (run(script).returncode, kit(f"replay {saved}").returncode) == (0, 0)
