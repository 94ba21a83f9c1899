"""Scenarios that share a subject hide nothing, and the quick comparison is still exact."""

from itertools import count

import pytest

from conformance import Subject
from conformance.engine.exploring import Explorer, Probe
from conformance.engine.player import Player, Setup, Violation
from conformance.engine.scenario import step
from conformance.engine.values import same
from reference_impls import memory_store

FINE, WEAR = step("fine"), step("wear")


class Toy(Player):
    """`break` breaks the rule that it names, and so does a second `wear`."""

    name = "toy"

    def perform(self, step):
        self.say(step.op)
        if step.op == "break" or self.lines.count("wear") == 2:
            rule = step.args.get("rule", "no-leaks")
            self.fail(Violation((rule,), rule, "it broke"))


def found_in_rows(tmp_path, scenarios):
    rules = ("no-hang", "no-leaks", "no-aliasing")
    probe = Probe("toy", rules, Toy, lambda explorer: explorer.play_in_rows(scenarios))
    outcome = Explorer(Setup(Subject(memory_store), "store", tmp_path), "asyncio", probe, []).run()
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
            self.say(step.op)
            if step.op == "together" and next(self.races) not in range(1, 6):
                self.fail(Violation(("no-hang",), "race", "it broke"))

    row = [*[FINE] * 8, step("together")]
    probe = Probe("toy", ("no-hang",), Shy, lambda explorer: explorer.play(*row))
    outcome = Explorer(Setup(Subject(memory_store), "store", tmp_path), "asyncio", probe, []).run()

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
