"""Random histories against a plain model, with real kills of the writer and of pruning."""

import itertools
import shutil
import tempfile
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path

import anyio
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, rule

from conformance.seams import ModelCallResult, ModelReply, RunFinished, RunStarted, StopReason
from reference_impls import FileStore
from reference_impls.history import Gone, JournalingStore, RunHistory
from reference_impls.parser import JsonParser
from tests.reference_impls.journaled import answer, call, killed_at, snapshot
from tests.reference_impls.journaled import run as run_agent

NOW = timedelta(0)


@dataclass
class Run:
    owner: str
    statuses: dict  # by invocation
    parents: dict = field(default_factory=dict)
    events: list = field(default_factory=list)  # (type, invocations concerned, content)
    pruned: int = 0  # how many of the events may have lost their content

    @property
    def finished(self):
        return self.statuses[self.owner] not in ("open", "pending") and (
            "open" not in self.statuses.values()
        )


class Histories(RuleBasedStateMachine):
    invocations = Bundle("invocations")

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir="."))
        self.runs = {}
        self.serial = itertools.count()
        self.restart()

    def teardown(self):
        shutil.rmtree(self.folder)

    def run_of(self, invocation):
        return self.runs[invocation.split("/")[0]]

    def write(self, invocation, record, kill=None):
        bare = FileStore(self.folder)
        seq = len(anyio.run(bare.read, invocation)) + 1
        append = partial(self.store.append, invocation, seq, record)
        if kill is not None:
            killed_at(kill, append)
        if len(anyio.run(self.store.read, invocation)) < seq:
            anyio.run(append)

    def begin(self, invocation):
        run = self.run_of(invocation)
        if run.statuses[invocation] == "pending":
            self.write(invocation, RunStarted(parameters={}, messages=()))
            type = "invocation_started" if invocation in run.parents else "run_started"
            run.events.append((type, {invocation}, {"messages": [], "parameters": {}}))
            run.statuses[invocation] = "open"
        return run.statuses[invocation] == "open"

    def ended(self, invocation, status, content):
        run = self.run_of(invocation)
        subject = "run" if run.owner == invocation else "invocation"
        scope = {invocation, run.parents.get(invocation)}
        run.events.append((f"{subject}_{status}", scope, content))
        run.statuses[invocation] = status

    @initialize(target=invocations)
    def first_run(self):
        return self.new_run()

    @rule(target=invocations)
    def new_run(self):
        run_id = f"run{next(self.serial)}"
        self.runs[run_id] = Run(run_id, {run_id: "pending"})
        self.begin(run_id)
        return run_id

    @rule(invocation=invocations, text=st.text(max_size=3), kill=st.none() | st.integers(0, 5))
    def reply(self, invocation, text, kill):
        if self.begin(invocation):
            record = ModelCallResult(step_index=1, reply=ModelReply(content=text))
            self.write(invocation, record, kill)
            self.run_of(invocation).events.append(
                ("model_completed", {invocation}, {"reply": text})
            )

    @rule(invocation=invocations, kill=st.none() | st.integers(0, 8))
    def finish(self, invocation, kill):
        if self.begin(invocation):
            self.write(invocation, RunFinished(stop_reason=StopReason.FINISHED, answer="!"), kill)
            self.ended(invocation, "completed", {"answer": "!"})

    @rule(invocation=invocations)
    def give_up(self, invocation):
        anyio.run(self.history.give_up, invocation, "why")
        if self.run_of(invocation).statuses[invocation] in ("open", "pending"):
            self.ended(invocation, "failed", {"error": "why"})

    @rule(target=invocations, parent=invocations, handoff=st.booleans())
    def give_task(self, parent, handoff):
        run, task = self.run_of(parent), f"task{next(self.serial)}"
        handoff = handoff and run.owner == parent and run.statuses[parent] == "open"
        give = self.history.hand_off if handoff else self.history.delegate
        child = anyio.run(give, parent, task, task)
        assert anyio.run(give, parent, task, task) == child
        run.statuses[child], run.parents[child] = "pending", parent
        run.owner = child if handoff else run.owner
        type = "task_handed_off" if handoff else "task_delegated"
        run.events.append((type, {parent, child}, {"brief": task}))
        return child

    @rule(invocation=invocations, value=st.text(max_size=3) | st.integers())
    def add_own_event(self, invocation, value):
        anyio.run(partial(self.history.append, invocation, "note", {}, files={"value": value}))
        self.run_of(invocation).events.append(("note", {invocation}, {"value": value}))

    @rule(kill=st.none() | st.integers(0, 6))
    def prune(self, kill):
        still_open = [self.folder / id for id, run in self.runs.items() if not run.finished]
        before = [snapshot(folder / "content") for folder in still_open]
        prune = partial(self.history.prune, older_than=NOW)
        if kill is None:
            anyio.run(prune)
        whole = kill is None or not killed_at(kill, prune)
        assert [snapshot(folder / "content") for folder in still_open] == before
        for run_id, run in self.runs.items():
            if run.finished:
                assert not (whole and (self.folder / run_id / "content").exists())
                if len(self.page(run_id, limit=500).events) > len(run.events):
                    run.events.append(("content_pruned", set(), {}))
                    run.pruned = len(run.events)

    @rule(invocation=invocations, how=st.sampled_from(["delete", "cut", "alter", "list"]))
    def damage_summary(self, invocation, how):
        path = self.folder / invocation.split("/")[0] / "summary.json"
        if how == "delete" or not path.exists():
            path.unlink(missing_ok=True)
            return
        text = path.read_text()
        altered = text.replace("completed", "cancelled", 1).replace('"failed"', '"open"')
        path.write_text({"cut": text[:40], "alter": altered, "list": "[]"}[how])

    @rule()
    def restart(self):
        self.history = RunHistory(self.folder)
        self.store = JournalingStore(FileStore(self.folder), self.history, JsonParser())

    def page(self, run_id, **options):
        return anyio.run(partial(self.history.read_events, run_id, **options))

    @rule(invocation=invocations, before=st.integers(1, 12), limit=st.integers(1, 3))
    def read_page(self, invocation, before, limit):
        run = self.run_of(invocation)
        page = self.page(
            invocation.split("/")[0],
            before_seq=before,
            limit=limit,
            invocation_id=invocation,
            include_timeline_projection=True,
        )
        own = [seq for seq, e in enumerate(run.events[: before - 1], 1) if invocation in e[1]]
        assert [event.seq for event in page.events] == own[-limit:]
        tasks = page.timeline_projection.tasks.values()
        assert {task.invocation_id: task.parent_id for task in tasks} == run.parents

    @invariant()
    def reads_as_the_model_does(self):
        anyio.run(self.compare)

    async def compare(self):
        listed = {summary.run_id: summary for summary in await self.history.list_runs()}
        assert listed.keys() == self.runs.keys()
        for run_id, run in self.runs.items():
            summary = listed[run_id]
            assert {id: each.status for id, each in summary.invocations.items()} == run.statuses
            assert (summary.owner_id, summary.finished) == (run.owner, run.finished)
            assert summary.status == run.statuses[run.owner].replace("pending", "open")
            page = await self.history.read_events(run_id, limit=500)
            assert [event.type for event in page.events] == [type for type, _, _ in run.events]
            for seq, (_, _, wanted) in enumerate(run.events, 1):
                got = await self.history.read_content(run_id, seq)
                assert got.keys() == wanted.keys()
                for role, value in got.items():
                    assert value == wanted[role] or (value is Gone.PRUNED and seq < run.pruned)


TestHistories = Histories.TestCase
TestHistories.settings = settings(
    max_examples=30,
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def test_a_kill_at_any_point_of_pruning_loses_nothing_unexplained():
    anyio.run(run_agent, RunHistory("whole"), "r", call("echo", text="hi"), answer("Done."))
    core = Path("whole/r/events.jsonl").read_bytes()
    half_pruned = 0
    for point in itertools.count():
        history = RunHistory(shutil.copytree("whole", f"copy{point}"))
        prune = partial(history.prune, older_than=NOW)
        if not killed_at(point, prune):
            break
        found = [v for n in range(1, 10) for v in anyio.run(history.read_content, "r", n).values()]
        assert Gone.LOST not in found
        half_pruned += 0 < found.count(Gone.PRUNED) < len(found)

        assert anyio.run(prune) == ["r"]
        log = Path(f"copy{point}/r/events.jsonl").read_bytes()
        assert log.startswith(core) and log.count(b"content_pruned") == 1
        assert not Path(f"copy{point}/r/content").exists()
    assert half_pruned > 3
