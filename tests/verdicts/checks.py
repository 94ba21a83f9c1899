"""Short ways to ask for verdicts."""

import os

import conformance

SEED = int(os.environ.get("CONFORMANCE_TEST_SEED", 1))
QUICK = f"--profile quick --backend asyncio --seed {SEED}"
SUBJECTS = "tests.verdicts.subjects"


def report_on(factory, *rules, **options):
    options = {"profile": "quick", "backends": ["asyncio"], "seed": SEED} | options
    return conformance.check(factory, rules=rules, **options)


def results(factory, *rules, **options):
    return {result.rule: result for result in report_on(factory, *rules, **options).results}


def result(factory, rule, **options):
    return results(factory, rule, **options)[rule]


def violated(found):
    return [rule for rule, each in found.items() if each.verdict == "violated"]
