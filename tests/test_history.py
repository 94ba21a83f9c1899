"""Rules and reports are functions of a history, so they can be tried on one written by hand."""

import json
from pathlib import Path

import pytest

from conformance.core.scenario import step
from conformance.core.values import contrast
from conformance.injection.kill import Killed
from conformance.protocols.store import StoreSpec
from conformance.seams import RunFinished, StopReason
from conformance.stores.checker import StoreChecker
from conformance.stores.faults.kill import Kill
from conformance.stores.history import Called, Looked, Struck
from conformance.stores.narration import StoreNarrator
from conformance.stores.plans import Planned
from conformance.stores.spec import Call
from conformance.stores.states import UNKNOWN
from tests.commands import kit
from tests.verdicts.checks import results, violated

RECORD = RunFinished(stop_reason=StopReason.CANCELLED)
KILL = Struck(Kill(), step("kill"), Killed("store.py:7, in append", ("store", "append", 2, 1)))


def append(seq, outcome="accepted", **more):
    return Called(Planned(Call("append", "a", {"seq": seq, "record": RECORD})), outcome, **more)


def after_a_kill(records):
    read = Called(Planned(Call("read", "a"), is_look=True), [RECORD] * records)
    return [append(1), append(2, UNKNOWN, struck=KILL), read]


@pytest.mark.parametrize("records", [1, 2])
def test_a_killed_write_may_have_landed_or_not(records):
    checker = StoreChecker(StoreSpec(), "store")

    assert list(checker.check([*after_a_kill(records), Looked((), is_told=True)])) == []
    assert checker.tally.exercised["survives-kill"] == 1


def test_an_acknowledged_write_may_not_be_lost():
    history = after_a_kill(0)

    (violation,) = StoreChecker(StoreSpec(), "store").check(history)
    narrator = StoreNarrator("asyncio", violation, StoreSpec())
    narrator.tell(history)

    assert violation.rules == ("survives-kill",)
    assert narrator.lines[1].endswith("  # SIGKILL at store.py:7, in append")
    assert narrator.lines[2] == "store.read('a')"


@pytest.mark.parametrize(
    "line",
    (Path(__file__).parent / "replays_v1.jsonl").read_text().splitlines(),
    ids=lambda line: json.loads(line)["rule"],
)
def test_a_replay_that_the_first_release_saved_still_fails(line):
    Path("saved.json").write_text(line)

    assert kit("replay saved.json").returncode == 1


def test_a_lazy_import_inside_a_call_is_no_fault(monkeypatch):
    Path("loaded_late.py").write_text(
        "import time; time.sleep(0.01); open(__file__).close(); x = 1"
    )
    Path("lazy_store.py").write_text(
        "lazy import loaded_late\n"
        "from reference_impls import FileStore\n"
        "class Store(FileStore):\n"
        "    async def read(self, run_id):\n"
        "        return await super().read(run_id * loaded_late.x)\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    from lazy_store import Store

    assert violated(results(Store, "loop-stays-free", "no-leaks")) == []


def test_a_wrong_order_is_shown_whole_and_named():
    got, wanted = contrast({"writes": [[1, "x"], [3, "y"]]}, {"writes": [[3, "y"], [1, "x"]]})

    assert got == "[[1, 'x'], [3, 'y']]  (the right items, in another order)   at ['writes']"
    assert wanted == "[[3, 'y'], [1, 'x']]"


def test_a_long_wrong_order_is_shown_from_where_it_begins():
    got, wanted = contrast([*range(99), 100, 99], list(range(101)))

    assert got == "[100, 99]  (the right items, in another order)   at [99:]"
    assert wanted == "[99, 100]"
