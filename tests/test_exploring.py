"""Scenarios that share a subject hide nothing, and the quick comparison is still exact."""

from dataclasses import dataclass
from itertools import count

import pytest

from conformance import Subject
from conformance.core.history import Checker, Entry
from conformance.core.scenario import step
from conformance.core.values import same
from conformance.core.violations import breach
from conformance.running.client import Client
from conformance.running.setup import Setup
from conformance.search.searching import Search, Searcher
from reference_impls import memory_store

FINE, WEAR = step("fine"), step("wear")


@dataclass(frozen=True)
class Did(Entry):
    op: str
    breaks: str | None = None

    def check(self, checker):
        return [breach(self.breaks, f"{self.breaks} broke", is_final=True)] if self.breaks else []

    def tell(self, narrator):
        narrator.say(self.op)


class Toy(Client):
    """`break` breaks the rule that it names, and a second `wear` breaks `no-leaks`."""

    name = "toy"

    def __init__(self, *args):
        super().__init__(*args)
        self.checker = Checker()

    def perform(self, step):
        worn = "no-leaks" if self.played.count(WEAR) == 2 else None
        self.record(Did(step.op, step.args.get("rule", worn)))


def found_in_rows(tmp_path, scenarios):
    rules = ("no-hang", "no-leaks", "no-aliasing")
    search = Search("toy", rules, Toy, lambda searcher: searcher.play_in_rows(scenarios))
    outcome = Searcher(Setup(Subject(memory_store), "store", tmp_path), "asyncio", search, []).run()
    assert not outcome.tally.doubts
    return {found.rules[0]: found.counterexample.steps for found in outcome.findings}


def test_a_fault_does_not_hide_one_later_in_its_row(tmp_path):
    row = [[FINE], [step("break", rule="no-hang")], [FINE, step("break", rule="no-aliasing")]]
    assert found_in_rows(tmp_path, row) == {"no-hang": ("break",), "no-aliasing": ("break",)}


def test_a_fault_that_takes_the_whole_row_is_reported(tmp_path):
    assert found_in_rows(tmp_path, [[WEAR], [FINE], [WEAR]]) == {"no-leaks": ("wear", "wear")}


def test_a_race_that_misses_for_a_while_is_still_shrunk(tmp_path):
    class Shy(Toy):
        races = count()

        def perform(self, step):
            hit = step.op == "together" and next(self.races) not in range(1, 6)
            self.record(Did(step.op, "no-hang" if hit else None))

    row = [*[FINE] * 8, step("together")]
    search = Search("toy", ("no-hang",), Shy, lambda searcher: searcher.play(*row))
    outcome = Searcher(Setup(Subject(memory_store), "store", tmp_path), "asyncio", search, []).run()

    assert [found.counterexample.steps for found in outcome.findings] == [("together",)]


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        (1, True, False),
        (1, 1.0, False),
        ([1], (1,), False),
        (float("nan"), None, False),
        (2**70, float(2**70), False),
        (float("nan"), float("nan"), True),
        ({"a": 1, "b": b""}, {"b": b"", "a": 1}, True),
    ],
)
def test_same(one, other, alike):
    assert same({"v": [one]}, {"v": [other]}) is alike
