import json
import os
import tracemalloc
from pathlib import Path

import anyio
import pytest
from click.testing import CliRunner

from conformance.audit import audit_logs, findings, scanning
from conformance.cli import main
from conformance.seams import Definition, Message, RunRequest
from reference_impls import FileJournal, FileStore, Loop
from reference_impls.simple import CommandParser, EchoExecutor, ScriptedModel
from tests.auditing import plain_audit
from tests.commands import shell

RUN = (
    "run_started",
    "model_request_created",
    "model_completed",
    "tool_call_requested",
    "tool_call_completed",
    "run_completed",
)


def event(seq, kind="note", **fields):
    envelope = {"seq": seq, "id": f"e{seq}", "runId": "r", "timestamp": "2026-09-06T12:00:00Z"}
    return json.dumps(envelope | {"level": "info", "type": kind, "payload": {}} | fields)


def story(*steps):
    """Each step is `type`, with an optional `@invocation` and `#call`."""
    lines = []
    for seq, step in enumerate(steps, 1):
        step, _, call = step.partition("#")
        kind, _, invocation = step.partition("@")
        payload = {"eventScope": {"invocationId": invocation}} if invocation else {}
        lines.append(event(seq, kind, payload=payload | ({"callId": call} if call else {})))
    return lines


def saved(lines, name="events.jsonl"):
    text = lines if isinstance(lines, str) else "".join(f"{line}\n" for line in lines)
    Path(name).write_bytes(text.encode(errors="surrogateescape"))
    return Path(name)


def faults(lines):
    return [(each.line, each.kind) for each in audit_logs([saved(lines, "log")]).findings]


def audit(*arguments):
    return CliRunner().invoke(main, ["audit", *arguments], catch_exceptions=False)


@pytest.fixture
def run_log():
    """From a real run: a tool call on lines 2-5, an answer on lines 6-8, and the end."""
    model = ScriptedModel(["/echo hello", "Done."])
    seams = Definition(
        model=model, parser=CommandParser(), executor=EchoExecutor(), store=FileStore("runs")
    )
    request = RunRequest(run_id="a", messages=(Message(role="user", content="\ud800"),))
    anyio.run(Loop().run, seams, request)
    return Path("runs/a.run.jsonl").read_text().splitlines()


CLEAN = story(*RUN)
TEXT = "".join(f"{line}\n" for line in CLEAN)


def with_payload(source):
    return [event(1).replace("{}", source)]


@pytest.mark.parametrize(
    "lines",
    [
        "",
        CLEAN,
        CLEAN[:4],
        TEXT.replace("\n", "\r\n"),
        "\ufeff" + TEXT,
        "\n" + TEXT.replace("\n", "\n \t\n"),
        TEXT.rstrip(),
        [event(1, extra={"seq": 9}, record=1)],
        [event(1, timestamp="2026-09-06T12:00:00.123456789+08:00")],
        with_payload('{"text": "a\u2028b\u2029\x85"}'),
        with_payload(r'{"\udc00": "\ud800", "callId": "\\\ud83d \ud83d\ude00"}'),
        [event(1, id="\ud800"), event(2, id="\ud801")],
        with_payload(f'{{"n": {"9" * 5000}, "x": 1e999, "callId": {"9" * 30}}}'),
        with_payload('{"deep": ' + "[" * 500 + "]" * 500 + "}"),
        [event(1, "run_started", payload={"eventScope": 7, "callId": ["x"]})],
        story(*RUN, "chat_commit_completed"),
        story("tool_call_requested#1", "tool_call_requested#2", "tool_call_failed#1"),
        story("tool_call_requested#1", "tool_call_requested#1", "tool_call_completed#1"),
        story("model_request_created@a#1", "model_completed"),
        story("model_request_created", "model_completed@a#1"),
        story("run_started", *(f"{kind}@child" for kind in RUN), *RUN[1:]),
        story("run_started@a", "run_completed@a", "model_request_created@late"),
        [event(1, "run_completed", payload=None)],
        story(*RUN, "run_resumed", *RUN[1:]),
        story("tool_call_requested#1", "run_cancelled", "run_resumed", "tool_call_failed#1"),
        story("run_started@a", "run_cancelled@a", "run_resumed@b", f"{RUN[1]}@a", "run_failed"),
        story("invocation_cancelled@b", "invocation_resumed@b", f"{RUN[1]}@b"),
        [  # given up and resumed, by a version that wrote no run_resumed
            *story("run_started@r", "run_failed@r"),
            event(3, RUN[1], payload={"eventScope": {"invocationId": "r"}, "recordSeq": 2}),
        ],
    ],
    ids=lambda _: "",
)
def test_clean_journals(lines):
    assert faults(lines) == []


