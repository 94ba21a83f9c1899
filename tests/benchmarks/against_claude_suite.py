"""The kit and the Claude Agent SDK's own suite, on stores with one fault each.

Run it with `python -m tests.benchmarks.against_claude_suite`.
"""

import asyncio

from claude_agent_sdk.testing import run_session_store_conformance

import conformance
from tests.like.claude_stores import FAULTY, Right


def their_suite_fails(store):
    try:
        asyncio.run(run_session_store_conformance(store))
    except AssertionError:
        return True
    return False


def broken_rules(store):
    options = {"durability": "none", "backends": ["asyncio"], "profile": "quick", "seed": 1}
    report = conformance.check(store, jobs=1, exit_first=True, **options)
    return [each.rule for each in report.results if each.verdict == "violated"]


if __name__ == "__main__":
    for store in (*FAULTY, Right):
        theirs = "caught" if their_suite_fails(store) else "-"
        print(f"{store.__name__:32}{theirs:8}{' '.join(broken_rules(store)) or '-'}", flush=True)
