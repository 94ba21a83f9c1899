"""What Hypothesis finds that no list of the kit's names, and the machine that users run."""

import asyncio
import copy
import unicodedata
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import invariant, rule, run_state_machine_as_test
from langgraph.checkpoint.memory import InMemorySaver

import conformance
from conformance.seams import SeqConflict, StepCompleted
from reference_impls import FileStore, MemoryStore
from tests.faulty.stores import AcceptsAGap
from tests.verdicts.checks import result

SETTINGS = settings(
    max_examples=1000,  # each test ends at its first failure, and draws vary with what is imported
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)


def everywhere(change, value):
    if isinstance(value, dict):
        return {key: everywhere(change, each) for key, each in value.items()}
    return (
        [everywhere(change, each) for each in value] if isinstance(value, list) else change(value)
    )


def spoiling(change):
    class Spoils(MemoryStore):
        async def append(self, run_id, seq, record):
            if isinstance(record, StepCompleted) and record.step.tool_arguments:
                spoilt = everywhere(change, dict(record.step.tool_arguments))
                record = replace(record, step=replace(record.step, tool_arguments=spoilt))
            await super().append(run_id, seq, record)

    return lambda path: Spoils()


def drops_private_characters(value):
    if isinstance(value, str):
        return "".join(each for each in value if unicodedata.category(each) != "Co")
    return value


def flushes_tiny_floats(value):
    return 0.0 if isinstance(value, float) and 0 < abs(value) < 1e-38 else value


@pytest.mark.parametrize("change", [drops_private_characters, flushes_tiny_floats])
def test_a_class_of_values_that_no_list_names_is_caught_and_shrunk(change):
    options = {"profile": "default", "durability": "none", "exit_first": True}

    found = result(spoiling(change), "values-round-trip", **options)

    assert found.verdict == "violated"
    assert len(found.steps) == 2
    assert len(found.counterexamples[0].wanted) < 16


class RepairsWronglyAfterACancel(FileStore):
    """A cancel leaves a mark. A write that then meets a full disk starts the log over."""

    marked = False

    def __init__(self, path):
        super().__init__(path)
        self.folder = path

    async def append(self, run_id, seq, record):
        try:
            await super().append(run_id, seq, record)
        except asyncio.CancelledError:
            self.marked = True
            raise
        except SeqConflict:
            raise
        except OSError:
            for file in self.folder.rglob("*.jsonl") if self.marked else ():
                file.unlink()
            raise


def test_a_bug_that_takes_one_fault_and_then_another_is_found():
    found = result(
        RepairsWronglyAfterACancel, "survives-full-disk", profile="default", exit_first=True
    )

    assert found.verdict == "violated"
    assert any("cancel()" in line for line in found.steps)


class LosesAParallelTasksWrites(InMemorySaver):
    async def aput_writes(self, config, writes, task_id, task_path=""):
        place = config["configurable"]
        key = place["thread_id"], place.get("checkpoint_ns", ""), place["checkpoint_id"]
        before = copy.copy(self.writes[key])
        await asyncio.sleep(0)
        self.writes[key] = before
        self.put_writes(config, writes, task_id, task_path)


def test_a_write_is_raced_against_itself_with_other_arguments():
    rule = "concurrent-calls-serialize"

    found = result(
        lambda path: LosesAParallelTasksWrites(), rule, durability="none", exit_first=True
    )

    assert found.verdict == "violated"


class JoinsThreadAndNamespace(InMemorySaver):
    def put(self, config, checkpoint, metadata, new_versions):
        place = config["configurable"]
        joined = f"{place['thread_id']}${place['checkpoint_ns']}"
        for thread, namespaces in self.storage.items():
            for namespace, saved in namespaces.items():
                if f"{thread}${namespace}" == joined and thread != place["thread_id"]:
                    saved.clear()
        return super().put(config, checkpoint, metadata, new_versions)


def test_addresses_that_are_alike_when_joined_are_tried():
    options = {"durability": "none", "exit_first": True}

    found = result(lambda path: JoinsThreadAndNamespace(), "ids-stay-apart", **options)

    assert found.verdict == "violated"


def test_the_machine_fails_under_hypothesis():
    with pytest.raises(AssertionError, match="contiguous-seq"):
        run_state_machine_as_test(conformance.machine("store", AcceptsAGap), settings=SETTINGS)


def test_a_stores_machine_checks_the_run_invariants():
    class CountsItsWrites(MemoryStore):
        writes = 0

        def parameters(self):
            return {"writes": str(self.writes)}

        async def append(self, run_id, seq, record):
            self.writes += 1
            await super().append(run_id, seq, record)

    class InRuns(conformance.machine("store", lambda path: CountsItsWrites(), durability="none")):
        call_and_read_parameters = None  # which would show the fault without any run

    with pytest.raises(AssertionError, match="a resume under the same settings was refused"):
        run_state_machine_as_test(InRuns, settings=SETTINGS)


def test_the_machine_has_every_fault():
    machine = conformance.machine("store", FileStore, durability="power")

    assert {"cancel", "kill", "full_disk", "together", "reopen", "crash_a_run"} <= set(dir(machine))


class CompactsTooWell(MemoryStore):
    def compact(self):
        vars(self).update(vars(MemoryStore()))

    def count_runs(self):
        return 0


def test_a_users_own_rule_is_judged_with_the_rest():
    class Machine(conformance.machine("store", lambda path: CompactsTooWell(), durability="none")):
        @rule()
        def compact(self):
            self.call("compact")

        @invariant()
        def has_a_folder_and_answers(self):
            assert self.path.is_dir()
            assert self.call("count_runs") in (0, None)

    with pytest.raises(AssertionError, match=r"store\.compact\(\)"):
        run_state_machine_as_test(Machine, settings=SETTINGS)