DAMAGED = [
    ([event(2)], 1, "seq-gap"),
    ([event(1), "", event(4), event(5)], 3, "seq-gap"),
    ([event(1), event(1, id="other"), event(2)], 2, "seq-repeat"),
    ([event(0), event(1)], 1, "seq-repeat"),
    (TEXT[:-9], 6, "torn-line"),
    ([*CLEAN[:3], CLEAN[3][:40], *CLEAN[4:]], 4, "torn-line"),
    ([*CLEAN[:2], "\0" * 30, *CLEAN[3:]], 3, "torn-line"),
    ([CLEAN[0], CLEAN[1] + CLEAN[2], *CLEAN[3:]], 2, "joined-lines"),
    (["[1]"], 1, "bad-envelope"),
    ([event(1).replace('"id"', '"ID"')], 1, "bad-envelope"),
    ([event(True)], 1, "bad-envelope"),
    ([event("1"), event(2)], 1, "bad-envelope"),
    ([event(1, level="loud")], 1, "bad-envelope"),
    ([event(1, timestamp="2026-09-06T12:00:00")], 1, "bad-envelope"),
    ([event(1, payload=[])], 1, "bad-envelope"),
    ([event(1), event(2, runId="other"), event(3)], 2, "mixed-run-ids"),
    ([event(1), event(2), event(3, id="e1")], 3, "repeated-id"),
    (story("run_started", "model_completed"), 2, "result-without-intent"),
    (story(*RUN[:5], "tool_call_failed"), 6, "result-without-intent"),
    (story("tool_call_requested#1", "tool_call_completed#2"), 2, "result-without-intent"),
    (story("tool_call_requested@a", "tool_call_completed@b"), 2, "result-without-intent"),
    (story(*RUN, "model_request_created@any"), 7, "step-after-end"),
    (story(*RUN, "run_failed"), 7, "step-after-end"),
    (story("run_cancelled@a", "model_request_created@a"), 2, "step-after-end"),
]


@pytest.mark.parametrize(("lines", "line", "kind"), DAMAGED, ids=[case[2] for case in DAMAGED])
def test_one_damage_is_one_finding_and_the_benchmark_baseline_agrees(lines, line, kind):
    assert faults(lines) == [(line, kind)]
    with open("log") as log:
        assert next(plain_audit.faults(log)) == (line, kind)


@pytest.mark.parametrize(
    ("lines", "found"),
    [
        ([*CLEAN[:3], *CLEAN[4:]], [(4, "seq-gap")]),
        ([*CLEAN[:3], *CLEAN[2:]], [(4, "repeated-id"), (4, "seq-repeat")]),
        ([event(seq) for seq in (1, 3, 2, 4)], [(2, "seq-gap"), (3, "seq-repeat")]),
        ([event(1), "{", event(5)], [(2, "torn-line"), (3, "seq-gap")]),
        ([CLEAN[0], CLEAN[1][:30] + CLEAN[2], *CLEAN[3:]], [(2, "joined-lines")]),
        (with_payload('{"a": "\udcff"}'), [(1, "torn-line")]),
        ([event(2), event(3, "model_completed")], [(1, "seq-gap"), (2, "result-without-intent")]),
        (with_payload('{"a": NaN}'), [(1, "bad-envelope")]),
        (with_payload('{"a": ' + "[" * 100_000), [(1, "bad-envelope")]),
        (with_payload('{"a": ' + "[" * 999 + "]" * 999 + "}"), [(1, "bad-envelope")]),
        (with_payload('{"a": ' + "[" * 998 + "]" * 998 + "}"), []),
        (with_payload('{"a": "' + "[" * 5000 + '"}'), []),
        (story("run_started@a", "run_completed@a", RUN[1]), [(3, "step-after-end")]),
        (story("invocation_failed@b", f"{RUN[1]}@b", RUN[1]), [(2, "step-after-end")]),
        (story("run_failed", "run_resumed", "run_failed", RUN[1]), [(4, "step-after-end")]),
        (story("run_failed@a", "invocation_resumed@b", f"{RUN[1]}@a"), [(3, "step-after-end")]),
        (story("invocation_failed@b", "run_resumed@a", f"{RUN[1]}@b"), [(3, "step-after-end")]),
    ],
    ids=lambda _: "",
)
def test_harder_damage(lines, found):
    assert faults(lines) == found


def renumbered(lines, *order):
    return [json.dumps(json.loads(lines[n - 1]) | {"seq": seq}) for seq, n in enumerate(order, 1)]


@pytest.mark.parametrize(
    ("order", "found"),
    [
        ((1, 2, 3, 4, 5, 6, 7, 8, 9), []),
        ((1, 2, 2, 3, 4, 4, 5, 6), []),  # resumed twice, and still open
        ((1, 2, 3, 5, 6), [(4, "result-without-intent")]),
        ((1, 3, 4, 5), [(2, "result-without-intent")]),
        ((1, 2, 3, 3), [(4, "result-without-intent")]),
        ((1, 2, 3, 4, 5, 7), [(6, "result-without-intent")]),
        ((1, 2, 3, 4, 5, 8), [(6, "result-without-intent")]),
        ((1, 9, 2, 9), [(3, "step-after-end"), (4, "step-after-end")]),
    ],
)
def test_the_order_of_a_run_log(run_log, order, found):
    assert faults(renumbered(run_log, *order)) == found


