"""Programs as subjects. docs/commands.md has the right one, and these are changes to it."""

import re
from pathlib import Path

import pytest

import conformance
from conformance.core.scenario import step
from tests.commands import ROOT, kit
from tests.recipes.playing import play

AGENT = re.search(r"```js .*?\n(.*?)```", (ROOT / "docs/commands.md").read_text(), re.DOTALL)[1]
START, RESUME = step("start", calls=[1]), step("resume")
ASKS = """const { call } = JSON.parse(open.function.arguments);
    const gated = (await post(world.approval_url, { call })).needs_approval;
    if (gated && world.call !== call) { await post(world.ask_url, { call }); break; }"""


def agent(*changes, **options):
    text = AGENT.replace("key: null", "key: open.id")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    Path("agent.mjs").write_text(text)
    return conformance.command(["node", "agent.mjs"], **options)


def broken(subject, *scenario):
    return [violation.rules[0] for violation in play(subject, scenario)[0].ignored]


def test_a_call_that_is_left_open_is_caught_and_replays():
    agent(("if (open) {", 'if (open && world.action === "start") {'))

    done = kit("check --command 'node agent.mjs' --rule calls-have-results --profile quick -x")

    assert "no result directly follows call 1" in done.stdout
    assert kit(re.search(r"seam-conformance (replay \S+)", done.stdout)[1]).returncode == 1


def test_a_kill_lands_between_a_line_and_the_next_statement():
    early = agent(
        ("messages.push(message);", "messages.push(message); console.log('%j', message);")
    )

    assert "write-before-emit" in broken(early, step("kill", START, seam="observer"), RESUME)


def test_a_kill_lands_inside_a_write():
    in_place = agent(("`${file}.draft`, JSON", "file, JSON"), ("renameSync(`", "// `"))

    assert broken(in_place, step("kill", START, seam="write"), RESUME) == ["resume-completes"]


def test_approvals_are_opt_in():
    asks, gated = ("const { call } = JSON.parse(open.function.arguments);", ASKS), ["1"]
    start = START.but(gated=gated)

    assert broken(agent(), start) == []
    assert broken(agent(actions=["decide"]), start) == ["approval-gates-effect"]
    [client] = play(agent(asks, actions=["decide"]), [start, step("decide")])
    assert (client.ignored, client.tally.exercised["approval-gates-effect"]) == ([], 1)


@pytest.mark.parametrize(
    ("script", "message", "got"),
    [
        ("true", "start() returned before the model answered", "a normal return"),
        ("echo oops >&2; exit 3", "start() raised", "exited with status 3\noops"),
        ("yes", "start() raised", "printed more than 64 MB"),
    ],
)
def test_a_program_that_is_no_agent_is_told_so(script, message, got):
    [found] = play(conformance.command(["sh", "-c", script]), [START])[0].ignored

    assert found.message == message
    assert got in found.got


@pytest.mark.parametrize("scenario", [START, step("kill", START, seam="tool")], ids=repr)
def test_nothing_is_left_running(scenario):
    agent()
    children = "sleep 99 & echo $! >> pids; setsid sleep 99 & echo $! >> pids"

    assert broken(conformance.command(["sh", "-c", f"{children}; node agent.mjs"]), scenario) == []
    pids = Path("pids").read_text().split()
    assert [Path("/proc", pid).exists() for pid in pids] == [False, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--command 'no-such-program agent.js'", "there is no program 'no-such-program'"),
        ("--command ''", "the command is empty"),
        ("--command node --action decline", "did you mean 'decide'?"),
        ("", "give a TARGET, or else --command"),
    ],
)
def test_a_wrong_command_is_a_usage_error(arguments, message):
    done = kit(f"check {arguments}")

    assert done.returncode == 2
    assert message in done.stderr
