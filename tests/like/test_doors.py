"""`like` through Python, pytest, the command, the gate and a machine."""

import re
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

import conformance
from conformance import Verdict
from conformance.core import targets
from tests.commands import shell
from tests.like.protocols import Documents, Outbox, SqliteDocuments, SqliteOutbox

QUICK = {"profile": "quick", "seed": 1, "jobs": 1, "backends": ["asyncio"]}

PROJECT = """
import conformance

class Fake:
    def __init__(self): self.lines = []
    def add(self, line: int) -> None: self.lines.append(line)
    def all(self) -> list[int]: return self.lines

class Lines:
    def __init__(self, path): self.file = path / "lines"; self.file.touch()
    def add(self, line): self.file.write_text(f"{self.file.read_text()} {line}")
    def all(self): return [int(each) for each in self.file.read_text().split()][-LIMIT:]

@conformance.suite(like=Fake, profile="quick")
def test_lines(path):
    return Lines(path)
"""


def test_a_right_async_store_passes_and_its_refusals_are_listed():
    class Picky(SqliteDocuments):
        async def put(self, key, value, expected):
            if " " in key:
                raise ValueError("no spaces")
            return await super().put(key, value, expected)

    rules = ["ids-stay-apart", "concurrent-calls-serialize"]
    report = conformance.check(Picky, like=Documents, rules=rules, **QUICK)

    assert {each.verdict for each in report.results} == {Verdict.HOLDS}
    assert re.match(r"refused: put\(key='.* .*with ValueError", report.results[0].message)


def test_a_right_sync_queue_survives_kills_on_its_one_thread():
    rules = ["survives-kill", "cancel-is-atomic"]
    report = conformance.check(SqliteOutbox, like=Outbox, rules=rules, **QUICK)

    assert [each.verdict for each in report.results] == [Verdict.SKIPPED, Verdict.HOLDS]


@pytest.mark.parametrize("locks", [True, False])
def test_threads_share_a_thread_safe_subject_of_local_classes(locks):
    @dataclass
    class Step:
        size: int

    class Counter:
        total = 0

        def add(self, step: Step) -> int:
            total = self.total + step.size
            self.total = total
            return total

    class Locking(Counter):
        lock = threading.Lock()

        def add(self, step):
            with self.lock:
                return super().add(step)

    report = conformance.check(
        lambda path: Locking() if locks else Counter(),
        like=Counter,
        thread_safe=True,
        durability="none",
        rules=["concurrent-calls-serialize"],
        exit_first=True,
        **QUICK,
    )

    assert report.results[0].verdict == (Verdict.HOLDS if locks else Verdict.VIOLATED)


def test_a_bug_that_the_model_shows_only_late_is_no_verdict():
    class Late(Outbox):
        def pop(self) -> str:
            return self.oops if len(self.messages) > 200 else super().pop()

    options = {"durability": "none", "rules": ["reads-match-writes"], "exit_first": True}
    (result,) = conformance.check(lambda path: Outbox(), like=Late, **options, **QUICK).results

    assert result.verdict == Verdict.INCONCLUSIVE
    assert "bug in the model" in result.message


def test_a_machine_prints_the_users_own_calls():
    class Stack(Outbox):
        def pop(self):
            return self.messages.pop()

    machine = conformance.machine(lambda path: Stack(), like=Outbox, durability="none")

    with pytest.raises(AssertionError, match=r"store\.push\(messages=\['v"):
        run_state_machine_as_test(
            machine, settings=settings(database=None, deadline=None, phases=[Phase.generate])
        )


def test_a_suite_fails_and_the_command_replays_it():
    Path("test_lines.py").write_text(PROJECT.replace("LIMIT", "2"))

    done = shell("pytest test_lines.py -k 'reads-match and asyncio' --conformance-jobs 1")

    assert done.returncode == 1
    assert "store.add(line=" in done.stdout
    replay = next(Path(".conformance").glob("*/reads-match*.json"))
    assert shell(f"seam-conformance replay {replay} --target test_lines.py:Lines").returncode == 1


def test_a_replay_with_a_target_loads_no_model_from_outside_the_project():
    Path("own.py").touch()
    assert targets.is_in_the_project("own.py:Fake")
    assert targets.is_in_the_project("own:Fake")
    assert not any(map(targets.is_in_the_project, ["smtplib:SMTP", "../x.py:X", "absent:X", ":"]))


def test_the_gate_keeps_a_sample_of_its_data():
    Path("lines.py").write_text(PROJECT.replace("LIMIT", "0").partition("@conformance")[0])
    Path("pyproject.toml").write_text(
        "[tool.conformance.subjects.lines]\n"
        'target = "lines:Lines"\nlike = "lines:Fake"\nprofile = "quick"\nrules = ["no-aliasing"]\n'
    )
    assert shell("seam-conformance gate --update --jobs 1").returncode == 0

    Path("lines.py").write_text(Path("lines.py").read_text().replace('"lines"', '"renamed"'))
    done = shell("seam-conformance gate --jobs 1")

    assert done.returncode == 1
    assert "no longer reads back" in done.stdout
