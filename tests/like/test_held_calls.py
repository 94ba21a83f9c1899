"""A sync call has no await to be held at, so it is held at a line while a rival runs whole."""

import pytest

from conformance import Subject
from conformance.checking import check as checking
from conformance.core.scenario import step
from conformance.stores.client import StoreClient
from tests.like.protocols import Jobs, SqliteJobs


class ClaimsInTwoTransactions(SqliteJobs):
    def claim(self, queue):
        with self.transaction():
            ((job,),) = self.rows("SELECT max(id) FROM jobs WHERE queue = ? AND NOT taken", queue)
        with self.transaction():
            self.rows("UPDATE jobs SET taken = 1 WHERE id = ?", job)
        return job


def breaks_when_held(setup, line):
    race = step("together", step("claim()"), step("claim()"), across="second", line=line)
    sandbox = setup.sandbox("asyncio")
    try:
        return StoreClient(setup, sandbox).play([step("add()"), race]).violation
    finally:
        sandbox.stop()


@pytest.mark.parametrize(
    ("store", "is_faulty"), [(ClaimsInTwoTransactions, True), (SqliteJobs, False)]
)
def test_a_rival_gets_in_between_two_transactions(store, is_faulty):
    job = checking.named_job(Subject(store, like=Jobs, backends=["asyncio"]))
    with checking.prepared(job) as (setup, _):
        # Twice over, since on a busy machine the rival may not run during the short hold.
        found = [line for line in [*range(1, 40)] * 2 if breaks_when_held(setup, line)]

    assert bool(found) == is_faulty
