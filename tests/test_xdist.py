"""Suites and their report files, under real xdist workers."""

import json
import random
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from conformance.pytest_plugin.names import suite_of
from conformance.pytest_plugin.scheduling import SuiteScheduling
from tests.commands import shell

# Each exploration leaves a line that names its suite and its worker.
CONFTEST = """
import os
from conformance.checking import check as checking

def run(job, run=checking.run):
    with open("explorations", "a") as log:
        print(job.name, os.environ["PYTEST_XDIST_WORKER"], file=log)
    return run(job)

checking.run = run
"""
SUITES = """
import os
import pytest
import conformance
from reference_impls import MemoryStore

@pytest.fixture(params=["x", "y"])
def flavour(request): return request.param

@conformance.suite("store", profile="quick", durability="none")
def test_good(path, flavour): return MemoryStore()

@conformance.suite("store", profile="quick")
def test_forgets(path): return MemoryStore()

@conformance.suite("store")
def test_broken(path): raise OSError("no server")

@pytest.fixture
def fatal(): os._exit(1)

@conformance.suite("store", backends=["trio"])
def test_kills_its_worker(path, fatal): return MemoryStore()

@pytest.mark.parametrize("n", range(6))
def test_unrelated(n): pass
"""
PYTEST = "pytest -q -n 2 --conformance-json=out.json --conformance-junit=out.xml"


@pytest.fixture(autouse=True)
def project(in_a_scratch_folder):
    Path("conftest.py").write_text(CONFTEST)
    Path("test_all.py").write_text(SUITES)


@pytest.mark.parametrize("mode", ["", "--dist loadgroup"])
def test_each_suite_is_explored_once_and_all_are_reported(mode):
    done = shell(f"{PYTEST} {mode} -k '(reopen or aliasing or unrelated) and not kills'")

    assert "2 failed, 12 passed, 4 skipped, 4 errors" in done.stdout, done.stdout
    explorations = Path("explorations").read_text().splitlines()
    names, workers = zip(*map(str.split, explorations), strict=True)
    assert list(Counter(names).values()) == [1] * 4
    assert set(workers) == {"gw0", "gw1"}
    report = json.loads(Path("out.json").read_text())
    assert {each["subject"]: len(each["results"]) for each in report["subjects"]} == {
        "test_all.py::test_forgets": 4,
        "test_all.py::test_good[x]": 4,
        "test_all.py::test_good[y]": 4,
    }
    (seed,) = {each["seed"] for each in report["subjects"]}
    assert f"--conformance-seed={seed}" in done.stdout
    (problem,) = report["problems"]
    assert "test_broken" in problem
    assert "OSError: no server" in problem
    assert ElementTree.parse("out.xml").getroot().get("failures") == "3"


def test_a_lost_worker_shows_in_the_report():
    done = shell(f"{PYTEST} -k 'aliasing-trio and (good or kills)'")

    assert "1 failed, 2 passed" in done.stdout, done.stdout
    report = json.loads(Path("out.json").read_text())
    assert [len(each["results"]) for each in report["subjects"]] == [1, 1]
    assert not report["ok"]
    assert "test_kills_its_worker" in report["problems"][0]


def test_a_bad_report_path_stops_pytest_at_once():
    done = shell("pytest -n 2 --conformance-html=conftest.py/report.html")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "cannot write" in done.stderr
    assert not Path("explorations").exists()


class Worker:
    """As xdist's: it runs an item only once it knows the next, or that there is none."""

    def __init__(self):
        self.queue, self.ran, self.shutting_down = [], [], False
        self.gateway = SimpleNamespace(id="")

    def send_runtest_some(self, items):
        self.queue += items

    def shutdown(self):
        self.shutting_down = True


def test_any_mix_of_suites_runs_to_the_end_with_none_split():
    chance = random.Random(1)
    cases = [f"{rule}-{on}" for rule in ("no-hang", "no-leaks") for on in ("asyncio", "trio")]
    for _ in range(500):
        ids = [f"t.py::other[{n}]" for n in range(chance.choice([0, 1, 30]))]
        for n in range(chance.randint(1, 6)):
            ids += [f"t.py::suite[{case}-{n}]" for case in cases[: chance.randint(1, 4)]]
        chance.shuffle(ids)
        workers = [Worker() for _ in range(chance.randint(1, 5))]
        options = {"tx": ["popen"] * len(workers), "maxschedchunk": chance.choice([None, 1])}
        scheduler = SuiteScheduling(SimpleNamespace(getvalue=options.get, getoption=options.get))
        for worker in workers:
            scheduler.add_node(worker)
            scheduler.add_node_collection(worker, ids)
        scheduler.schedule()
        while ready := [
            w for w in workers if len(w.queue) > (not (w.shutting_down or scheduler.tests_finished))
        ]:
            worker = chance.choice(ready)
            worker.ran.append(ids[worker.queue[0]])
            scheduler.mark_test_complete(worker, worker.queue.pop(0), chance.choice([0, 1]))

        assert sorted(item for worker in workers for item in worker.ran) == sorted(ids)
        suites = [name for w in workers for name in set(map(suite_of, w.ran)) if name]
        assert len(suites) == len(set(suites))
