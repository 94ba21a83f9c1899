"""Verdicts that depend on what a framework's protocol allows."""

import json
import sqlite3

from agents import SQLiteSession
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.verdicts.checks import result, results, violated


class CommitsWritesOneByOne(SqliteSaver):
    def put_writes(self, config, writes, task_id, task_path=""):
        for end in range(len(writes)):
            super().put_writes(config, writes[: end + 1], task_id, task_path)


def test_a_kill_lands_in_a_write_whose_half_would_show():
    def factory(path):
        return CommitsWritesOneByOne.from_conn_string(str(path / "db"))

    found = result(factory, "survives-kill", profile="default", exit_first=True)

    assert found.verdict == "violated"


class WantsTheCheckpointFirst(InMemorySaver):
    def put_writes(self, config, writes, task_id, task_path=""):
        if not self.get_tuple(config):
            raise LookupError("no such checkpoint")
        super().put_writes(config, writes, task_id, task_path)


def test_writes_that_come_before_their_checkpoint_are_tried_on_one_back_end():
    found = result(lambda path: WantsTheCheckpointFirst(), "reads-match-writes", durability="none")

    assert found.verdict == "violated"


class KeepsAncestors(InMemorySaver):
    keeps_everything = False

    async def aprune(self, thread_ids, *, strategy="keep_latest"):
        for thread in thread_ids:
            if strategy == "delete":
                self.delete_thread(thread)
            for namespace, saved in self.storage.get(thread, {}).items():
                doomed, kept = set(saved), max(saved, default=None)
                while kept in doomed:
                    doomed.remove(kept)
                    kept = saved[kept][2]
                for each in () if self.keeps_everything else doomed:
                    del saved[each]
                    self.writes.pop((thread, namespace, each), None)


class PrunesNothing(KeepsAncestors):
    keeps_everything = True


def test_a_prune_may_keep_ancestors_and_nothing_else():
    def verdict(saver):
        return result(lambda path: saver(), "reads-match-writes", durability="none").verdict

    assert verdict(KeepsAncestors) == "holds"
    assert verdict(PrunesNothing) == "violated"


class CannotListAThread(InMemorySaver):
    """It also confuses threads, which only another read can show."""

    def list(self, config, **query):
        yield from [*super().list(config, **query)][:0]

    def get_tuple(self, config):
        place = config["configurable"]
        return super().get_tuple(
            {"configurable": place | {"thread_id": place["thread_id"].lower()}}
        )


def test_another_read_gets_round_one_that_is_broken():
    rules = "reads-match-writes", "ids-stay-apart", "no-aliasing"
    found = results(lambda path: CannotListAThread(), *rules, durability="none")

    assert violated(found) == ["reads-match-writes", "ids-stay-apart"]
    assert found["no-aliasing"].verdict == "holds"


class LinesSession:
    """Right but for `reads_all`. The file system refuses a long id, at whichever call meets it."""

    session_settings = None

    def __init__(self, path, session_id, reads_all=False):
        self.session_id, self.reads_all = session_id, reads_all
        self.file = path / session_id.encode().hex()

    async def get_items(self, limit=None):
        if not self.file.exists():
            return []
        with self.file.open("rb") as lines:
            if limit == 2 and not self.reads_all and self.file.stat().st_size > 40_000:
                lines.seek(-40_000, 2)
                lines.readline()
            items = list(map(json.loads, lines))
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items):
        with self.file.open("a") as lines:
            lines.write("".join(f"{json.dumps(item)}\n" for item in items))

    async def pop_item(self):
        *kept, last = await self.get_items() or [None]
        await self.clear_session()
        if kept:
            await self.add_items(kept)
        return last

    async def clear_session(self):
        if self.file.exists():
            self.file.unlink()


def test_a_long_id_may_be_refused():
    assert result(LinesSession, "ids-stay-apart").verdict == "holds"


def test_a_mended_cost_passes_though_its_failure_was_saved():
    def verdict(reads_all):
        def factory(path, session_id):
            return LinesSession(path, session_id, reads_all)

        return result(factory, "cost-stays-flat").verdict

    assert [verdict(True), verdict(False)] == ["violated", "holds"]


class KeepsTheLockAfterAFailure(SQLiteSession):
    """The next write waits until SQLite gives up, which takes five seconds."""

    async def add_items(self, items):
        try:
            await super().add_items(items)
        except TypeError:
            self.stuck = sqlite3.connect(self.db_path)
            self.stuck.execute("BEGIN IMMEDIATE")
            raise


def test_a_fault_that_makes_calls_wait_is_shrunk_and_replays():
    def factory(path, session_id):
        return KeepsTheLockAfterAFailure(session_id, path / "db")

    found = result(factory, "failed-write-is-atomic", exit_first=True)

    assert "database is locked" in found.counterexamples[0].got
    assert len(found.steps) == 2
