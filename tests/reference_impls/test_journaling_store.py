"""The journaling store under the kit, whose kills land between its two logs."""

import conformance
from conformance import Verdict
from conformance.seams import Intent, IntentKind, ModelCallResult, RunFinished, RunStarted
from reference_impls import FileStore
from reference_impls.history import Gone, JournalingStore, RunHistory
from reference_impls.simple import CommandParser


def type_for(record):
    match record:
        case RunStarted():
            return {"run_started"}
        case Intent(kind=IntentKind.MODEL_CALL):
            return {"model_request_created"}
        case Intent():
            return {"tool_call_requested"}
        case ModelCallResult():
            return {"model_completed"}
        case RunFinished():
            return {"run_completed", "run_partial_success", "run_failed", "run_cancelled"}
    if record.step.tool_name is None:
        return {"model_answered" if record.step.parse_ok else "model_reply_unreadable"}
    return {"tool_call_completed" if record.step.action_status == "ok" else "tool_call_failed"}


class Audited(JournalingStore):
    """Its `read` fails unless the journal mirrors the log, so each rule of the kit checks that."""

    def __init__(self, path):
        self.history = RunHistory(path)
        self.bare = FileStore(path)
        super().__init__(self.bare, self.history, CommandParser())

    async def caught_up(self, run_id):
        return await super().read(run_id)

    async def read(self, run_id):
        records = await self.caught_up(run_id)
        events = (await self.history.read_events(run_id, limit=10_000)).events
        assert len(events) >= len(records), "the journal is behind"  # a rival may put it ahead
        assert [event.payload["recordSeq"] for event in events] == [event.seq for event in events]
        for record, event in zip(records, events, strict=False):
            assert event.type in type_for(record)
        for seq in range(max(len(records) - 1, 1), len(records) + 1):  # where a crash can reach
            content = await self.history.read_content(run_id, seq)
            assert Gone.LOST not in content.values()
            if isinstance(records[seq - 1], ModelCallResult):
                assert content == {"reply": records[seq - 1].reply.content}
        return records


class NeverCatchesUp(Audited):
    async def caught_up(self, run_id):
        return await self.bare.read(run_id)


def journaling_store(path):
    return JournalingStore(FileStore(path), RunHistory(path), CommandParser())


def verdicts(factory, **options):
    report = conformance.check(factory, kind="store", seed=1, profile="quick", **options)
    return {result.rule: result.verdict for result in report.results}


def test_it_passes_the_kit_as_a_store():
    found = verdicts(journaling_store, backends=["trio"])

    assert set(found.values()) <= {Verdict.HOLDS, Verdict.SKIPPED}, found


def test_the_journal_mirrors_the_log_after_kills_cancels_and_races():
    rules = ["survives-kill", "cancel-is-atomic", "handles-agree", "values-round-trip"]

    assert verdicts(Audited, rules=rules, backends=["asyncio"]) == dict.fromkeys(
        rules, Verdict.HOLDS
    )


def test_the_kills_do_land_between_the_two_logs():
    found = verdicts(NeverCatchesUp, rules=["survives-kill"], backends=["asyncio"])

    assert found == {"survives-kill": Verdict.VIOLATED}
