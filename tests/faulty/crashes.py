"""Journals and stores that lose data to a kill, a full disk or a power cut."""

import json
import os
from contextlib import contextmanager

from conformance.seams import Intent
from tests.correct.plain_files import PlainFileJournal
from tests.correct.plain_loop import PlainLoop
from tests.correct.plain_stores import PlainStore
from tests.faulty import faulty


class Rewriting(PlainFileJournal):
    def add(self, run_id, body):
        rows = self.window(run_id, None, None, None, None)
        rows.append((len(rows) + 1, body))
        self.save(self.file(run_id), "".join(json.dumps(row) + "\n" for row in rows))
        return len(rows)


@faulty("survives-kill")
class RewritesItsFileInPlace(Rewriting):
    def save(self, file, text):
        file.write_text(text)


@faulty("survives-kill")
class LeavesALockFileBehind(PlainFileJournal):
    @contextmanager
    def exclusively(self):
        with super().exclusively():
            (self.path / "busy").touch(exist_ok=False)
            try:
                yield
            finally:
                (self.path / "busy").unlink()


@faulty("survives-kill")
class CommitsOnClose(PlainStore):
    def locked(self, work, *args):
        with self.lock:
            if not self.db.in_transaction:
                self.db.execute("BEGIN")
            return work(*args)

    def close(self):
        with self.lock:
            self.db.commit()
        super().close()


@faulty("survives-kill")
class CreatesItsTableOnlyWithItsFile(PlainStore):
    def __init__(self, path):
        if (path / "db").exists():
            self.schema = "SELECT 1"
        super().__init__(path)


@faulty("survives-kill")
class RemembersItsActionsInMemory(PlainLoop):
    begun = set()  # noqa: RUF012

    async def intend(self, run, kind, replay):
        self.begun.add(self.call_id(run, kind))
        return await super().intend(run, kind, replay)

    def may_act(self, run):
        last = run.log[-1]
        return super().may_act(run) or (isinstance(last, Intent) and last.call_id not in self.begun)


@faulty("survives-full-disk")
class IgnoresShortWrites(PlainFileJournal):
    def write(self, stream, data):
        stream.write(data)


@faulty("survives-full-disk")
class SkipsATornTailButLeavesIt(PlainFileJournal):
    def repair(self, stream, end):
        pass


@faulty("survives-full-disk")
class RepairsOnlyOnce(PlainFileJournal):
    repaired = False

    def repair(self, stream, end):
        if not self.repaired:
            super().repair(stream, end)
        self.repaired = True


@faulty("survives-power-loss", durability="power")
class NeverSyncs(PlainFileJournal):
    def sync(self, stream):
        pass


@faulty("survives-power-loss", durability="power")
class NeverSyncsItsFolder(PlainFileJournal):
    def sync_folder(self):
        pass


@faulty("survives-power-loss", durability="power")
class RepairsOnlyToTheLastNewline(PlainFileJournal):
    def is_intact(self, line):
        return line.endswith(b"\n")


@faulty("survives-power-loss", durability="power")
class RenamesBeforeSyncing(Rewriting):
    def save(self, file, text):
        file.with_suffix(".new").write_text(text)
        os.replace(file.with_suffix(".new"), file)
        self.sync_folder()


@faulty("cost-stays-flat")
class RewritesEverythingEachTime(RenamesBeforeSyncing):
    pass


@faulty("cost-stays-flat")
class ValidatesTheWholeLogToAppend(PlainFileJournal):
    def add(self, run_id, body):
        self.window(run_id, None, None, None, None)
        return super().add(run_id, body)


@faulty("cost-stays-flat")
class ReadsEverythingForAPage(PlainFileJournal):
    def window(self, run_id, after, before, limit, invocation_id):
        return super().window(run_id, after, before, None, invocation_id)
