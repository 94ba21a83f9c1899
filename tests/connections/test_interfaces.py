"""`server` and `crash_server` through the command, the gate and a machine."""

import sys
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

import conformance
from tests.commands import kit, shell
from tests.faulty.connections import SwallowsAFailedWrite
from tests.scratch_servers import ScratchRedis
from tests.verdicts.checks import QUICK

RIGHT = "tests.correct.redis_sessions:RaisingSession"

# The server is the command's own, since only its parent can start it again.
CRASHING = """
import sys
from conformance.cli import main
from tests.scratch_servers import ScratchRedis

def crash():
    redis.crash()

with ScratchRedis() as redis:
    main([*sys.argv[1:], "--server", redis.url, "--crash-server", "__main__:crash"])
"""

GATE = """
[tool.conformance.subjects.session]
target = "sessions:Session"
server = "{url}"
profile = "quick"
backends = ["asyncio"]
rules = ["survives-lost-connection"]
"""


@pytest.fixture(scope="module")
def redis():
    with ScratchRedis() as server:
        yield server


def test_the_command_crashes_the_server_and_so_does_its_replay():
    Path("crashing.py").write_text(CRASHING)
    command = f"{sys.executable} crashing.py"

    done = shell(f"{command} check {RIGHT} {QUICK} --rule survives-server-crash")

    assert done.returncode == 1 and "crash_server()" in done.stdout, done.stdout + done.stderr
    assert "--crash-server" in done.stdout
    saved, *_ = Path(".conformance").rglob("*.json")
    assert shell(f"{command} replay {saved}").returncode == 1


def test_the_gate_stops_a_store_that_begins_to_lose_writes(redis):
    url = redis.url.replace("//", "//me:made-up-s3cret@")
    Path("pyproject.toml").write_text(GATE.format(url=url))
    source = Path("sessions.py")
    source.write_text("from tests.correct.redis_sessions import RaisingSession as Session")
    approved = kit("gate --update")
    assert approved.returncode == 0, approved.stdout + approved.stderr

    source.write_text("from tests.faulty.connections import SwallowsAFailedWrite as Session")
    done = kit("gate")

    assert done.returncode == 1 and "survives-lost-connection" in done.stdout
    assert "s3cret" not in done.stdout + done.stderr + Path("conformance.lock").read_text()


def test_a_machine_breaks_connections(redis):
    machine = conformance.machine(SwallowsAFailedWrite, server=redis.url, backends=["asyncio"])
    once = settings(
        derandomize=True, database=None, deadline=None, phases=[Phase.generate], max_examples=1000
    )

    with pytest.raises(AssertionError, match="survives-lost-connection"):
        run_state_machine_as_test(machine, settings=once)
