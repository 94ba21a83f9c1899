"""Right implementations on many seeds. Checks run side by side, one more than there are cores, so
every core is busy throughout.

python -m tests.benchmarks.false_alarms [SEEDS [PROFILE [PART_OF_A_NAME]]]
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from itertools import product

import conformance
from conformance.report.text import describe
from tests.correct import log_driven_loops
from tests.like import protocols
from tests.test_correct import OTHERS, REFERENCES, alarms
from tests.test_storage_designs import RISKS

DESIGNS = [  # the tests try these on one seed, or under some rules
    log_driven_loops.TaskPerWrite,
    log_driven_loops.queues,
    log_driven_loops.GivesGrace,
    *RISKS,
]
SUBJECTS = REFERENCES | OTHERS
SUBJECTS |= {each.__name__: conformance.Subject(each, backends=["asyncio"]) for each in DESIGNS}
SUBJECTS |= {
    "like: jobs": conformance.Subject(protocols.SqliteJobs, like=protocols.Jobs),
    "like: documents": conformance.Subject(protocols.SqliteDocuments, like=protocols.Documents),
    "like: outbox": conformance.Subject(protocols.SqliteOutbox, like=protocols.Outbox),
}


def attempt(seed, name, profile):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        found = alarms(conformance.check(SUBJECTS[name], seed=seed, profile=profile, jobs=1))
    for result in found:
        print(
            f"{name}, seed {seed}, {result.rule}[{result.backend}]: {describe(result)}", flush=True
        )
    return bool(found)


def main(seeds="2", profile="default", part=""):
    names = [name for name in SUBJECTS if part in name]
    runs = list(product(range(100, 100 + int(seeds)), names, [profile]))
    with ProcessPoolExecutor(os.cpu_count() + 1) as pool:
        alarmed = sum(pool.map(attempt, *zip(*runs, strict=True)))
    print(f"{alarmed} of {len(runs)} checks alarmed: {len(names)} subjects, {seeds} seeds")


if __name__ == "__main__":
    main(*sys.argv[1:])
