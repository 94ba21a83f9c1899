"""The page in headless Chromium, against a server that shares the test's process."""

import json
import re
import shutil
import socket
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlencode

import anyio
import pytest
from playwright.async_api import async_playwright, expect

from conformance.seams import ReplayPolicy
from reference_impls import FileJournal, demo
from reference_impls.history import RunHistory
from reference_impls.timeline import serve
from tests.reference_impls.journaled import answer, call, crash, run, write_journal
from tests.reference_impls.tauri_tavern import RESUMED

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TOKEN = "a-secret-for-these-tests"
MARKUP = '<img id="injected" src="x" onerror="document.title=1"><script>document.title=1</script>'

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH"),
]


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def browser():
    expect.set_options(timeout=20_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        await browser.close()


@pytest.fixture
def history(tmp_path):
    return RunHistory(tmp_path / "runs")


class Server:
    """Serves on one port, also after a restart."""

    def __init__(self, tasks):
        self.tasks, self.port = tasks, 0

    async def start(self, history, token=TOKEN):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.scope, self.stopped = anyio.CancelScope(), anyio.Event()

        async def serve_until_stopped():
            with listener, self.scope:
                await serve(history, listener, token=token)
            self.stopped.set()

        self.tasks.start_soon(serve_until_stopped)

    async def stop(self):
        self.scope.cancel()
        await self.stopped.wait()


@pytest.fixture
async def server(history):
    async with anyio.create_task_group() as tasks:
        server = Server(tasks)
        await server.start(history)
        yield server
        await server.stop()


@pytest.fixture
async def page(browser, server):
    url = f"http://127.0.0.1:{server.port}/{TOKEN}/"
    page = await browser.new_page(base_url=url, viewport={"width": 1280, "height": 600})
    problems = []
    page.on("pageerror", problems.append)
    page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
    yield page
    await page.close()
    assert problems == []


def row(page, seq):
    return page.locator(f".row:has(.seq:text-is('{seq}'))")


async def scroll_top(page):
    return await page.evaluate("document.getElementById('scroller').scrollTop")


async def test_the_demo_run_from_list_to_details(page, history):
    await demo.play(Path("runs"), history, 0, print)
    await page.set_viewport_size({"width": 1280, "height": 1800})
    await page.goto("./")
    await page.get_by_role("link", name="demo-1").click()

    await expect(page.locator(".row").last).to_contain_text("run completed")
    await expect(page.locator(".row", has_text="Publish NOTES.md")).to_have_count(2)
    await expect(page.locator(".row", has_text="Autosave")).to_have_count(0)
    await page.get_by_label("Show automatic commits").check()
    await expect(page.locator(".row", has_text="Autosave")).to_have_count(2)

    await page.locator(".row", has_text="tool call failed").click()
    await expect(page.locator("#details h3")).to_have_text(["reply", "arguments", "result"])
    await expect(page.locator("#details")).to_contain_text("no results for 2.4")

    await page.locator(".node", has_text="researcher").click()
    await expect(page.locator(".row .name")).to_have_text(["main"] + ["researcher"] * 12)
    await expect(page.locator(".edge")).to_have_text(["delegated to", "handed off to"])
    await expect(page.locator("#details")).to_contain_text("Nothing breaks")

    await history.prune(older_than=timedelta(0))
    await page.locator(".row").first.click()
    await expect(page.locator("#details")).to_contain_text("This content was pruned.")


async def test_markup_stays_text(page, history):
    async def stays_text(selector):
        await expect(page.locator(selector).first).to_contain_text(MARKUP)
        await expect(page.locator("#injected, body script")).to_have_count(0)

    await run(history, MARKUP, call(MARKUP, text=MARKUP), answer("\ud800"), brief=MARKUP)
    await history.delegate(MARKUP, MARKUP, MARKUP)
    await history.append(MARKUP, MARKUP, {MARKUP: MARKUP}, files={MARKUP: MARKUP})
    await page.goto("./")
    await stays_text("#runs .request")
    await page.locator("#runs a").click()

    await stays_text("h1 .id")
    await stays_text("li li .name")
    await stays_text(".row code")
    for seq in range(1, 11):
        await row(page, seq).click()
        await expect(page.locator("#details h3").first).to_be_visible()
        await expect(page.locator("#injected")).to_have_count(0)
    await row(page, 11).click()
    for selector in ("#details h2", "#details h3", "#details pre"):
        await stays_text(selector)
    with history.preview(MARKUP, "reasoning") as write:
        write(MARKUP)
        await stays_text(".preview pre")
    await page.goto(f"./?{urlencode({'run': MARKUP + 'x'})}")
    await expect(page.get_by_role("alert")).to_contain_text("there is no run")


async def test_a_hundred_thousand_events(page, history):
    Path("runs/long").mkdir(parents=True)
    with Path("runs/long/events.jsonl").open("w") as log:
        for seq in range(1, 100_001):
            hidden = seq > 99_500  # so the newest pages show nothing
            scope = {"invocationId": "rare" if seq % 40_000 == 7 else "long"}
            event = {"seq": seq, "id": f"e{seq}", "runId": "long", "level": "info"}
            event["timestamp"] = "2026-01-01T00:00:00Z"
            event["type"] = "commit_requested" if hidden else "note"
            event["payload"] = {"eventScope": scope, "automatic": hidden}
            print(json.dumps(event), file=log)
    older = []
    page.on("request", lambda sent: "before=" in sent.url and older.append(sent.url))
    await page.goto("./?run=long")

    await expect(row(page, 99_500)).to_be_in_viewport()
    assert len(older) == 3

    for first in range(99_401, 98_000, -200):  # each older page leaves the view where it was
        await page.evaluate("document.getElementById('scroller').scrollTop = 0")
        await expect(row(page, first - 1)).to_be_attached()
        assert (await row(page, first).bounding_box())["y"] == 48
    assert await page.locator(".row").count() < 50

    top = await scroll_top(page)
    await history.append("long", "note", {"text": "fresh"})
    await expect(page.locator("h1")).to_contain_text("100,001 events")
    assert await scroll_top(page) == top
    await page.get_by_role("button", name="Follow").click()
    await expect(row(page, 100_001)).to_be_in_viewport()

    await page.locator(".node", has_text="rare").click()
    await expect(page.locator(".row .seq")).to_have_text(["7", "40007", "80007"])

    requests = []
    page.on("request", requests.append)
    await page.goto("./?run=long&event=50000")  # a link loads only what lies round its event
    await expect(row(page, 50_000)).to_be_in_viewport()
    await expect(page.locator("#details")).to_contain_text("event 50000")
    await page.locator("#scroller").press("End")
    await expect(row(page, 50_100)).to_be_attached()
    assert sum("after=5" in sent.url for sent in requests) == 1
    await page.get_by_role("button", name="Follow").click()
    await expect(row(page, 100_001)).to_be_in_viewport()


async def test_a_preview_folds_to_three_lines_and_holds_the_scroll_while_open(page, history):
    async def add_events(count):
        for _ in range(count):
            event = await history.append("r", "note", {})
        await expect(page.locator("h1")).to_contain_text(f"{event.seq} events")

    async def height():
        return (await page.locator(".preview .tail").bounding_box())["height"]

    await history.append("r", "note", {})
    await page.goto("./?run=r")
    await add_events(29)
    text = page.locator(".preview pre")
    with history.preview("r", "reasoning") as write:
        write("\n".join(f"line {number}" for number in range(10)))
        await expect(text).to_contain_text("line 9")
        assert await height() == 3 * 18
        tail, whole = await page.locator(".tail").bounding_box(), await text.bounding_box()
        assert tail["y"] - whole["y"] == 7 * 18  # the first seven lines are the hidden ones

        await page.locator(".preview button").click()
        top = await scroll_top(page)
        write("\nline 10")
        await expect(text).to_contain_text("line 10")
        assert (await height(), await scroll_top(page)) == (11 * 18, top)
        place = (await text.bounding_box())["y"]
        await add_events(20)
        assert (await text.bounding_box())["y"] == place  # new rows do not push it away

    await expect(page.locator(".preview.ended")).to_be_visible()
    await page.get_by_role("button", name="Follow").click()
    await expect(text).to_have_count(0)
    await add_events(20)
    await expect(row(page, 70)).to_be_in_viewport()


async def test_a_crash_shows_what_was_in_flight_and_what_came_of_it(page, history):
    details = page.locator("#details")
    resume = await crash(history, "safe", ReplayPolicy.SAFE)
    await page.goto("./?run=safe&event=4")
    await expect(row(page, 4)).to_contain_text("no result yet")

    await resume()
    await expect(row(page, 4)).to_contain_text("interrupted")
    await expect(row(page, 5)).to_contain_text("attempt 2")
    await expect(page.locator(".mark:visible")).to_have_count(1)
    await expect(details).to_contain_text("made again in event 5")
    await expect(details.locator("h3")).to_have_text(["reply", "arguments"])
    await page.get_by_role("button", name="Go to event 5").click()
    await expect(details).to_contain_text("second time lucky")

    await (await crash(history, "never", ReplayPolicy.NEVER))()
    await page.goto("./?run=never")
    await page.locator(".interruption", has_text="deploy").click()
    await expect(details).to_contain_text("not made again")
    await expect(row(page, 5)).to_contain_text("outcome unknown")
    await expect(page.locator("#run")).not_to_contain_text("failed", use_inner_text=True)


async def test_the_address_keeps_the_choices_and_the_panel_follows_it(page, history):
    async def shows(seqs, details):
        await expect(page.locator(".row .seq")).to_have_text([str(seq) for seq in seqs])
        await expect(page.locator("#details")).to_contain_text(details)

    await history.append("r", "note", {})
    child = await history.delegate("r", "helper", "Help out.")
    await history.append(child, "commit_requested", {"automatic": True})
    await page.goto("./?run=r")
    await row(page, 1).click()
    await page.locator(".node", has_text="helper").click()
    await shows([2], "Help out.")
    await page.get_by_label("Show automatic commits").check()
    await row(page, 3).click()

    await page.reload()
    await shows([2, 3], "event 3")
    await expect(row(page, 3)).to_have_attribute("aria-pressed", "true")
    await page.get_by_label("Show automatic commits").uncheck()
    await shows([2], "Help out.")
    await page.evaluate("history.go(-4)")
    await shows([1, 2], "event 1")
    await page.get_by_role("button", name="Whole run").click()
    await shows([1, 2], "Choose an event")


async def test_by_keyboard_in_a_narrow_window(page, history):
    async def press(*keys):
        for key in keys:
            await page.keyboard.press(key)

    async def fits():
        assert await page.evaluate(
            "[...document.querySelectorAll('html, main, #scroller')]"
            ".every((each) => each.scrollWidth <= each.clientWidth)"
        )

    name = "long" * 20
    write_journal("runs", name, [("note", {"text": "words " * 30})] * 150)
    await page.set_viewport_size({"width": 360, "height": 640})
    await page.goto("./")
    await expect(page.locator("#runs tbody a")).to_be_visible()
    await fits()
    await press("Tab", "Tab", "Enter")
    await expect(row(page, 150)).to_be_in_viewport()

    await press("Tab", "Tab", "Tab", "Enter")
    await history.append(name, "note", {})
    await expect(row(page, 151)).to_be_in_viewport()
    await expect(page.locator(".node[aria-pressed=true]", has_text="main")).to_be_focused()

    await press("Tab", "Tab", "Home", "ArrowDown", "ArrowDown", "ArrowUp")
    await expect(row(page, 2)).to_be_focused()
    await expect(row(page, 2)).to_be_in_viewport(ratio=1)
    await expect(page.locator("#details .byline")).to_contain_text("event 2")
    await expect(page.locator("#details h2")).to_be_in_viewport()
    assert (await row(page, 2).locator(".text").bounding_box())["width"] > 100
    await fits()
    await press("Escape")
    await expect(page.locator("#details")).to_contain_text("Choose an event")
    await press("End", "Tab")
    await expect(page.locator("#details")).to_be_focused()


async def test_an_open_preview_stays_still_and_whole(page, history, server):
    await history.append("r", "note", {})
    await page.goto("./?run=r")
    opened = page.locator(".preview.open pre")
    with (
        history.preview("r", "reasoning") as above,
        history.preview("r", "tool_arguments") as write,
    ):
        write("from the first server")
        await page.get_by_role("button", name="tool arguments").click()
        place = (await opened.bounding_box())["y"]
        above("one\ntwo\nthree")
        write("\nmore")
        await history.append("r", "note", {})
        await expect(row(page, 2)).to_be_attached()
        await expect(opened).to_contain_text("more")
        assert (await opened.bounding_box())["y"] == place
        await server.stop()

    restarted = RunHistory("runs")
    with restarted.preview("r", "reasoning"), restarted.preview("r", "reasoning") as write:
        write("from the second server, which says a lot more")
        await server.start(restarted)
        await expect(page.locator(".preview pre").last).to_have_text(re.compile("^from the second"))
        await expect(opened).to_have_text("from the first server\nmore")
        assert (await opened.bounding_box())["y"] == place

    await server.stop()
    await server.start(restarted, token=None)
    await expect(page.get_by_role("alert")).to_contain_text("Open the address")


async def test_a_run_that_is_made_again_shows_only_its_new_rows(page):
    texts = page.locator(".row .text")
    write_journal("runs", "r", [("note", {"text": "old"})] * 2)
    await page.goto("./?run=r&event=1")
    await expect(texts).to_have_text(["old"] * 2)

    write_journal("runs", "r", [("note", {"text": "new"})] * 3, start="2026-03-02T00:00:00Z")
    await expect(texts).to_have_text(["new"] * 3)
    await expect(page.locator("#details")).to_contain_text("new")

    shutil.rmtree("runs/r")
    await expect(page.get_by_role("alert")).to_contain_text("there is no run 'r'")
    await expect(texts).to_have_count(0)


async def test_a_damaged_run_shows_its_sound_events_and_names_the_line(page, history):
    await run(history, "Run é", answer("Done."))
    [log] = Path("runs").glob("*/events.jsonl")
    log.write_text(log.read_text().replace('{"seq":2', "garbage"))
    await page.goto("./")

    await expect(page.locator("#runs .badge")).to_have_text("damaged")
    await expect(page.locator("#runs .damage")).to_contain_text("line 2:")
    await page.get_by_role("link", name="Run é").click()
    await expect(page.locator("h1 :is(.id, .badge)")).to_have_text(["Run é", "damaged"])
    await expect(page.locator("#damage")).to_contain_text("line 2:")
    await expect(page.locator(".row .seq")).to_have_text(["1", "3", "4", "5"])
    await row(page, 3).click()
    await expect(page.locator("#details")).to_contain_text("Done.")


async def test_journals_of_other_writers(page):
    await FileJournal("runs").append("plain", "note", {"n": 2**53 + 1})
    await page.goto("./?run=plain")
    await page.locator(".node", has_text="main").click()
    await expect(page.locator(".node[aria-pressed=true]")).to_contain_text("main")
    await page.locator(".row", has_text=str(2**53 + 1)).click()
    await expect(page.locator("#details pre")).to_contain_text(str(2**53 + 1))

    write_journal("runs", "tavern", [*RESUMED, ("note", {"attempt": 10**30 + 1})])
    await page.goto("./?run=tavern")
    await expect(page.locator("h1 .badge")).to_have_text("completed")
    await expect(page.locator(".node .name")).to_have_text(["main", "critic"])
    await expect(page.locator(".row code").first).to_have_text("files.read")
    await expect(page.locator(".row").last).to_contain_text(str(10**30 + 1))


async def test_the_list_is_paged(page):
    for number in range(51):
        write_journal("runs", f"r{number}", [("note", {})], f"2026-03-01T00:{number:02}:00Z")
    links = page.locator("#runs tbody a")
    await page.goto("./")

    await expect(links).to_have_text([f"r{number}" for number in range(50, 0, -1)])
    await page.get_by_role("link", name="Older").click()
    await expect(links).to_have_text(["r0"])
    await expect(page.locator("#pages a")).to_have_text(["← Newer runs"])
