"""The kit outlives its subjects, and nothing outlives the kit."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

import conformance
import reference_impls
from conformance import Verdict
from tests.commands import environment
from tests.faulty.stores import AcceptsAGap
from tests.faulty.upkeep import AtSeqTwo

TELLTALE = """
import os, pathlib, reference_impls
def store(path):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    return reference_impls.file_store(path)
"""


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


@pytest.mark.parametrize(
    ("sign", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)]
)
def test_an_interrupt_leaves_nothing_behind(tmp_path, sign, status):
    Path("telltale.py").write_text(TELLTALE)
    (scratch := tmp_path / "scratch").mkdir()
    command = ["seam-conformance", "check", "telltale.py:store", "--profile", "deep"]
    # A shell that runs the tests in the background has them ignore some signals.
    heed = partial(signal.signal, sign, signal.SIG_DFL)
    with subprocess.Popen(command, env=environment(TMPDIR=str(scratch)), preexec_fn=heed) as check:
        while len(list(tmp_path.glob("*.pid"))) < 6 and check.poll() is None:
            time.sleep(0.05)
        check.send_signal(sign)
        assert check.wait(timeout=30) == status
    assert list(scratch.iterdir()) == []
    assert not any(is_running(file.stem) for file in tmp_path.glob("*.pid"))


def test_a_program_that_is_killed_leaves_nothing_behind(tmp_path):
    program = "import conformance, telltale; conformance.check(telltale.store, profile='deep')"
    Path("telltale.py").write_text(TELLTALE)
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(["python", "-c", program], env=environment(TMPDIR=str(scratch))) as check:
        while len(list(tmp_path.glob("*.pid"))) < 6 and check.poll() is None:
            time.sleep(0.05)
        check.kill()

    def is_tidy():
        running = any(is_running(file.stem) for file in tmp_path.glob("*.pid"))
        return not running and not list(scratch.iterdir())

    assert any(is_tidy() or time.sleep(0.1) for _ in range(300))


def test_a_spin_gets_a_verdict_that_shows_where():
    class Spins(AtSeqTwo):
        def misbehave(self):
            while True:
                pass

    report = conformance.check(
        Spins, rules=["no-hang"], exit_first=True, backends=["asyncio"], profile="quick", seed=1
    )

    assert report.results[0].verdict == Verdict.VIOLATED
    assert "in misbehave" in report.results[0].counterexamples[0].traceback


def test_jobs_do_not_change_the_results():
    options = {
        "rules": ["contiguous-seq", "no-aliasing"],
        "profile": "quick",
        "backends": ["asyncio"],
    }

    one, three = (conformance.check(AcceptsAGap, jobs=n, seed=1, **options) for n in (1, 3))

    assert (
        [r.verdict for r in one.results]
        == [r.verdict for r in three.results]
        == ["violated", "holds"]
    )


def test_without_fork_the_crash_rules_are_skipped_and_the_rest_work(monkeypatch):
    monkeypatch.delattr(os, "fork")
    rules = ["survives-reopen", "survives-kill"]

    report = conformance.check(
        reference_impls.file_store, rules=rules, backends=["trio"], profile="quick"
    )

    assert [result.verdict for result in report.results] == ["holds", "skipped"]
    assert "no fork" in report.results[1].message


def test_every_path_is_cleaned_up_even_after_a_kill(tmp_path):
    def factory(path):
        (tmp_path / path.name).touch()
        return reference_impls.file_store(path)

    def cleanup(path):
        (tmp_path / path.name).unlink(missing_ok=True)

    report = conformance.check(factory, cleanup=cleanup, rules=["survives-kill"], profile="quick")

    assert report.ok
    assert list(tmp_path.glob("c*")) == []


def test_a_cleanup_may_trip_over_one_that_the_kit_interrupted(tmp_path):
    slow = tmp_path / "slow"

    def cleanup(path):
        if len(list(tmp_path.iterdir())) == 5 and not slow.exists():  # past the first look
            slow.write_text(path.name)
            time.sleep(60)
        (tmp_path / path.name).touch()
        if slow.exists() and slow.read_text() == path.name:
            raise RuntimeError("it is already being dropped")

    options = {"rules": ["survives-reopen"], "backends": ["asyncio"], "profile": "quick", "jobs": 1}
    report = conformance.check(reference_impls.file_store, cleanup=cleanup, **options)

    assert report.ok
    assert (tmp_path / slow.read_text()).exists()


STOPPED_AS_IT_FORKS = """
import os, signal, sys
from conformance.sandbox import processes

signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
os.register_at_fork(before=lambda: signal.raise_signal(signal.SIGTERM))
processes.fork(lambda: None, on_parent_death=signal.SIGKILL)
"""


def test_a_worker_that_is_told_to_stop_as_it_forks_does_stop():
    done = subprocess.run([sys.executable, "-c", STOPPED_AS_IT_FORKS], capture_output=True)

    assert (done.returncode, done.stderr) == (7, b"")
