"""The page in headless Chromium, against a server that shares the test's process."""

import json
import shutil
import socket
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlencode

import anyio
import pytest
from playwright.async_api import async_playwright, expect

from reference_impls import demo
from reference_impls.history import RunHistory
from reference_impls.timeline import serve
from tests.reference_impls.journaled import answer, call, run

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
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


@pytest.fixture
async def page(browser, history):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        page = await browser.new_page(base_url=url, viewport={"width": 1280, "height": 600})
        problems = []
        page.on("pageerror", problems.append)
        page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(serve, history, listener)
            yield page
            await page.close()
            tasks.cancel_scope.cancel()
    assert problems == []


def row(page, seq):
    return page.locator(f".row:has(.seq:text-is('{seq}'))")


async def scroll_top(page):
    return await page.evaluate("document.getElementById('scroller').scrollTop")


async def test_the_demo_run_from_list_to_details(page, history):
    await demo.play(Path("runs"), history, 0, print)
    await page.set_viewport_size({"width": 1280, "height": 1800})
    await page.goto("/")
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
    await page.goto("/")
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
    await page.goto(f"/?{urlencode({'run': MARKUP + 'x'})}")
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
    await page.goto("/?run=long")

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


async def test_a_preview_folds_to_three_lines_and_holds_the_scroll_while_open(page, history):
    async def add_events(count):
        for _ in range(count):
            event = await history.append("r", "note", {})
        await expect(page.locator("h1")).to_contain_text(f"{event.seq} events")

    async def height():
        return (await page.locator(".preview .tail").bounding_box())["height"]

    await history.append("r", "note", {})
    await page.goto("/?run=r")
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
