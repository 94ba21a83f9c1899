"""Right recipes raise no alarm, and what a recipe cannot show is never passed."""

import asyncio
from functools import partial

import hypothesis
import pydantic
import pytest
from hypothesis.stateful import run_state_machine_as_test

import conformance
from conformance import Verdict
from conformance.core.scenario import step
from conformance.seams import ReplayPolicy
from reference_impls.recipe import Recipe
from tests.commands import shell
from tests.correct.plain_recipe import PlainAgent, PlainRecipe, RetryingAgent, StreamingAgent
from tests.faulty import recipes as faulty
from tests.recipes.playing import play

KILL_RULES = {"write-before-emit", "no-reemit-on-resume", "snapshot-mismatch", "resume-completes"}
# These need `world.url`, `follow_up` and `decide`.
NOT_WIRED_UP = {"calls-have-results", "turns-are-kept", "approval-gates-effect"}


def check(recipe, **options):
    options = {"seed": 1, "profile": "quick", "backends": ["asyncio"], "jobs": 1, **options}
    return {result.rule: result for result in conformance.check(recipe, **options).results}


def all_but_holds(results):
    return {rule: each.verdict for rule, each in results.items() if each.verdict != Verdict.HOLDS}


def skipped(*rules):
    return dict.fromkeys(rules, "skipped")


class ShowsSnapshots(PlainRecipe):
    async def show(self, entry):
        await super().show(self.history)


class TellsTheModelOnlyResults(PlainRecipe):
    async def go_on(self):
        model = self.world.model
        self.world.model = lambda history: model(
            history[0], [entry["result"] for entry in history if "result" in entry]
        )
        return await super().go_on()


class CallsFromThreads(PlainRecipe):
    async def run_calls(self, calls):
        for call in calls:
            result = await asyncio.to_thread(asyncio.run, self.world.tool(call, call))
            await self.finish_step({"call": call, "result": result})


class Used(pydantic.BaseModel, defer_build=True):
    pass


class Unused(pydantic.BaseModel, defer_build=True):
    pass


def test_the_control_keeps_every_rule_on_both_back_ends():
    report = conformance.check(Recipe, seed=1, profile="quick", jobs=1)

    assert report.kind == "recipe"
    assert [result.verdict for result in report.results] == [Verdict.HOLDS] * 26


def test_the_control_may_replay_an_action_under_its_key():
    subject = conformance.Subject(partial(Recipe, replay=ReplayPolicy.SAFE))
    killed = step("kill", step("start", calls=[2]), seam="tool", nth=2)

    [client] = play(subject, [killed, step("resume")])

    assert client.ignored == []
    assert [call.worked for call in client.episodes[-1].of("tool")] == [False, False]


@pytest.mark.parametrize("recipe", [ShowsSnapshots, TellsTheModelOnlyResults, CallsFromThreads])
def test_another_design_passes(recipe):
    assert all_but_holds(check(recipe)) == skipped(*NOT_WIRED_UP)


@pytest.mark.parametrize("agent", [PlainAgent, RetryingAgent, StreamingAgent])
def test_each_right_form_of_an_agent_passes(agent):
    assert all_but_holds(check(agent)) == skipped("per-run-failure-count")


class StopsAtTenSteps(PlainRecipe):
    async def run_calls(self, calls):
        if sum("calls" in entry for entry in self.history) >= 10:
            raise RuntimeError("too many steps")
        await super().run_calls(calls)


class ShowsTheModelRecentSteps(PlainRecipe):
    async def go_on(self):
        model = self.world.model
        self.world.model = lambda history: model(history[0], history[1:][-12:])
        return await super().go_on()


@pytest.mark.parametrize("recipe", [StopsAtTenSteps, ShowsTheModelRecentSteps])
def test_a_limit_on_a_long_run_is_no_fault(recipe):
    killed = step("kill", step("start", calls=[1] * 11), seam="model", nth=12)

    [client] = play(conformance.Subject(recipe), [killed, step("resume")])

    assert client.ignored == []
    assert len(client.episodes[0].of("model")) >= 10


def test_one_reason_accepts_an_at_least_once_runtime():
    known = {"effect-happens-once": "our tools are safe to repeat"}

    results = check(faulty.RetriesWithNoKey, known=known, rules=[*known, "turns-are-kept"])

    assert all_but_holds(results) == {"effect-happens-once": "known"}


