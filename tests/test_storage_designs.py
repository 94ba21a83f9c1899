"""No false alarms on storage of other designs, under the rules that each design puts at risk."""

import shutil

import pytest

from conformance import Subject, Verdict
from conformance.checking import check as checking
from conformance.injection.power import strace
from tests.correct import storage_designs as designs

POWER = ["survives-power-loss"] if shutil.which("strace") else []
OVERLAP = ["cancel-is-atomic", "concurrent-calls-serialize", "handles-agree"]
LISTENING = ["subscribe-is-gapless", "cancel-passes-through", "no-leaks", "loop-stays-free"]
RISKS = {
    designs.FilePerRecord: [*OVERLAP, *POWER],
    designs.group_commit: [*OVERLAP, "no-leaks", "survives-kill"],
    designs.writer_thread: [*OVERLAP, "survives-full-disk", *POWER],
    designs.polling_journal: LISTENING,
    designs.PushJournal: LISTENING,
}


@pytest.mark.parametrize("factory", RISKS, ids=lambda factory: factory.__name__)
def test_design_holds(factory):
    subject = Subject(factory, durability="power", backends=["asyncio"], profile="quick", seed=1)
    target = f"{factory.__module__}:{factory.__name__}"

    report = checking.run(checking.Job(subject, target, target, rules=RISKS[factory], jobs=1))

    verdicts = {result.rule: result.verdict for result in report.results}
    assert verdicts == dict.fromkeys(RISKS[factory], Verdict.HOLDS), report.results


def test_a_descriptor_is_closed_before_another_thread_gets_its_number(tmp_path):
    trace = tmp_path / "trace"
    trace.write_text(
        "1 close(5</old> <unfinished ...>\n"
        '2 openat(AT_FDCWD</>, "new", O_WRONLY) = 5</new>\n'
        "1 <... close resumed>) = 0\n"
    )

    assert [call.name for call in strace.syscalls(trace)] == ["close", "openat"]
