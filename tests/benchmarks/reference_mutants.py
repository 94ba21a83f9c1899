"""How many mechanical mutants of the references the kit alone catches.

python -m tests.benchmarks.reference_mutants [COUNT [SEED]]
"""

import sys
import tempfile
from contextlib import chdir

import conformance
import reference_impls
from tests.benchmarks.mutants import mutants_of, sample

JUDGES = {
    "loop.runtime": ["runtime"],
    "loop.steps": ["runtime"],
    "loop.log": ["runtime"],
    "loop.snapshot": ["runtime"],
    "stores.memory": ["memory_store"],
    "stores.file": ["file_store"],
    "stores.sqlite": ["sqlite_store"],
    "stores.fencing": ["memory_store"],
    "journal.file": ["file_journal"],
    "journal.envelope": ["file_journal"],
    "line_log": ["file_journal", "file_store"],
    "files": ["file_journal"],
}

# Most fall to the first, whose scenarios are among the default profile's.
EFFORTS = [("quick", ["reads-match-writes", "audit-trail"]), ("quick", []), ("default", [])]


def first_alarm(name, seed, profile, rules):
    factory = getattr(reference_impls, name)
    durability = {"runtime": "process", "memory_store": "none"}.get(name, "power")
    options = {"durability": durability, "profile": profile, "seed": seed, "backends": ["asyncio"]}
    try:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            report = conformance.check(factory, rules=rules, exit_first=True, **options)
    except conformance.UsageError:
        return "cannot be opened"
    return next((each.rule for each in report.results if each.verdict == "violated"), None)


def main(count=60, seed=1):
    every = [mutant for module in JUDGES for mutant in mutants_of(f"reference_impls.{module}")]
    survivors = 0
    for mutant in sample(every, count, seed):
        judges = JUDGES[mutant.module.removeprefix("reference_impls.")]
        with mutant.applied():
            alarms = (first_alarm(name, seed, *effort) for effort in EFFORTS for name in judges)
            caught = next(filter(None, alarms), None)
        survivors += not caught
        print(f"{caught or 'SURVIVED':28}{mutant}", flush=True)
    print(f"{count - survivors} of {count} caught, sampled from {len(every)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
