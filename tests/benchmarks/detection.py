"""Each faulty subject on several seeds: is it caught under its rule, and in how many steps?

python -m tests.benchmarks.detection [SEEDS [PATTERN]] [--all-rules]

PATTERN is a regular expression, looked for in "module:name rule".
With --all-rules every rule is checked, and any others that the subject is accused of are listed.
"""

import os
import re
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import replace

from conformance.checking import check as checking
from tests.faulty import catalogue

CATALOGUE = catalogue()


def attempt(index, seed, all_rules):
    faulty = CATALOGUE[index]
    subject = replace(faulty.subject, seed=seed, backends=faulty.subject.backends or ["asyncio"])
    job = checking.Job(subject, faulty.target, faulty.target, () if all_rules else [faulty.rule], 1)
    job = replace(job, exit_first=not all_rules)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        report = checking.run(job)
    return {
        r.rule: len(r.steps) for r in report.results if r.verdict in ("violated", "inconclusive")
    }


def main(seeds="3", pattern="", all_rules=False):
    chosen = [
        index
        for index, faulty in enumerate(CATALOGUE)
        if re.search(pattern, f"{faulty} {faulty.rule}")
    ]
    lengths, tries = [], len(chosen) * int(seeds)
    with ProcessPoolExecutor(os.cpu_count() + 1) as pool:  # a hang is mostly waiting
        runs = {
            i: [pool.submit(attempt, i, seed, all_rules) for seed in range(int(seeds))]
            for i in chosen
        }
        for index, futures in runs.items():
            faulty, found = CATALOGUE[index], [future.result() for future in futures]
            caught = [each[faulty.rule] for each in found if each.get(faulty.rule)]
            others = {f"{rule}{'' if n else '?'}" for each in found for rule, n in each.items()} - {
                faulty.rule
            }
            lengths += caught
            if len(caught) < len(found) or others:
                print(
                    f"{faulty} ({faulty.rule}): {len(caught)} of {len(found)}",
                    *sorted(others),
                    flush=True,
                )
    print(f"{len(chosen)} subjects: caught {len(lengths)} times of {tries}", end=", ")
    print(f"in a median of {statistics.median(lengths)} steps and at most {max(lengths)}")


if __name__ == "__main__":
    main(
        *(arg for arg in sys.argv[1:] if arg != "--all-rules"), all_rules="--all-rules" in sys.argv
    )
