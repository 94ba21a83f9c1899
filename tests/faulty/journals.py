"""Journals."""

import json
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

from tests.correct.plain_stores import PlainJournal
from tests.faulty import faulty


@faulty("contiguous-seq")
class CountsFromOneAfterARestart(PlainJournal):
    schema = "CREATE TABLE IF NOT EXISTS log (run TEXT, seq INTEGER, body BLOB)"

    def __init__(self, path):
        super().__init__(path)
        self.seqs = Counter()

    def last_seq(self, run_id):
        self.seqs[run_id] += 1
        return self.seqs[run_id] - 1


@faulty("contiguous-seq")
class NumbersAllRunsTogether(PlainJournal):
    def last_seq(self, run_id):
        return self.db.execute("SELECT count(*) FROM log").fetchone()[0]


@faulty("contiguous-seq")
class SpendsANumberOnARefusedWrite(PlainJournal):
    spent = 0

    def dump(self, fields):
        self.spent += 1
        return super().dump(fields)

    def last_seq(self, run_id):
        skipped, self.spent = max(self.spent - 1, 0), 0
        return super().last_seq(run_id) + skipped


@faulty("paging-is-exact")
class LimitsBeforeFiltering(PlainJournal):
    def window(self, run_id, after, before, limit, invocation_id):
        return super().window(run_id, after, before, limit, None)


@faulty("paging-is-exact")
class TakesZeroForNoCursor(PlainJournal):
    async def read_events(self, run_id, *, before_seq=None, **query):
        return await super().read_events(run_id, before_seq=before_seq or None, **query)


@faulty("paging-is-exact")
class MatchesInvocationsByPrefix(PlainJournal):
    def concerns(self, event, invocation_id):
        return f'"{invocation_id}' in json.dumps(event.payload.get("eventScope"))


@faulty("paging-is-exact")
class CapsEveryPage(PlainJournal):
    def page(self, events, before, limit, invocation_id):
        return super().page(events, before, min(limit, 100), invocation_id)


@faulty("reads-match-writes")
class StampsEventsWhenTheyAreRead(PlainJournal):
    def event(self, run_id, seq, body):
        return replace(super().event(run_id, seq, body), timestamp=datetime.now(UTC))


@faulty("reads-match-writes")
class TakesIdsFromTheClock(PlainJournal):
    def new_id(self):
        return f"{datetime.now(UTC):%H%M%S}"


@faulty("values-round-trip")
class DropsNulls(PlainJournal):
    def dump(self, fields):
        kept = {key: value for key, value in fields["payload"].items() if value is not None}
        return super().dump(fields | {"payload": kept})


@faulty("paging-is-exact")
class IgnoresTheCaseOfInvocations(PlainJournal):
    def concerns(self, event, invocation_id):
        return super().concerns(event, invocation_id.lower())


@faulty("paging-is-exact")
class LooksBackOnlySoFar(PlainJournal):
    def window(self, run_id, after, before, limit, invocation_id):
        rows = super().window(run_id, after, before, limit, invocation_id)
        return rows if before is None else rows[-600:]


@faulty("paging-is-exact", durability="none")
class CachesFullPages(PlainJournal):
    def __init__(self, path):
        super().__init__(path)
        self.pages = {}

    def window(self, *query):
        rows = self.pages.get(query) or super().window(*query)
        if len(rows) == query[3] and query[4] is None:
            self.pages[query] = rows
        return rows