def test_a_run_log_is_known_by_its_content_even_with_a_torn_start(run_log):
    damaged = [run_log[0][:20], *run_log[1:3], run_log[3].replace("step_index", "x"), *run_log[4:]]
    assert faults(damaged) == [(1, "torn-line"), (4, "bad-envelope")]


def test_a_folder_is_searched_and_left_as_it_was(run_log):
    anyio.run(FileJournal("runs").append, "b", "note", {})
    saved(["not a log"], "runs/other.jsonl")
    before = {file: file.stat().st_mtime_ns for file in Path("runs").rglob("*")}

    done = audit("runs", "runs/a.run.jsonl")

    assert (done.exit_code, done.stdout) == (0, "10 entries in 2 files: no findings\n")
    assert {file: file.stat().st_mtime_ns for file in Path("runs").rglob("*")} == before


@pytest.mark.parametrize(
    ("stop_reason", "parameters", "found"),
    [
        ("cancelled", {"reopens": "2"}, []),
        ("cancelled", {}, [(3, "step-after-end")]),
        ("finished", {"reopens": "2"}, [(3, "step-after-end")]),
    ],
)
def test_only_a_cancelled_run_can_be_reopened(stop_reason, parameters, found):
    records = [
        {"type": "run_started"},
        {"type": "run_finished", "stop_reason": stop_reason},
        {"type": "run_started", "parameters": parameters},
    ]
    lines = [{"seq": seq, "runId": "r", "record": each} for seq, each in enumerate(records, 1)]
    assert faults(map(json.dumps, lines)) == found


def test_links_are_followed_and_what_cannot_be_read_is_named():
    for folder in ("runs/piped", "elsewhere"):
        Path(folder).mkdir(parents=True)
    saved([event(2)], "elsewhere/events.jsonl")
    for name, target in [("linked", "../elsewhere"), ("loop", "."), ("unmounted", "../absent")]:
        Path("runs", name).symlink_to(target)
    os.mkfifo("runs/piped/events.jsonl")

    done = audit("runs", "--json", "found.json")

    assert done.stdout.startswith("runs/linked/events.jsonl:1: seq-gap")
    assert "1 entry in 1 file" in done.stdout
    assert "Skipped runs/piped/events.jsonl: it is not a regular file" in done.stderr
    skipped = json.loads(Path("found.json").read_text())["skipped"]
    assert skipped.keys() == {"runs/piped/events.jsonl", "runs/unmounted"}


def test_findings_are_capped_but_all_counted():
    saved([event(1), *["\x1b[2J"] * (findings.MOST_KEPT + 5)], "a\x1b.log")

    done = audit("a\x1b.log", "--json", "out/found.json")

    assert done.exit_code == 1
    assert done.stdout.startswith("a\\x1b.log:2: torn-line: ")
    assert len(done.stdout.splitlines()) == 52
    report = json.loads(Path("out/found.json").read_text())
    assert report["counts"] == {"torn-line": findings.MOST_KEPT + 5}
    assert [each["line"] for each in report["findings"]] == [*range(2, findings.MOST_KEPT + 2)]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("absent", "does not exist"),
        ("empty", "holds no events.jsonl"),
        (". --json events.jsonl", "would overwrite a log"),
        (". --json events.jsonl/out.json", "cannot write"),
        ("wide", "as plain UTF-8"),
        ("array", "is a JSON array"),
        ("long", "one entry on each line"),
    ],
)
def test_bad_usage(arguments, advice, monkeypatch):
    monkeypatch.setattr(scanning, "LONGEST_LINE", 1000)
    saved(CLEAN)
    saved([event(1), "x" * 1000], "long")
    saved(["[", ",".join(CLEAN), "]"], "array")
    Path("empty").mkdir()
    Path("wide").write_text(TEXT, encoding="utf-16")

    done = audit(*arguments.split())

    assert (done.exit_code, done.stdout) == (2, "")
    assert advice in done.stderr
    assert Path("events.jsonl").read_text() == TEXT


def test_it_streams():
    log = saved([event(seq, extra="x" * 1000) for seq in range(1, 5001)])
    tracemalloc.start()
    try:
        assert audit_logs([log]).entries == 5000
        assert tracemalloc.get_traced_memory()[1] < log.stat().st_size / 10
    finally:
        tracemalloc.stop()


def test_it_reads_a_pipe_and_loads_nothing_heavy():
    saved(CLEAN)
    done = shell("cat events.jsonl | python -X importtime -m conformance audit /dev/stdin")
    assert done.stdout == "6 entries in 1 file: no findings\n"
    loaded = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "msgspec" in loaded
    assert not loaded & {"hypothesis", "anyio", "rich", "jinja2", "coverage"}
