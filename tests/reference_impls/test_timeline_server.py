"""The two commands, and the server's guards, as a user meets them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from datetime import timedelta
from functools import partial
from pathlib import Path

import anyio
import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from reference_impls import FileJournal
from reference_impls.history import RunHistory
from reference_impls.timeline import make_app, serve
from tests.commands import environment, shell
from tests.reference_impls.journaled import answer, run, snapshot

COMMAND = "python -m reference_impls"


@pytest.fixture
def start():
    """Starts a command that serves, and gives a client for it. Ctrl+C must end it quietly."""
    started = []

    def start(*arguments, **variables):
        command = [sys.executable, "-m", "reference_impls", *arguments, "--port", "0"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(command, env=environment(**variables), text=True, **pipes)
        client = httpx.Client(base_url=process.stdout.readline().split()[1], trust_env=False)
        started.append((process, client))
        return client

    yield start
    for process, client in started:
        client.close()
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)


def test_the_demo_crashes_resumes_and_is_served_without_a_write(start):
    assert shell(f"{COMMAND} demo runs").returncode == 0
    Path("runs/demo-1/summary.json").unlink()
    before = snapshot(Path("runs"))
    client = start("timeline", "runs")

    page = client.get("api/events?run=demo-1").json()
    types = [event["type"] for event in page["events"]]
    assert {"tool_call_failed", "task_delegated", "task_handed_off"} < set(types)
    assert types[-1] == "run_completed"
    replayed = [e["payload"]["tool"] for e in page["events"] if e["payload"].get("attempt") == 2]
    assert replayed == ["list_changes"]
    assert [run["status"] for run in client.get("api/runs").json()] == ["completed"]
    assert client.base_url.host == "127.0.0.1"
    assert client.get(client.base_url.join("/api/runs")).status_code == 403
    assert "default-src 'self'" in client.get("").headers["content-security-policy"]
    for method in ("POST", "PUT", "DELETE"):
        assert client.request(method, "api/runs").status_code == 405
    for host, status in [("localhost:1", 200), ("runs.example", 400), ("localhost.example", 400)]:
        for path in ("", "api/runs"):
            assert client.get(path, headers={"Host": host}).status_code == status
    for query, status in [
        ("events", 400),
        ("events?run=demo-1&after=x", 400),
        ("events?run=demo-1&after=1&before=9", 400),
        ("events?run=nobody", 404),
        ("turn?run=demo-1&seq=0", 404),
        ("task?run=demo-1&task=nobody", 404),
    ]:
        refusal = client.get(f"api/{query}")
        assert (refusal.status_code, list(refusal.json())) == (status, ["error"])
    assert snapshot(Path("runs")) == before


def test_the_demo_can_show_previews(start):
    client = start("demo", "runs", "--pace", "0.03", TIMELINE_TOKEN="chosen-by-the-user")
    assert client.base_url.path == "/chosen-by-the-user/"

    seen, status = set(), "open"
    while len(seen) < 2 and status == "open":
        page = client.get("api/events?run=demo-1")
        if page.is_success:  # not before the run starts
            seen |= {preview["kind"] for preview in page.json()["previews"]}
            status = page.json()["run"]["status"]
    assert seen == {"reasoning", "tool_arguments"}


def test_nothing_outside_the_folder_is_served_or_pruned(start):
    for run_id in ("folder", "log", "content", "file"):
        anyio.run(run, RunHistory("outside"), run_id, answer("SECRET"))
    outside = Path("outside").absolute()
    shutil.copytree(outside, "runs")
    for path in ["folder", "log/events.jsonl", "content/content", *os.listdir("runs/file/content")]:
        link = Path("runs", f"file/content/{path}" if path.endswith(".json") else path)
        shutil.rmtree(link) if link.is_dir() else link.unlink()
        link.symlink_to(outside / link.relative_to("runs"))
    secret = next(path for path, data in snapshot(outside).items() if data == b'"SECRET"')
    names = {"absolute": str(secret), "relative": os.path.relpath(secret, "runs/named/content")}
    anyio.run(FileJournal("runs").append, "named", "note", {"files": names})
    before = snapshot(outside)
    client = start("timeline", "runs")

    assert {run["run_id"] for run in client.get("api/runs").json()} == {"content", "file", "named"}
    for run_id in ("folder", "log", "../outside/log", str(outside / "log")):
        for view in ("events", "event", "turn"):
            assert client.get(f"api/{view}", params={"run": run_id, "seq": 3}).status_code == 404
    for run_id, seq in [("content", 5), ("file", 5), ("named", 1)]:
        content = client.get("api/event", params={"run": run_id, "seq": seq}).json()["content"]
        assert {part.get("gone") for part in content} == {"lost"}
    assert client.get("%2e%2e/server.py").status_code == 404
    assert anyio.run(partial(RunHistory("runs").prune, older_than=timedelta(0))) == ["file"]
    assert snapshot(outside) == before


def test_usage_errors_name_the_cause():
    Path("without").mkdir()
    Path("without/uvicorn.py").write_text("raise ModuleNotFoundError(name='uvicorn')")
    hidden = f"{Path('without').absolute()}{os.pathsep}{environment()['PYTHONPATH']}"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for done, cause in [
            (shell(f"{COMMAND} timeline nowhere"), "does not exist"),
            (shell(f"{COMMAND} timeline . --port {taken.getsockname()[1]}"), "try --port 0"),
            (shell(f"{COMMAND} timeline .", TIMELINE_TOKEN="short"), "16 or more"),
            (shell(f"{COMMAND} timeline .", PYTHONPATH=hidden), "seam-conformance[timeline]"),
        ]:
            assert done.returncode == 2 and cause in done.stderr, done.stderr


def statuses(app, *paths):
    async def get():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return [(await client.get(path, follow_redirects=True)).status_code for path in paths]

    return anyio.run(get)


def test_an_app_answers_only_under_its_own_secret():
    history = RunHistory("runs")
    app = make_app(history)
    own, other = app.state.token, make_app(history).state.token

    assert statuses(app, f"/{own}", f"/{own}/main.js", f"/{own}/api/runs") == [200] * 3
    refused = ["/", "/main.js", "/api/runs", "/é/", f"/{other}/api/runs", f"/{own[:-1]}/api/runs"]
    assert statuses(app, *refused) == [403] * len(refused)
    outer = Starlette(routes=[Mount("/runs", app)])
    assert statuses(outer, f"/runs/{own}/api/runs", "/runs/api/runs") == [200, 403]
    assert statuses(make_app(history, token=False), "/", "/api/runs") == [200, 200]
    with pytest.raises(ValueError, match="16 or more"):
        make_app(history, token="")


def test_serve_prints_an_address_with_a_secret(capsys):
    async def get():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(serve, RunHistory("runs"), listener)
                while not (printed := capsys.readouterr().out):
                    await anyio.sleep(0.01)
                url = httpx.URL(printed.split()[1])
                async with httpx.AsyncClient(trust_env=False) as client:
                    answers = [await client.get(each) for each in (url, url.join("/"))]
                tasks.cancel_scope.cancel()
        return answers

    page, bare = anyio.run(get)
    assert (page.status_code, bare.status_code) == (200, 403)
    assert page.headers["referrer-policy"] == "no-referrer"
