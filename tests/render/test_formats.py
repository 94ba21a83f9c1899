"""Every format, read back by a real parser: for HTML, a browser."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import conformance
from conformance.core.results import Counterexample, Report, Result, Span, Verdict
from conformance.report import files, json_report
from tests.commands import kit, shell
from tests.faulty import runtimes

MARKUP = '<img src=x onerror="alert(1)">]]>&amp; ``` [a](http://b) | **c** \\| `'
NASTY = f"{MARKUP}\x00\x1b[2J\ud800\u202e\n```\n# d"
SPELLED = f"{MARKUP}\\x00\\x1b[2J\\ud800\\u202e"

FOUND = Counterexample(
    NASTY,
    (NASTY, "store.read('a')"),
    *[NASTY] * 3,
    spans=(
        Span(NASTY, NASTY, 0, 5, "offending"),
        Span("overlaps", NASTY, 2, 6),
        Span("kill", "process 2", 3, 4, "crash"),
    ),
    promise=NASTY,
    hit_rate=(3, 20),
    replay=NASTY,
    command=NASTY,
    rule="contiguous-seq",
)
RESULTS = (
    Result("contiguous-seq", "asyncio", Verdict.HOLDS, 1200),
    Result("contiguous-seq", "trio", Verdict.VIOLATED, 3, NASTY, (FOUND,)),
    Result("no-aliasing", "trio", Verdict.SKIPPED, 0, NASTY),
    Result("survives-reopen", "asyncio", Verdict.KNOWN, 1, NASTY, (FOUND,), (4, 9)),
    Result("no-hang", "asyncio", Verdict.INCONCLUSIVE, 0, NASTY),
)
BAD = Report(NASTY, "store", 7, "quick", "process", RESULTS, (NASTY,))
GOOD = replace(BAD, subject="good", results=RESULTS[:1], warnings=())


def written(name, reports, problems=()):
    files.write_reports(reports, {name: Path(f"report.{name}")}, problems=problems)
    return Path(f"report.{name}").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def opened(browser, reports, problems=()):
    written("html", reports, problems)
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("report.html").absolute().as_uri())
    assert requests == [page.url]
    return page


def test_json_keeps_values_exactly():
    document = json.loads(written("json", [BAD, GOOD], [NASTY]))
    assert (document["schema_version"], document["ok"], document["problems"]) == (1, False, [NASTY])
    subjects = [(each["subject"], each["ok"]) for each in document["subjects"]]
    assert subjects == [(NASTY, False), ("good", True)]
    assert json_report.parse(json_report.render_one(BAD)) == BAD


def test_junit():
    root = ElementTree.fromstring(written("junit", [BAD, GOOD], [NASTY]))
    totals = [root.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert totals == ["7", "2", "1", None]
    assert root[0].get("name").startswith(SPELLED)
    failure = root.find(".//testcase[@name='contiguous-seq[trio]']/failure")
    assert f"1. {SPELLED}" in failure.text


def test_markdown_holds_a_subjects_text_only_as_code():
    parser = MarkdownIt("commonmark").enable("table")
    blocks = parser.parse(written("markdown", [BAD, GOOD], [NASTY]))
    tokens = [token for block in blocks for token in block.children or [block]]
    nasty = [token for token in tokens if "onerror" in token.content]
    assert {token.type for token in nasty} == {"fence", "code_inline"}
    assert {t.content for t in nasty if t.type == "code_inline"} == {
        f"{prefix}{SPELLED}\\n```\\n# d" for prefix in ("", "contiguous-seq: ")
    }
    assert sum(token.type == "table_open" for token in tokens) == 2
    assert sum(token.tag == "h1" for token in tokens) == 2  # one opens, one closes


@pytest.mark.parametrize(
    ("name", "sign"),
    [("json", '"ok": false'), ("junit", "<failure"), ("markdown", "failed"), ("html", ">failed<")],
)
def test_a_problem_is_a_failure_in_every_format(name, sign):
    assert sign not in written(name, [GOOD])
    for reports in ([GOOD], []):
        text = written(name, reports, ["the lock is stale\nrun --update"])
        assert sign in text
        assert "run --update" in text


def test_the_page_holds_a_subjects_text_only_as_text(browser):
    page = opened(browser, [BAD, GOOD], [NASTY])
    assert page.locator("img, script").count() == 0
    for place in (".problem h2", ".subject", ".case h3", ".steps li", ".lane", ".bar", "dd.got"):
        assert SPELLED in page.locator(place).first.text_content()
    assert page.locator(".bar").first.get_attribute("title").startswith(SPELLED)


def test_the_matrix_shows_each_count_and_leads_to_the_failure(browser):
    page = opened(browser, [GOOD, BAD])
    row = page.locator("#matrix tbody tr").first.locator("th, td").all_text_contents()
    cells = [" ".join(text.split()) for text in row]
    assert cells == ["contiguous-seq", "holds 1,200", "violated", "holds 1,200"]

    page.click(".cell.violated")

    case = page.locator(":target")
    assert "3 of 20 replays" in case.inner_text()
    first, second, crash = (bar.bounding_box() for bar in case.locator(".bar").all())
    assert first["x"] < second["x"] < crash["x"] < first["x"] + first["width"]
    assert first["y"] + first["height"] <= second["y"] < crash["y"]
    moment = case.locator(".moment.crash").bounding_box()
    assert crash["x"] < moment["x"] < crash["x"] + crash["width"]


@pytest.mark.parametrize(
    ("subject", "rule", "pair"),
    [
        (runtimes.EmitsFirst, "write-before-emit", ["emit(step 1)", "append(StepCompleted 1)"]),
        (runtimes.LogsTheIntentAfterwards, "intent-before-effect", ["execute", "append(Intent"]),
        (runtimes.ReturnsACancelledResult, "cancel-passes-through", ["run()", ""]),
    ],
)
def test_a_real_failure_is_drawn_with_its_pair(browser, subject, rule, pair):
    report = conformance.check(subject, rules=[rule], backends=["asyncio"], profile="quick", seed=1)
    picture = opened(browser, [report]).locator(".picture").first

    bars = picture.locator(".bar.offending").all()
    first, second = sorted(bars, key=lambda bar: bar.bounding_box()["x"])
    assert first.inner_text() == pair[0]
    assert second.inner_text().startswith(pair[1])
    assert picture.locator(".moment.cancel").count() == (rule == "cancel-passes-through")
    colours = picture.locator(".bar").evaluate_all(
        "all => all.map(b => getComputedStyle(b).background)"
    )
    assert colours.count(first.evaluate("bar => getComputedStyle(bar).background")) == 2


def test_the_command_writes_every_format():
    options = " ".join(f"--{name} out/{name}" for name in files.FORMATS)
    check = "check reference_impls:memory_store --rule survives-reopen --profile quick"
    done = kit(f"{check} {options}")
    assert done.returncode == 1
    assert json.loads(Path("out/json").read_text())["subject"] == "reference_impls:memory_store"
    assert all("reopen()" in Path("out", name).read_text() for name in files.FORMATS)


@pytest.mark.parametrize(
    ("options", "advice"),
    [("--html old/report.html", "cannot write"), ("--html old --junit ./old", "both go to")],
)
def test_a_bad_path_is_refused_before_the_target_is_even_loaded(options, advice):
    Path("old").write_text("an earlier report")
    done = kit(f"check absent:store --json new {options}")
    assert done.returncode == 2
    assert advice in done.stderr
    assert (Path("old").read_text(), Path("new").exists()) == ("an earlier report", False)


def test_the_page_serves_someone_who_was_only_sent_it(browser):
    options = "--rule contiguous-seq --profile quick --backend asyncio -x --html report.html"
    done = kit(f"check tests.faulty.stores:AcceptsAGap {options}")
    page = browser.new_page(viewport={"width": 380, "height": 800})
    page.goto(Path("report.html").absolute().as_uri())
    shutil.rmtree(".conformance")

    assert done.stderr.startswith("found contiguous-seq: append broke the sequence")
    assert done.stdout.splitlines()[2] == "1 distinct fault"
    assert page.locator("#faults h2").inner_text().startswith("1 distinct fault")
    assert "SQLite 3." in page.locator(".about").inner_text()
    too_wide = (
        "[...document.querySelectorAll('html, .scrolls')].some(e => e.scrollWidth > e.clientWidth)"
    )
    assert not page.evaluate(too_wide)
    for link, command in zip(
        page.locator("a[download]").all(), ["seam-conformance replay", "python"], strict=True
    ):
        with page.expect_download() as download:
            link.click()
        download.value.save_as("saved")
        assert shell(f"{command} saved").returncode == 1