def test_two_resumes_that_both_work_are_only_advice():
    subject = conformance.Subject(PlainAgent, backends=["asyncio"])
    steps = step("kill", step("start", calls=[1]), seam="model"), step("together", step("resume"))

    [found] = play(subject, steps)[0].ignored

    assert (found.rules, bool(found.advice)) == (("effect-happens-once",), True)


def test_what_is_not_wired_up_is_skipped():
    class Bare(PlainRecipe):
        async def start(self, world):
            self.world = world
            await self.go_on()

        async def resume(self, world):
            self.history = self.load() if self.file.exists() else []
            await self.start(world)

        async def show(self, entry):
            pass

    rules = {"sink-failure-contained", "per-run-failure-count"} | KILL_RULES | NOT_WIRED_UP
    assert all_but_holds(check(Bare)) == skipped(*rules - {"resume-completes"})


def test_nothing_is_killed_without_durability():
    results = check(faulty.ShowsBeforeSaving, durability="none")

    assert all_but_holds(results) == skipped(*KILL_RULES, *NOT_WIRED_UP, "effect-happens-once")


@pytest.mark.parametrize(
    ("recipe", "outcome"),
    [
        (faulty.AdoptsNewSettings, "is silently adopted"),
        (faulty.PinsThePrompt, "is pinned to the old one"),
        (faulty.StartsOverOnAChange, "silently drops work"),
        (faulty.FailsTheRunForGood, "is rejected, and the run stays failed"),
    ],
)
def test_it_says_what_became_of_a_changed_prompt(recipe, outcome):
    [result] = check(recipe, rules=["snapshot-mismatch"], exit_first=True).values()

    assert f"a changed prompt {outcome}" in [each.message for each in result.counterexamples]


def test_a_model_that_is_shown_no_history_is_told_so():
    class Forgetful(PlainRecipe):
        async def go_on(self):
            while (await self.world.model(self.world.prompt)).calls:
                pass

    [found] = check(Forgetful, exit_first=True)["resume-completes"].counterexamples

    assert "show world.model() the history" in found.got


def test_a_schema_that_a_call_builds_is_built_before_later_forks():
    class Validates(PlainRecipe):
        async def start(self, world):
            Used()
            await super().start(world)

    conformance.check(Validates, rules=["turns-are-kept"], profile="quick", durability="none")

    assert (Used.__pydantic_complete__, Unused.__pydantic_complete__) == (True, False)


def test_a_write_is_noticed_in_a_folder_that_is_new():
    class KeepsNotes(PlainRecipe):
        async def start(self, world):
            (folder := self.file.parent / "new" / "newer").mkdir(parents=True)
            (folder / "note").write_text("one")
            (folder / "note").write_text("three")

    never = step("kill", step("start"), seam="write", nth=99)
    [client] = play(conformance.Subject(KeepsNotes), [never])

    details = {write.detail for write in client.episodes[0].of("write")}
    assert details >= {"new/newer/note has 3 bytes", "new/newer/note has 5 bytes"}


def test_the_machine_finds_a_fault():
    settings = hypothesis.settings(max_examples=10, stateful_step_count=4, derandomize=True)
    settings = hypothesis.settings(settings, deadline=None, phases=[hypothesis.Phase.generate])
    run_state_machine_as_test(conformance.machine("recipe", PlainRecipe), settings=settings)

    with pytest.raises(AssertionError, match="a raising observer ends the run"):
        machine = conformance.machine("recipe", faulty.LetsTheObserverRaise)
        run_state_machine_as_test(machine, settings=hypothesis.settings(settings, max_examples=200))


def test_a_suite_that_cannot_fork_does_not_kill_pytest(tmp_path):
    (tmp_path / "test_it.py").write_text(
        """
import threading, conformance, pytest
from tests.correct.plain_recipe import PlainRecipe, StreamingAgent

@pytest.fixture
def lock():
    return threading.Lock()

@conformance.suite("recipe", profile="quick", backends=["asyncio"])
def test_forked(path):
    return PlainRecipe(path)

@conformance.suite("recipe", profile="quick", backends=["asyncio"])
def test_unforked(path, lock):
    return PlainRecipe(path)
"""
    )

    done = shell("pytest test_it.py")

    assert "5 failed, 15 passed, 6 skipped" in done.stdout, done.stdout
    assert "there is no process to kill: the fixture `lock`" in done.stdout
