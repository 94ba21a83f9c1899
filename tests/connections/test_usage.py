"""Setting `server` up, and each way of getting that wrong."""

import asyncio
import socket
import ssl
import subprocess
from pathlib import Path

import pytest

from conformance import UsageError
from tests.commands import kit, shell
from tests.correct.redis_sessions import RaisingSession
from tests.scratch_servers import ScratchRedis
from tests.verdicts.checks import QUICK, report_on, result, results

LOST, CRASH = "survives-lost-connection", "survives-server-crash"
PASSWORD = "made%2Fup-s3cret"


@pytest.fixture(scope="module")
def redis():
    with ScratchRedis() as server:
        yield server


def with_password(url):
    return url.replace("//", f"//me:{PASSWORD}@")


def test_without_the_options_the_rules_say_how_to_turn_them_on(redis):
    def session(path, session_id):
        return RaisingSession(path, session_id, redis.url)

    found = results(session, LOST, CRASH)

    assert found[LOST].verdict == found[CRASH].verdict == "skipped"
    assert "--server URL" in found[LOST].message and "crash_server" in found[CRASH].message


@pytest.mark.parametrize(
    ("server", "message"),
    [
        (None, "the factory takes `server`: pass server=URL"),
        (6379, "server is a URL as text"),
        ("a_fixture", "a URL with a host and a port"),
        ("127.0.0.1:6379", "a URL with a host and a port"),
        ("redis://me:s3cret@127.0.0.1/0", "a URL with a host and a port"),
        ("redis://127.0.0.1:99999", "a URL with a host and a port"),
        ("redis://127.0.0.1:1/s3cret@127.0.0.1:6379", "Percent-encode"),
        ("mongodb://127.0.0.1:1,127.0.0.1:2/", "several hosts"),
    ],
)
def test_a_wrong_url_is_refused(server, message):
    with pytest.raises(UsageError, match=message) as caught:
        report_on(RaisingSession, server=server)

    assert "s3cret" not in str(caught.value)


def test_a_server_that_is_down_is_named_without_its_password():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}"
        done = kit(
            "check tests.correct.redis_sessions:RaisingSession "
            f"--server {with_password(f'redis://{place}')}"
        )

    assert done.returncode == 2 and f"cannot reach the server at {place}" in done.stderr
    assert "s3cret" not in done.stderr and "Traceback" not in done.stderr


def test_a_server_that_turns_the_subject_away_is_no_violation():
    refusal = pytest.raises(UsageError, match=r"neither write nor read.*NOAUTH")
    with ScratchRedis("--requirepass", "made-up") as locked, refusal:
        report_on(RaisingSession, server=locked.url)


def test_a_factory_must_take_server_and_use_it(redis):
    def lacks_it(path, session_id):
        return RaisingSession(path, session_id, redis.url)

    def ignores_it(path, session_id, server):
        return lacks_it(path, session_id)

    def cleanup(path, server):
        return RaisingSession(path, "a", server).clear_session()

    with pytest.raises(UsageError, match="must take `server` too"):
        report_on(lacks_it, server=redis.url)
    with pytest.raises(UsageError, match="ignores `server`"):
        report_on(ignores_it, server=redis.url, cleanup=cleanup)


def test_a_subject_that_only_greets_the_relay_does_not_pass(redis):
    async def session(path, session_id, server):
        greeter = RaisingSession(path, session_id, server)
        try:
            await greeter.command("PING")
        finally:
            greeter.close()
        return RaisingSession(path, session_id, redis.url)

    found = result(session, LOST, server=redis.url)

    assert found.verdict == "inconclusive" and "through `server`" in found.message


def test_a_certificate_that_does_not_fit_the_relay_is_explained(tmp_path):
    making = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -out crt -keyout key"
    subprocess.run(making.split(), check=True, capture_output=True)
    trust = ssl.create_default_context(cafile="crt")

    class Secure(RaisingSession):
        async def exchange(self, words):
            self.streams = self.streams or await asyncio.open_connection(*self.address, ssl=trust)
            return await super().exchange(words)

    with socket.create_server(("127.0.0.1", 0)) as vacant:
        port = vacant.getsockname()[1]
    files = ["--tls-cert-file", tmp_path / "crt", "--tls-key-file", tmp_path / "key"]
    explained = pytest.raises(UsageError, match="TLS cannot be relayed")
    with ScratchRedis("--tls-port", str(port), "--tls-auth-clients", "no", *files), explained:
        report_on(Secure, server=f"rediss://localhost:{port}")


@pytest.mark.parametrize(
    ("crash", "message"),
    [(lambda: None, "outlived crash_server"), (lambda: 1 / 0, "raised ZeroDivisionError")],
)
def test_a_crash_that_does_not_happen_is_no_pass(redis, crash, message):
    found = result(RaisingSession, CRASH, server=redis.url, crash_server=crash)

    assert found.verdict == "inconclusive" and message in found.message


def test_a_server_that_goes_away_is_no_violation():
    with ScratchRedis() as server:
        found = result(RaisingSession, CRASH, server=server.url, crash_server=server.kill)

    assert found.verdict == "inconclusive" and "nothing answered" in found.message


CHATTY = """
from urllib.parse import unquote
from tests.correct.redis_sessions import RaisingSession

class Session(RaisingSession):
    def __init__(self, path, session_id, server):
        super().__init__(path, session_id, server)
        self.server = server

    async def pop_item(self):
        raise OSError(f"cannot pop at {self.server}, or at {unquote(self.server)}")

    async def clear_session(self):
        await self.add_items([{"cleared": self.server}])
"""


def test_the_password_reaches_no_output_or_file(redis):
    Path("chatty.py").write_text(CHATTY)
    reports = "--json r.json --html r.html --junit r.xml --markdown r.md"
    server = f"--server {with_password(redis.url)}"

    done = kit(f"check chatty.py:Session {QUICK} --rule reads-match-writes {server} {reports}")

    assert done.returncode == 1 and "cannot pop at redis://me:***@" in done.stdout
    (saved, *_) = replays = list(Path(".conformance").rglob("*.json"))
    files = [*Path().glob("r.*"), *replays]
    assert "s3cret" not in "".join([done.stdout, done.stderr, *map(Path.read_text, files)])
    assert kit(f"replay {saved} {server}").returncode == 1
    assert "--server URL" in kit(f"replay {saved}").stderr


SUITE = """
import pytest
import conformance
from tests.correct.redis_sessions import RaisingSession
from tests.scratch_servers import ScratchRedis

@pytest.fixture(scope="module")
def redis():
    with ScratchRedis() as server:
        yield server

@pytest.fixture
def url(redis): return redis.url

@pytest.fixture
def crash(redis): return redis.crash

@conformance.suite("openai-session", server="url", crash_server="crash", profile="quick")
def test_session(path, session_id, server):
    return RaisingSession(path, session_id, server)
"""


def test_in_pytest_the_options_may_name_fixtures():
    Path("test_suite.py").write_text(SUITE)

    done = shell("pytest -k 'server-crash and asyncio'")

    assert "1 failed" in done.stdout and "crash_server()" in done.stdout, done.stdout
