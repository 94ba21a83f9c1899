"""No false alarms: right implementations pass every rule that applies to them."""

import shutil

import pytest

import conformance
import reference_impls
from conformance import Subject, Verdict
from conformance.core.rules import RULES
from reference_impls.simple import ListSink, ScriptedModel
from tests.correct import plain_files, plain_loop, plain_seams, plain_stores

DURABILITY = "power" if shutil.which("strace") else "process"
REFERENCES = {
    "runtime": Subject(reference_impls.runtime),
    "memory_store": Subject(reference_impls.memory_store, durability="none"),
    "file_store": Subject(reference_impls.file_store, durability=DURABILITY),
    "sqlite_store": Subject(reference_impls.sqlite_store, durability=DURABILITY),
    "file_journal": Subject(reference_impls.file_journal, durability=DURABILITY),
}
OTHERS = {
    "plain loop": Subject(plain_loop.PlainLoop),
    "task groups": Subject(plain_loop.TaskGroupLoop),
    "threads and deadlines": Subject(plain_loop.PatientLoop),
    "slow disk": Subject(plain_stores.SlowStore),
    "plain journal": Subject(plain_stores.PlainJournal),
    "polling file journal": Subject(plain_files.PlainFileJournal, durability=DURABILITY),
    "one owner at a time": Subject(plain_files.ExclusiveJournal),
    "batching sink": Subject(plain_seams.BatchingSink, read_back=plain_seams.read_batches),
    "list sink": Subject(lambda path: ListSink()),
    "parser": Subject(plain_seams.parser, samples=plain_seams.REPLIES),
    "executor": Subject(plain_seams.executor, samples=plain_seams.ACTIONS),
    "model": Subject(
        plain_seams.model,
        samples=plain_seams.REQUESTS,
        variants=[lambda path: ScriptedModel(["bye"])],
    ),
}


def alarms(report):
    return [r for r in report.results if r.verdict not in (Verdict.HOLDS, Verdict.SKIPPED)]


@pytest.mark.parametrize("name", REFERENCES)
def test_reference_passes_with_the_invariants_exercised(name):
    """On one back end, since the gate checks them on both."""
    report = conformance.check(REFERENCES[name], seed=1, backends=["asyncio"])

    assert alarms(report) == []
    headline = [result for result in report.results if RULES[result.rule].headline]
    assert len(headline) == (2 if name == "file_journal" else 6)
    assert all(result.exercised for result in headline)


@pytest.mark.parametrize("name", OTHERS)
def test_another_design_passes(name):
    """The dearest to check take turns with the back ends."""
    backends = {"slow disk": ["asyncio"], "polling file journal": ["trio"]}.get(name)

    assert alarms(conformance.check(OTHERS[name], seed=1, profile="quick", backends=backends)) == []
